"""Divides a corpus's records by one of their fields, in one pass, and tallies each group."""

from collections.abc import Iterator, Sequence

from tokkit._corpus.corpus import Corpus, files_of, finish_reading, parts, stored_size, with_labels
from tokkit._corpus.records import LabelledBlock
from tokkit._pretokenize.blocks import Block
from tokkit._pretokenize.cuts import Cutter
from tokkit._report.candidate import Candidate
from tokkit._report.tallies import CorpusTally, Measured, TokenTally, measure
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError
from tokkit._runtime.escaping import printable
from tokkit._runtime.progress import Meter
from tokkit._runtime.resources import Resources

MAX_GROUPS = 2000  # Each group holds a count for every token of every tokenizer.
_MAX_BLOCKS_WAITING = 16


def tally_groups(
    name: str, corpus: Corpus, key: str, candidates: Sequence[Candidate], resources: Resources
) -> dict[str, CorpusTally]:
    """The groups come in the order of their names."""

    def measured(task: tuple[str, list[str]]) -> tuple[str, Measured]:
        return task[0], measure(candidates, Block.of(task[1]))

    tallies: dict[str, CorpusTally] = {}
    workers, phase = resources.threads(), f"encoding {printable(name)}"
    with resources.meter(phase, "bytes", stored_size(corpus), workers.count) as meter:
        for group, block in workers.map(measured, _batches(corpus, key, meter)):
            if group not in tallies:
                tallies[group] = CorpusTally(list(map(TokenTally, candidates)))
            tallies[group].add(block)
    if not tallies:
        raise DataError(f"the corpus {name!r} has no records to group by {key!r}")
    return dict(sorted(tallies.items()))


def _batches(corpus: Corpus, key: str, meter: Meter) -> Iterator[tuple[str, list[str]]]:
    """Each group's documents in their order, at most about a block at a time."""
    waiting: dict[str, list[str]] = {}
    sizes: dict[str, int] = {}
    total = 0
    for group, text in _labelled_documents(corpus, key, meter):
        if group not in sizes and "\n" in group:
            start = group.partition("\n")[0][:40]
            raise DataError(
                f"a value of {key!r} has a line break, after {start!r}: group by a field of short "
                "names"
            )
        waiting.setdefault(group, []).append(text)
        sizes[group] = sizes.get(group, 0) + len(text) + 1
        total += len(text) + 1
        if len(sizes) > MAX_GROUPS:
            raise DataError(
                f"{key!r} has over {MAX_GROUPS:,} different values: group by a field that has fewer"
            )
        if total > _MAX_BLOCKS_WAITING * limits.BLOCK_SIZE:
            group = max(sizes, key=sizes.__getitem__)
        elif sizes[group] < limits.BLOCK_SIZE:
            continue
        yield group, waiting.pop(group)
        total, sizes[group] = total - sizes[group], 0
    yield from waiting.items()


def _labelled_documents(corpus: Corpus, key: str, meter: Meter) -> Iterator[tuple[str, str]]:
    """Yield each record's value of `key`, and its text."""
    if plain := next((file for file in files_of(corpus) if file.format == "text"), None):
        raise DataError(f"{plain.path} is plain text, so it has no {key!r} to group by")
    bad_records = 0
    for part in parts(with_labels(corpus, key), Cutter()):
        for block in part.blocks():
            meter.add(block.source_bytes, block.documents)
            bad_records += block.bad_records
            if isinstance(block, LabelledBlock):
                yield from zip(block.labels, block.texts(), strict=True)
            elif block.data:  # It comes from a pipe, an archive or a WET file.
                raise DataError(f"the corpus has plain text, which has no {key!r} to group by")
    finish_reading(corpus, bad_records)
