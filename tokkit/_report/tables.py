"""The report's tables and notes, which the page shows too, and their layout as plain text."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tokkit._report.figures import Extent, Findings, Result, Score
from tokkit._runtime.escaping import printable


class Cell(NamedTuple):
    text: str
    mark: str = ""  # "best" or "bad"


@dataclass(frozen=True)
class Table:
    """Each column has a cell for each tokenizer."""

    title: str
    subtitle: str
    columns: dict[str, list[Cell]]


class Matrix(NamedTuple):
    """Each corpus has a row, with a cell for each tokenizer. The last row is the inequality."""

    subtitle: str
    rows: list[tuple[str, list[Cell]]]


def matrix(findings: Findings) -> Matrix | None:
    if len(findings.corpora) < 2:
        return None
    rows = []
    for name in findings.corpora:
        scores = [result.scores[name] for result in findings.results]
        if findings.parallel:
            rows.append((name, _column([score.tokens for score in scores], "{:,}", best=-1)))
        else:
            rows.append((name, _column([s.bytes_per_token for s in scores], "{:.3f}", best=1)))
    rows.append(("Gini", _column([result.gini for result in findings.results], "{:.3f}", best=-1)))
    return Matrix("tokens for the same text" if findings.parallel else "bytes/token", rows)


def tables(findings: Findings) -> Iterator[Table]:
    """The summary, and then a table for each corpus if there are several."""
    results, corpora = findings.results, findings.corpora
    several = len(corpora) > 1
    columns = {
        "vocabulary": _column([len(result.vocab) for result in results], "{:,}"),
        **_score_columns([result.overall for result in results]),
        "never used": _column([len(result.never_used) for result in results], "{:,}"),
    }
    if several:
        gaps = [result.gap.ratio if result.gap else None for result in results]
        columns["gap"] = _column(gaps, "{:.2f}x", best=-1)
    title = "All corpora" if several else next(iter(corpora))
    yield Table(title, _describe(list(corpora.values())), columns)
    for name, extent in corpora.items() if several else ():
        scores = [result.scores[name] for result in results]
        tokens = _column([score.tokens for score in scores], "{:,}")
        yield Table(name, _describe([extent]), {"tokens": tokens, **_score_columns(scores)})


def notes(findings: Findings) -> Iterator[str]:
    for result in findings.results:
        if gap := result.gap:
            yield (
                f"{result.name} takes {gap.ratio:.2f} times as many tokens a byte on {gap.worst} "
                f"as on {gap.best}."
            )
    for result in findings.results:
        for corpus in result.first_failures:
            yield _failure_note(result, corpus)
        for corpus, score in result.scores.items():
            if score.unknown_tokens:
                yield (
                    f"{result.name} gives {counted(score.unknown_tokens, 'unknown token')} on "
                    f"{corpus}. One can stand for any amount of text, which raises bytes/token."
                )


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _failure_note(result: Result, corpus: str) -> str:
    score, (document, character) = result.scores[corpus], result.first_failures[corpus]
    place = f"U+{ord(character):04X} ({character})" if character else "its end"
    note = (
        f"{result.name} changes {counted(score.round_trip_failures, 'document')} of {corpus}, "
        f"first at {place} in document {document:,} (counting from 0)."
    )
    if score.missing_bytes:
        note += f" It has no token for {counted(score.missing_bytes, 'byte')} there."
    return note


def _score_columns(scores: Sequence[Score]) -> dict[str, list[Cell]]:
    failures = [score.round_trip_failures for score in scores]
    unknown = [score.unknown_tokens for score in scores]
    return {
        "bytes/token": _column([score.bytes_per_token for score in scores], "{:.3f}", best=1),
        "tokens/word": _column([score.tokens_per_word for score in scores], "{:.3f}", best=-1),
        "Rényi": _column([score.renyi_efficiency for score in scores], "{:.3f}", best=1),
        "failures": _faults(failures),
        **({"unknown": _faults(unknown)} if any(unknown) else {}),
        "MB/s": _column([score.mb_per_second for score in scores], "{:,.1f}"),
        "used": _column([score.vocabulary_use for score in scores], "{:.1%}"),
    }


def _faults(counts: Sequence[int]) -> list[Cell]:
    return [Cell(f"{count:,}", "bad" if count else "") for count in counts]


def _column(values: Sequence[float | None], form: str, best: int = 0) -> list[Cell]:
    """Format a column, and mark its best values, unless all are equal.

    `best` is 1 if more is better, -1 if less is better, and 0 to mark nothing.
    """
    merits = {best * value for value in values if value is not None}
    top = max(merits) if len(merits) > 1 else None

    def cell(value: float | None) -> Cell:
        if value is None:
            return Cell("-")
        return Cell(form.format(value), "best" if best * value == top else "")

    return [cell(value) for value in values]


def _describe(extents: Sequence[Extent]) -> str:
    size = sum(extent.bytes for extent in extents)
    return ", ".join(
        [
            f"{size / 1e6:,.1f} MB" if size >= 1e6 else counted(size, "byte"),
            counted(sum(extent.documents for extent in extents), "document"),
            counted(sum(extent.words for extent in extents), "word"),
        ]
    )


def as_text(findings: Findings) -> str:
    names = [printable(result.name) for result in findings.results]
    paragraphs = [_table(table, names) for table in tables(findings)]
    if side_by_side := matrix(findings):
        paragraphs.insert(1, _matrix(side_by_side, names))
    paragraphs.append("\n".join(map(printable, notes(findings))))
    return "\n\n".join(filter(None, paragraphs))


def _table(table: Table, names: list[str]) -> str:
    columns = [_aligned(["tokenizer", *names], left=True)]
    for heading, cells in table.columns.items():
        columns.append(_aligned([heading, *(cell.text for cell in cells)], left=False))
    rows = ("  ".join(row) for row in zip(*columns, strict=True))
    return "\n".join([f"{printable(table.title)}: {table.subtitle}", *rows])


def _matrix(matrix: Matrix, names: list[str]) -> str:
    columns = [_aligned(["corpus", *(printable(name) for name, _ in matrix.rows)], left=True)]
    for index, name in enumerate(names):
        columns.append(_aligned([name, *(row[index].text for _, row in matrix.rows)], left=False))
    rows = ("  ".join(row) for row in zip(*columns, strict=True))
    return "\n".join([f"Side by side: {matrix.subtitle}", *rows])


def _aligned(texts: list[str], left: bool) -> list[str]:
    widest = max(map(_width, texts))
    padded = ((text, " " * (widest - _width(text))) for text in texts)
    return [text + padding if left else padding + text for text, padding in padded]


def _width(text: str) -> int:
    """The width of text in a terminal: two for a Chinese character, none for an accent."""
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me"))
    return sum(1 + (unicodedata.east_asian_width(char) in ("W", "F")) for char in spacing)
