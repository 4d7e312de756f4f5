"""`Report`: the findings, in each of their forms.

A form is imported when it is asked for, to keep `import tokkit` quick.
"""

import os
import re
from typing import Any

from tokkit._report.findings import Findings, as_json
from tokkit._runtime.atomic_files import StrPath, atomic_write

_FORMATS = {".html": "html", ".htm": "html", ".json": "json", ".txt": "table"}
FORMATS = ("table", "json", "html")


class Report:
    """What `tokkit.evaluate` returns. It prints as a table, and a notebook shows it as a page."""

    def __init__(self, _findings: Findings, /) -> None:
        self._findings = _findings

    def to_dict(self) -> dict[str, Any]:
        """Every figure, as in the JSON file."""
        return as_json(self._findings)

    def to_html(self) -> str:
        """A whole page, which needs no script, no network and no other file."""
        from tokkit._report.page import as_page

        return as_page(self._findings)

    def save(self, path: StrPath) -> None:
        """Write the page (`.html`), the figures (`.json`) or the table (`.txt`)."""
        content = self._render(format_of(path))
        with atomic_write(path) as file:
            file.write(content)

    def __repr__(self) -> str:
        from tokkit._report.terminal import as_text

        return as_text(self._findings)

    def _repr_html_(self) -> str:
        from tokkit._report.page import as_fragment

        return as_fragment(self._findings)

    def _render(self, format: str) -> bytes:
        if format == "html":
            return self.to_html().encode()
        if format == "table":
            return f"{self}\n".encode()
        import json

        # All ASCII, so no control code reaches a terminal. A list of numbers stays on one line.
        text = json.dumps(self.to_dict(), indent=2, allow_nan=False)
        return re.sub(r"\[[^\"{}]*\](?=,?\n)", _on_one_line, text).encode() + b"\n"


def format_of(path: StrPath) -> str:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in _FORMATS:
        raise ValueError(
            f"can't tell how to write a report to {os.fspath(path)}: "
            "end the name in .html, .json or .txt"
        )
    return _FORMATS[suffix]


def _on_one_line(match: re.Match[str]) -> str:
    return re.sub(r"\n *", "", match[0])
