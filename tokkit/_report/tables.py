"""The report's tables and notes, which the terminal and the page both show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tokkit._report.figures import Extent, Result, Score
from tokkit._report.findings import Findings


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
