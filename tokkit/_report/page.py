"""The report as HTML that needs no script and no other file."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from tokkit._report.figures import RENYI_ALPHA, Result
from tokkit._report.findings import Findings
from tokkit._report.plots import Axis, Points, plot
from tokkit._report.samples import Sample, TokenGroup
from tokkit._report.style import PAGE_CSS, REPORT_CSS, escaped, stroke
from tokkit._report.tables import Cell, Matrix, Table, counted, matrix, notes, tables
from tokkit._runtime.escaping import show_token

_UNUSED_SHOWN = 100  # how many never-used tokens are listed for each tokenizer
_LONGEST_PLOTTED = 20  # In the plot of lengths, a longer token counts as having this many bytes.
_MEANINGS = {
    "bytes/token": "Bytes of UTF-8 text for each token. More means shorter sequences.",
    "tokens/word": "A word here is a Han or kana character, or any other run between whitespace. "
    "It is not a word of the tokenizer's pattern.",
    "Rényi": f"How evenly the vocabulary is used, from 0 to 1: the Rényi entropy (α = "
    f"{RENYI_ALPHA}) of the tokens, over the logarithm of the vocabulary's size.",
    "failures": "Documents that come back changed from encoding and decoding.",
    "unknown": "Tokens that stand for text which the vocabulary can't spell.",
    "MB/s": "Encoding speed on one core.",
    "used": "The fraction of the vocabulary that occurs at least once.",
    "never used": "Tokens that occur in none of the corpora.",
    "gap": "The highest bytes/token among the corpora, divided by the lowest.",
    "Gini": "How unequal the corpora's costs are: 0 if all are equal, and near 1 if one corpus "
    "pays nearly everything.",
}


def as_page(findings: Findings) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Tokenizer report</title>
<style>{PAGE_CSS}</style>
</head>
<body>
{as_fragment(findings)}
</body>
</html>
"""


def as_fragment(findings: Findings) -> str:
    """The report as one element, for the page or a notebook.

    Its `ignore` classes stop a notebook's MathJax from reading a `$` in a token as mathematics.
    """
    labels = [_label(index, result.name) for index, result in enumerate(findings.results)]
    summary, *by_corpus = tables(findings)
    parts = [
        '<div class="tokkit-report tex2jax_ignore mathjax_ignore">',
        f"<style>{REPORT_CSS}</style>",
        "<h1>Tokenizer report</h1>",
        _table(summary, labels),
        f"<p><small>{'<br>'.join(map(escaped, notes(findings)))}</small></p>",
        _matrix(matrix(findings), labels),
        *_plots(findings, labels),
        *_sample(findings.sample, labels),
        "<h2>Each corpus</h2>" if by_corpus else "",
        *(_table(table, labels) for table in by_corpus),
        *_never_used(findings.results, labels),
        "<h2>What the columns mean</h2><dl>",
        *(f"<dt>{term}</dt><dd>{meaning}</dd>" for term, meaning in _MEANINGS.items()),
        "</dl></div>",
    ]
    return "\n".join(parts)


def _label(index: int, name: str) -> str:
    """A tokenizer's name, after a short line in its colour."""
    key = f'<svg viewBox="0 0 20 10" aria-hidden="true"><path d="M0 5H20" {stroke(index)}/></svg>'
    return f'<span class="tk-name">{key}{escaped(name)}</span>'


def _table(table: Table, labels: list[str]) -> str:
    head = [f'<th title="{_MEANINGS.get(name, "")}">{name}</th>' for name in table.columns]
    rows = zip(labels, zip(*table.columns.values(), strict=True), strict=True)
    return _grid(table.title, table.subtitle, ["<th>tokenizer</th>", *head], rows)


def _matrix(matrix: Matrix | None, labels: list[str]) -> str:
    if matrix is None:
        return ""
    head = [f"<th>{label}</th>" for label in ["corpus", *labels]]
    rows = ((escaped(name), cells) for name, cells in matrix.rows)
    return _grid("Side by side", matrix.subtitle, head, rows)


def _grid(
    title: str, subtitle: str, head: list[str], rows: Iterable[tuple[str, Sequence[Cell]]]
) -> str:
    body = []
    for label, cells in rows:
        figures = (f'<td class="{mark and "tk-" + mark}">{text}</td>' for text, mark in cells)
        body.append(f'<tr><th scope="row">{label}</th>{"".join(figures)}</tr>')
    return (
        f"<h3>{escaped(title)} <small>{subtitle}</small></h3>"
        f'<div class="tk-scroll"><table><thead><tr>{"".join(head)}</tr></thead>'
        f"<tbody>{''.join(body)}</tbody></table></div>"
    )


def _plots(findings: Findings, labels: list[str]) -> Iterator[str]:
    results = findings.results
    yield "<h2>Compression, frequency and length</h2>"
    yield f"<p>{' '.join(labels)}</p>"
    yield '<div class="tk-grid">'
    for corpus, extent in findings.corpora.items():
        lines = {
            result.name: [
                (size, extent.bytes / n) for size, n in result.tokens_by_size[corpus] if n
            ]
            for result in results
        }
        svg = plot(lines, Axis("vocabulary size", log=True), Axis("bytes/token"), dot_at_end=True)
        yield f"<div><h3>Compression <small>{escaped(corpus)}</small></h3>{svg}</div>"
    by_rank = {result.name: result.count_by_rank for result in results}
    svg = plot(by_rank, Axis("rank", log=True), Axis("occurrences", log=True))
    yield f"<div><h3>Token frequency</h3>{svg}</div>"
    by_length = {result.name: _length_percentages(result.count_by_length) for result in results}
    bytes_axis = Axis(f"length in bytes ({_LONGEST_PLOTTED} stands for longer too)")
    svg = plot(by_length, bytes_axis, Axis("fraction of the text's tokens", unit="%"))
    yield f"<div><h3>Token length</h3>{svg}</div></div>"
    yield (
        "<p><small>In a compression plot, a dot is a tokenizer as it is. A line shows it with "
        "fewer and fewer of its merges.</small></p>"
    )


def _length_percentages(count_by_length: Sequence[tuple[int, int]]) -> Points:
    counts = dict.fromkeys(range(1, _LONGEST_PLOTTED + 1), 0)
    for length, count in count_by_length:
        counts[min(length, _LONGEST_PLOTTED)] += count
    total = sum(counts.values())
    return [(length, 100 * count / total) for length, count in counts.items() if total]


def _sample(sample: Sample, labels: list[str]) -> Iterator[str]:
    if not sample:
        return
    yield "<h2>The same text, in tokens</h2>"
    yield (
        "<p><small>Tokens that share a character have one colour, and a raised figure counts "
        "them. Point at a token for its id.</small></p>"
    )
    yield '<div class="tk-grid">'
    for label, groups in zip(labels, sample.values(), strict=True):
        size = counted(sum(len(group.ids) for group in groups), "token")
        text = "".join(map(_token_group, groups))
        yield f'<div>{label}<small>{size}</small><div class="tk-text">{text}</div></div>'
    yield "</div>"


def _token_group(group: TokenGroup) -> str:
    ids = ", ".join("no token" if token is None else str(token) for token in group.ids)
    text = "↵\n".join(map(escaped, group.text.split("\n")))
    if len(group.ids) > 1:
        text += f"<sup>{len(group.ids)}</sup>"
    lost = ' class="tk-lost"' if None in group.ids else ""
    return f'<span title="{ids}"{lost}>{text}</span>'


def _never_used(results: Sequence[Result], labels: list[str]) -> Iterator[str]:
    yield "<h2>Never-used tokens</h2>"
    for label, result in zip(labels, results, strict=True):
        # Most single bytes go unused in any text, and would crowd out the tokens that were learned.
        learned = (token for token in result.never_used if len(result.vocab[token]) > 1)
        shown = [
            f'<span title="{token}">{escaped(show_token(result.vocab[token]))}</span>'
            for token in islice(learned, _UNUSED_SHOWN)
        ]
        summary = f"{label}<small>{len(result.never_used):,} of {len(result.vocab):,}</small>"
        yield (
            f"<details><summary>{summary}</summary><small>The first {len(shown)} that are longer "
            f'than a byte:</small><div class="tk-text">{" ".join(shown)}</div></details>'
            if shown
            else f"<p>{summary}</p>"
        )
