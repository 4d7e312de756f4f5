"""The page's colours and CSS, and `escaped`, through which all of a user's text must pass."""

import html

from tokkit._runtime.escaping import printable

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
