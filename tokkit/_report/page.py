"""The report as HTML that needs no script and no other file.

`as_page` is the entry. Before it come the page's style, and `plot`, which draws its SVG charts.
"""

import html
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from tokkit._report.figures import RENYI_ALPHA, Findings, Result, Sample, TokenGroup
from tokkit._report.tables import Cell, Matrix, Table, counted, matrix, notes, tables
from tokkit._runtime.escaping import printable, show_token

_COLOURS = ("#2f81e8", "#e8711a", "#17a06c", "#d14d9c", "#8d6be8", "#b8940a", "#14a3b8", "#8a8f98")
_DASHES = ("none", "6 3", "2 3")

# Every selector starts with the report's own class, so that a notebook keeps its looks. Text takes
# the host's colour, and the rest is translucent or mid-toned, so it suits light and dark alike.
REPORT_CSS = """
.tokkit-report { font: 14px/1.5 system-ui, sans-serif; max-width: 1120px; --line: #8884; }
.tokkit-report h1 { font-size: 22px; font-weight: 650; margin: 0; }
.tokkit-report h2 { font-size: 17px; font-weight: 650; margin: 28px 0 6px; }
.tokkit-report h3 { font-size: 14px; font-weight: 650; margin: 16px 0 4px; }
.tokkit-report p, .tokkit-report ul { margin: 6px 0; }
.tokkit-report small { font-size: 13px; font-weight: 400; opacity: .72; }
.tokkit-report h2 small, .tokkit-report h3 small { margin-left: 6px; }
.tokkit-report .tk-scroll { overflow-x: auto; }
.tokkit-report table { border-collapse: collapse; width: 100%; table-layout: auto; margin: 0;
  font: inherit; font-variant-numeric: tabular-nums; color: inherit; }
.tokkit-report th, .tokkit-report td { padding: 5px 10px; text-align: right; white-space: nowrap;
  border-bottom: 1px solid var(--line); font-weight: 400; }
.tokkit-report thead th { font-size: 13px; opacity: .72; }
.tokkit-report th:first-child { text-align: left; padding-left: 0; }
.tokkit-report .tk-best { font-weight: 700; }
.tokkit-report .tk-bad { font-weight: 700; color: #e5484d; }
.tokkit-report .tk-name { margin-right: 14px; overflow-wrap: anywhere; }
.tokkit-report .tk-name svg { width: 20px; height: 10px; margin-right: 6px; display: inline; }
.tokkit-report .tk-grid { display: grid; gap: 0 24px;
  grid-template-columns: repeat(auto-fill, minmax(min(320px, 100%), 1fr)); }
.tokkit-report .tk-plot { width: 100%; height: auto; overflow: visible; }
.tokkit-report .tk-plot text { fill: currentColor; opacity: .72; font-size: 11px; }
.tokkit-report .tk-plot line { stroke: var(--line); }
.tokkit-report .tk-text { font: 13px/1.75 ui-monospace, Menlo, Consolas, monospace;
  white-space: pre-wrap; overflow-wrap: anywhere; unicode-bidi: plaintext; text-align: start;
  border: 1px solid var(--line); border-radius: 6px; padding: 8px 10px; margin: 4px 0 8px; }
.tokkit-report .tk-text span { border-radius: 3px; padding: 2px 0; }
.tokkit-report .tk-text span:nth-child(5n+1) { background: #2f81e847; }
.tokkit-report .tk-text span:nth-child(5n+2) { background: #f0a02047; }
.tokkit-report .tk-text span:nth-child(5n+3) { background: #17b07847; }
.tokkit-report .tk-text span:nth-child(5n+4) { background: #e04d9c47; }
.tokkit-report .tk-text span:nth-child(5n+5) { background: #8d6be847; }
.tokkit-report .tk-text .tk-lost { outline: 2px solid #e5484d; }
.tokkit-report .tk-text sup { font-size: 9px; line-height: 0; opacity: .72; user-select: none; }
.tokkit-report summary { cursor: pointer; margin: 4px 0; display: list-item; }
.tokkit-report dl { display: grid; grid-template-columns: max-content 1fr; gap: 4px 16px; }
.tokkit-report dt, .tokkit-report dd { margin: 0; padding: 0; width: auto; float: none; }
.tokkit-report dt { font-weight: 650; }
"""

PAGE_CSS = """
:root { color-scheme: light dark; }
body { max-width: 1120px; margin: 28px auto; padding: 0 20px; color: #1f2328; background: #fff; }
@media (prefers-color-scheme: dark) { body { color: #e3e7ec; background: #14171c; } }
"""


def escaped(text: str) -> str:
    """Make text safe to use as an element's content, or in a quoted attribute."""
    return html.escape(printable(text))


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def stroke(index: int) -> str:
    """The SVG attributes of a tokenizer's line. When the colours run out, lines become dashed."""
    dashes = _DASHES[index // len(_COLOURS) % len(_DASHES)]
    return f'fill="none" stroke="{colour(index)}" stroke-width="2" stroke-dasharray="{dashes}"'


_WIDTH, _HEIGHT = 360, 240
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 348, 8, 202  # the edges of the area inside the axes
_MAX_STEPS = 6  # the most intervals between the ticks of a linear axis

Points = Sequence[tuple[float, float]]


class Axis(NamedTuple):
    title: str
    log: bool = False  # If not, the axis is linear and starts at 0.
    unit: str = ""


def plot(lines: Mapping[str, Points], x: Axis, y: Axis, dot_at_end: bool = False) -> str:
    """An SVG plot with a line for each tokenizer, coloured by its place in `lines`."""
    points = [point for line in lines.values() for point in line]
    if not points:
        return "<p><small>No text.</small></p>"
    across = _Scale.of([point[0] for point in points], x.log, _LEFT, _RIGHT)
    up = _Scale.of([point[1] for point in points], y.log, _BOTTOM, _TOP)
    shapes = [*_axes(x, across, y, up)]
    for index, (name, line) in enumerate(lines.items()):
        places = [(across.place(a), up.place(b)) for a, b in line]
        path = " ".join(f"{a},{b}" for a, b in places)
        shapes.append(
            f'<g><title>{escaped(name)}</title><polyline points="{path}" {stroke(index)}/>'
        )
        for a, b in places[-1:] if dot_at_end or len(places) == 1 else ():
            shapes.append(f'<circle cx="{a}" cy="{b}" r="4" fill="{colour(index)}"/>')
        shapes.append("</g>")
    return (
        f'<svg class="tk-plot" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="{y.title} against {x.title}">{"".join(shapes)}</svg>'
    )


@dataclass(frozen=True)
class _Scale:
    """Maps the range from `low` to `high` onto the coordinates from `start` to `end`."""

    ticks: list[float]
    low: float
    high: float
    log: bool
    start: int
    end: int

    @classmethod
    def of(cls, values: Sequence[float], log: bool, start: int, end: int) -> "_Scale":
        if not log:
            ticks = _even_ticks(max(values))
            return cls(ticks, 0, ticks[-1], log, start, end)
        low, high = math.log10(min(values)), math.log10(max(values))
        if high - low < 1:  # Widen the range to a factor of ten, so that it holds a tick.
            low, high = (low + high - 1) / 2, (low + high + 1) / 2
        powers = range(math.ceil(low), math.floor(high) + 1)
        return cls([10.0**power for power in powers], low, high, log, start, end)

    def place(self, value: float) -> float:
        fraction = ((math.log10(value) if self.log else value) - self.low) / (self.high - self.low)
        return round(self.start + fraction * (self.end - self.start), 1)


def _even_ticks(highest: float) -> list[float]:
    """Ticks from 0 to at least `highest`, in steps of a round size."""
    power = 10.0 ** math.floor(math.log10(highest / _MAX_STEPS))
    step = next(n * power for n in (1, 2, 5, 10, 20) if n * power * _MAX_STEPS >= highest)
    return [index * step for index in range(math.ceil(highest / step) + 1)]


def _axes(x: Axis, across: _Scale, y: Axis, up: _Scale) -> Iterator[str]:
    for tick in across.ticks:
        at = across.place(tick)
        yield f'<line x1="{at}" x2="{at}" y1="{_TOP}" y2="{_BOTTOM}"/>'
        yield f'<text x="{at}" y="{_BOTTOM + 15}" text-anchor="middle">{_on_axis(tick, x)}</text>'
    for tick in up.ticks:
        at = up.place(tick)
        yield f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{at}" y2="{at}"/>'
        yield f'<text x="{_LEFT - 6}" y="{at}" dy="4" text-anchor="end">{_on_axis(tick, y)}</text>'
    middle_x, middle_y = (_LEFT + _RIGHT) // 2, (_TOP + _BOTTOM) // 2
    yield f'<text x="{middle_x}" y="{_HEIGHT - 6}" text-anchor="middle">{x.title}</text>'
    yield f'<text transform="rotate(-90)" x="{-middle_y}" y="10" text-anchor="middle">'
    yield f"{y.title}</text>"


def _on_axis(value: float, axis: Axis) -> str:
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if value >= size:
            return f"{value / size:g}{suffix}{axis.unit}"
    return f"{value:g}{axis.unit}"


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
