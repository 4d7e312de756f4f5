"""One run of a sharding job: encodes the unfinished units, here or in other processes."""

import functools
import pickle
import tempfile
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from tokkit._corpus.parts import Group, Part, Totals
from tokkit._corpus.scheduling import short_tasks
from tokkit._runtime.allocator import keep_freed_memory
from tokkit._runtime.progress import Meter
from tokkit._runtime.workers import Workers
from tokkit._tokenizer import Tokenizer
from tokkit.data import _journal
from tokkit.data._folder import Folder
from tokkit.data._manifest import Job, Unit
from tokkit.data._shard_writer import Piece, write_unit


class _Encoded(NamedTuple):
    unit: int
    pieces: list[Piece]
    totals: Totals


class _Encoder:
    """For other processes the tokenizer is pickled once, and each unpickles it once."""

    def __init__(self, job: Job, tokenizer: Tokenizer, travels: bool) -> None:
        self.job = job
        self._tokenizer = pickle.dumps(tokenizer) if travels else tokenizer

    def __call__(self, task: tuple[int, Part]) -> _Encoded:
        unit, part = task
        sent, job = self._tokenizer, self.job
        tokenizer = _unpickled(sent) if isinstance(sent, bytes) else sent
        end_id = -1 if job.end_token_id is None else job.end_token_id
        pieces, totals = [], Totals()
        for block in part.blocks():
            totals.add(block)
            # Plain text marks its documents with special tokens; a record must not forge one.
            encoding = tokenizer._encoding("match" if block.plain_text else "text")
            for ids, ends in encoding.encode_block(block.data, end_id):
                pieces.append((ids.astype(job.dtype), ends))
        return _Encoded(unit, pieces, totals)


@functools.lru_cache(maxsize=1)
def _unpickled(sent: bytes) -> Tokenizer:
    tokenizer: Tokenizer = pickle.loads(sent)
    return tokenizer


class Run:
    def __init__(
        self, job: Job, tokenizer: Tokenizer, folder: Folder, workers: Workers, meter: Meter
    ) -> None:
        self.encode = _Encoder(job, tokenizer, workers.processes)
        self.folder, self.workers, self.meter = folder, workers, meter

    def all_units(
        self, units: Iterable[Group], finished: dict[int, Unit], trusted: bool
    ) -> dict[int, Unit]:
        """Finished units that are not `trusted` are encoded again, and compared."""
        results: dict[int, Unit] = {}

        def unfinished() -> Iterator[tuple[int, Group]]:
            for number, part in enumerate(units):
                if number not in finished:
                    yield number, part
                    continue
                if not trusted:
                    self._check_again(number, part, finished[number])
                else:
                    self.meter.add(part.size, sum(s.documents for s in finished[number].shards))
                results[number] = finished[number]

        results.update(self._write(unfinished()))
        if finished.keys() - results.keys():
            raise _journal.changed(self.folder, "the inputs")
        return results

    def _check_again(self, number: int, part: Group, before: Unit) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            local = Workers(1) if self.workers.independent else self.workers
            [(_, unit)] = self._write_here([(number, part)], Folder(scratch), local)
        if unit.shards != before.shards:
            raise _journal.changed(self.folder, "the inputs")

    def _write(self, work: Iterable[tuple[int, Group]]) -> Iterator[tuple[int, Unit]]:
        if not self.workers.independent:
            yield from self._write_here(work, self.folder, self.workers)
            return
        write = functools.partial(_write_alone, self.encode, self.folder)
        for number, unit, size in self.workers.map(
            write, work, ordered=False, while_waiting=self.meter.add
        ):
            self.meter.add(size, sum(shard.documents for shard in unit.shards))
            yield number, unit

    def _write_here(
        self, work: Iterable[tuple[int, Group]], folder: Folder, workers: Workers
    ) -> Iterator[tuple[int, Unit]]:
        """All the workers encode, whichever unit is next, and this thread writes."""
        encoded = workers.map(self.encode, _small_tasks(work), while_waiting=self.meter.add)
        for number, results in groupby(encoded, attrgetter("unit")):
            yield number, _finish_unit(self.encode.job, folder, number, results, self.meter)


def _small_tasks(work: Iterable[tuple[int, Group]]) -> Iterator[tuple[int, Part]]:
    for number, unit in work:
        yield number, Group(())  # so that a unit without any text is finished too
        yield from ((number, task) for task in short_tasks(unit.parts))


def _write_alone(
    encode: _Encoder, folder: Folder, task: tuple[int, Group]
) -> tuple[int, Unit, int]:
    keep_freed_memory()
    number, part = task
    results = map(encode, _small_tasks([task]))
    return number, _finish_unit(encode.job, folder, number, results, None), part.size


def _finish_unit(
    job: Job, folder: Folder, number: int, results: Iterable[_Encoded], meter: Meter | None
) -> Unit:
    unit = Unit([])

    def pieces() -> Iterator[Piece]:
        for result in results:
            unit.bad_records += result.totals.bad_records
            if meter:
                meter.add(result.totals.source_bytes, result.totals.documents)
            yield from result.pieces

    unit.shards = write_unit(job, folder, number, pieces())
    _journal.record(folder, number, unit)
    return unit
