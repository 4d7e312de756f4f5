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
from tokkit._pretokenize.blocks import DOCUMENT_END, Block
from tokkit._pretokenize.fragments import Start
from tokkit._pretokenize.literals import Literals
from tokkit._runtime.allocator import keep_freed_memory
from tokkit._runtime.errors import DataError
from tokkit._runtime.progress import Meter
from tokkit._runtime.workers import Workers
from tokkit._tokenizer import Tokenizer
from tokkit.data import _journal
from tokkit.data._document_edges import DocumentEdges
from tokkit.data._folder import Folder
from tokkit.data._manifest import Job, Unit
from tokkit.data._shard_writer import Assigned, write_unit


class _TaskResult(NamedTuple):
    unit: int
    encoded: list[Assigned]
    totals: Totals
    special_tokens_as_text: int
    starts_document: bool  # whether its text starts at the start of a document


class _Encoder:
    """Encodes one task of a unit.

    For worker processes, the tokenizer is pickled only once, and each process unpickles it only
    once.
    """

    def __init__(self, job: Job, tokenizer: Tokenizer, for_processes: bool) -> None:
        self.job = job
        self._tokenizer = pickle.dumps(tokenizer) if for_processes else tokenizer

    def __call__(self, task: tuple[int, Part]) -> _TaskResult:
        unit, part = task
        sent, job = self._tokenizer, self.job
        tokenizer = _unpickled(sent) if isinstance(sent, bytes) else sent
        end_id = -1 if job.end_token_id is None else job.end_token_id
        encoded: list[Assigned] = []
        totals, as_text, starts_document = Totals(), 0, False
        for block in part.blocks():
            totals.add(block)
            if not block.data:
                continue
            if not encoded:
                starts_document = block.start == Start.DOCUMENT
            # In plain text, special tokens mark the documents. In a record they are ordinary text
            # by default, so that a document can't fake the end of a document.
            special = "match" if block.plain_text else job.special
            if special != "match":
                as_text += _count_special_tokens(tokenizer, block, special == "raise")
            encoding = tokenizer._encoding(special)
            for ids, ends in encoding.encode_block(block.data, end_id, block.start):
                encoded.append((ids.astype(job.dtype), ends, block.held_out))
        return _TaskResult(unit, encoded, totals, as_text, starts_document)


def _count_special_tokens(tokenizer: Tokenizer, block: Block, refuse: bool) -> int:
    search = _search_for(tuple(tokenizer.special_tokens))
    if not (search.texts and block.data):
        return 0
    starts, ends, which = search.find(block.data)
    if refuse and len(starts):
        document = block.data.rfind(DOCUMENT_END, 0, starts[0]) + 1
        context = block.data[max(document, starts[0] - 60) : ends[0]].decode(errors="ignore")
        raise DataError(
            f"a record holds the special token {search.texts[which[0]]!r}, in {context!r}: set "
            'special= (--on-special) to "match" for its id, or to "text" to encode it as text'
        )
    return len(starts)


_search_for = functools.lru_cache(maxsize=1)(Literals)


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
        """Write the units that are not `finished`, and return all the units by number.

        `trusted` says that the inputs are surely unchanged. If they may have changed, each finished
        unit is encoded again and compared.
        """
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
        """Write a finished unit again, into a temporary folder, and require the same shards."""
        with tempfile.TemporaryDirectory() as scratch:
            local = Workers(1) if self.workers.independent else self.workers
            [(_, unit)] = self._write_here([(number, part)], Folder(scratch), local)
        if unit.shards != before.shards:
            paths = list(dict.fromkeys(p.file.path for p in part.parts if hasattr(p, "file")))
            where = " or ".join(paths[:5] + ["a later file"] * (len(paths) > 5))
            raise _journal.changed(self.folder, "the inputs", where and f"in {where}")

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
        """Have all the workers encode one unit after another, while this thread writes them."""
        in_order = workers.map(self.encode, _small_tasks(work), while_waiting=self.meter.add)
        for number, results in groupby(in_order, attrgetter("unit")):
            yield number, _finish_unit(self.encode.job, folder, number, results, self.meter)


def _small_tasks(work: Iterable[tuple[int, Group]]) -> Iterator[tuple[int, Part]]:
    for number, unit in work:
        yield number, Group(())  # With this empty task, a unit without text is recorded too.
        yield from ((number, task) for task in short_tasks(unit.parts))


def _write_alone(
    encode: _Encoder, folder: Folder, task: tuple[int, Group]
) -> tuple[int, Unit, int]:
    """Encode and write a whole unit in one worker. Return its number, its entry and its size."""
    keep_freed_memory()
    number, part = task
    results = map(encode, _small_tasks([task]))
    return number, _finish_unit(encode.job, folder, number, results, None), part.size


def _finish_unit(
    job: Job, folder: Folder, number: int, results: Iterable[_TaskResult], meter: Meter | None
) -> Unit:
    """Write a unit's shards, and then record it in the journal."""
    unit, edges = Unit([]), DocumentEdges(job)

    def encoded() -> Iterator[Assigned]:
        for result in results:
            unit.bad_records += result.totals.bad_records
            unit.special_tokens_as_text += result.special_tokens_as_text
            if meter:
                meter.add(result.totals.source_bytes, result.totals.documents)
            yield from (edges.marked(each, result.starts_document) for each in result.encoded)
        yield from edges.rest()

    unit.shards = write_unit(job, folder, number, encoded())
    _journal.record(folder, job, number, unit)
    return unit
