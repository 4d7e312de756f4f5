"""The report as plain text."""

import unicodedata

from tokkit._report.findings import Findings
from tokkit._report.tables import Matrix, Table, matrix, notes, tables
from tokkit._runtime.escaping import printable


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
