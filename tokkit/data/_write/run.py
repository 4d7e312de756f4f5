"""One run of a sharding job: encodes the unfinished units, here or in other processes."""

import functools
import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokkit._corpus.parts import Group, Part, Totals
from tokkit._corpus.scheduling import short_tasks
from tokkit._runtime.allocation import keep_freed_memory
from tokkit._runtime.progress import Meter
from tokkit._runtime.workers import Workers
from tokkit._tokenizer import Tokenizer
from tokkit.data._folder import Folder
from tokkit.data._manifest import Job, Unit
from tokkit.data._write import journal
from tokkit.data._write.shard_writer import write_unit
from tokkit.data._write.special_tokens import ChatDetector, SpecialMatches
from tokkit.data._write.validation_split import Encoded, by_split, documents_in


class TaskResult(NamedTuple):
    unit: int
    encoded: list[Encoded]
    totals: Totals
    special_tokens_as_text: int = 0
    at_edges: Sequence[tuple[NDArray[np.bool_], str]] = ()  # what `ChatDetector.add` takes


# Encodes one task of the unit with this number: `TextEncoding` or `ChatEncoding`.
Encode = Callable[[Job, Tokenizer, int, Part], TaskResult]


@dataclass(frozen=True)
class TextEncoding:
    detects_chats: bool  # set if the user has not said what special tokens in the text become

    def __call__(self, job: Job, tokenizer: Tokenizer, unit: int, part: Part) -> TaskResult:
        encoding, is_matched = tokenizer._encoding(job.special), job.special == "match"
        end_id = -1 if job.end_token_id is None else job.end_token_id
        encoded, at_edges, totals, as_text = [], [], Totals(), 0
        for block in part.blocks():
            totals.add(block)
            if not block.data:
                continue
            found = SpecialMatches.of(block, tokenizer)
            if found and job.special == "raise":
                raise found.error(block)
            as_text += len(found.starts) if found and not is_matched else 0
            if self.detects_chats:
                flags = np.zeros(block.documents, np.bool_)
                flags = found.at_edges(block) if found and not block.plain_text else flags
                at_edges.append((flags, found.first if found else ""))
            documents = documents_in(block, job, found[:2] if found and is_matched else None)
            ids, ends = zip(*encoding.encode_block(block.data, end_id, block.start), strict=True)
            firsts = np.cumsum([0, *map(len, ids[:-1])])
            all_ends = np.concatenate([each + at for each, at in zip(ends, firsts, strict=True)])
            all_ids = np.concatenate(ids, dtype=job.dtype, casting="unsafe")
            encoded.append(Encoded(all_ids, all_ends, documents))
        return TaskResult(unit, encoded, totals, as_text, at_edges)


class _Encoder:
    """For worker processes, the tokenizer is pickled only once, and each unpickles it only once."""

    def __init__(self, job: Job, tokenizer: Tokenizer, encode: Encode, for_processes: bool) -> None:
        self.job, self._encode = job, encode
        self._tokenizer = pickle.dumps(tokenizer) if for_processes else tokenizer

    def __call__(self, task: tuple[int, Part]) -> TaskResult:
        sent = self._tokenizer
        return self._encode(self.job, _unpickled(sent) if isinstance(sent, bytes) else sent, *task)


@functools.lru_cache(maxsize=1)
def _unpickled(sent: bytes) -> Tokenizer:
    tokenizer: Tokenizer = pickle.loads(sent)
    return tokenizer


class Run:
    """One run of a job, which may have been begun by an earlier one."""

    def __init__(
        self,
        job: Job,
        tokenizer: Tokenizer,
        encode: Encode,
        folder: Folder,
        workers: Workers,
        meter: Meter,
    ) -> None:
        self.encode = _Encoder(job, tokenizer, encode, workers.processes)
        self.folder, self.workers, self.meter = folder, workers, meter

    def write_units(
        self, units: Iterable[Group], finished: dict[int, Unit], is_unchanged: bool
    ) -> list[Unit]:
        """Write the units that are not `finished`, and return all the units in order.

        Unless the fingerprint proves that the corpus `is_unchanged`, each finished unit is encoded
        again and compared.
        """
        results: dict[int, Unit] = {}

        def unfinished() -> Iterator[tuple[int, Group]]:
            for number, part in enumerate(units):
                if number not in finished:
                    yield number, part
                    continue
                if not is_unchanged:
                    self._check_again(number, part, finished[number].digest)
                else:
                    self.meter.add(part.size, sum(s.documents for s in finished[number].shards))
                results[number] = finished[number]

        results.update(self._write(unfinished()))
        if finished.keys() - results.keys():
            raise journal.changed(self.folder, "the inputs")
        return [results[number] for number in sorted(results)]

    def check_units(self, units: Iterable[Group], digests: list[str]) -> None:
        """Require that the units are those of a finished job."""
        for number, (part, digest) in enumerate(zip_longest(units, digests)):
            if part is None or digest is None:
                raise journal.changed(self.folder, "the inputs")
            self._check_again(number, part, digest)

    def _check_again(self, number: int, part: Group, digest: str) -> None:
        """Write a finished unit again, into a temporary folder, and require the same shards."""
        with tempfile.TemporaryDirectory() as scratch:
            local = Workers(1) if self.workers.independent else self.workers
            [(_, unit)] = self._write_here([(number, part)], Folder(scratch), local)
        if unit.digest != digest:
            paths = list(dict.fromkeys(p.file.path for p in part.parts if hasattr(p, "file")))
            where = " or ".join(paths[:5] + ["a later file"] * (len(paths) > 5))
            raise journal.changed(self.folder, "the inputs", where and f"in {where}")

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
    job: Job, folder: Folder, number: int, results: Iterable[TaskResult], meter: Meter | None
) -> Unit:
    """Write a unit's shards, and then record it in the journal."""
    unit, chats, text_bytes = Unit([]), ChatDetector(), Counter[str]()

    def encoded() -> Iterator[Encoded]:
        for result in results:
            unit.bad_records += result.totals.bad_records
            unit.special_tokens_as_text += result.special_tokens_as_text
            for each in result.at_edges:
                chats.add(*each)
            if meter:
                meter.add(result.totals.source_bytes, result.totals.documents)
            yield from result.encoded
        chats.check_all(least=4 if number else 1)  # A later unit may be a stray last record.

    unit.shards = write_unit(job, folder, number, by_split(encoded(), job, text_bytes))
    unit.text_bytes = dict(text_bytes)
    journal.record(folder, number, unit)
    return unit
