"""`Report`, which shows the findings as a table, as JSON or as an HTML page.

The code for each form is imported on first use, to keep `import tokkit` quick.
"""

import os
import re
from typing import Any

from tokkit._report.figures import Findings, as_json
from tokkit._runtime.atomic_files import StrPath, atomic_write

_FORMATS = {".html": "html", ".htm": "html", ".json": "json", ".txt": "table"}
FORMATS = ("table", "json", "html")


class Report:
    """A comparison of tokenizers, as `tokkit.evaluate` returns it.

    Printing a report shows its tables, and a notebook shows it as an HTML page. You don't construct
    one yourself.

    Example:
        >>> tok = tokkit.bpe.train(iter(["low lower"]), 258)
        >>> report = tokkit.evaluate({"ours": tok}, {"test": iter(["low slow"])})
        >>> print(str(report).splitlines()[0])
        test: 8 bytes, 1 document, 2 words
    """

    def __init__(self, _findings: Findings, /) -> None:
        self._findings = _findings

    def to_dict(self) -> dict[str, Any]:
        """Return every figure, in the layout of the JSON file.

        Returns:
            A dict of plain values. `"corpora"` has the size of each corpus, and `"tokenizers"` has
                the figures of each tokenizer, both by name. Its `"words"` are whitespace-separated,
                and are not those of a pattern. It never holds the sample text.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower"]), 258)
            >>> figures = tokkit.evaluate({"ours": tok}, {"test": iter(["low slow"])}).to_dict()
            >>> figures["corpora"]
            {'test': {'documents': 1, 'bytes': 8, 'words': 2}}
            >>> figures["tokenizers"]["ours"]["overall"]["tokens"]
            4
        """
        return as_json(self._findings)

    def to_html(self) -> str:
        """Return the report as a whole HTML page, which needs no script, network or other file.

        The page shows no line of the corpora, but a built-in text or `evaluate`'s `sample`.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower"]), 258)
            >>> report = tokkit.evaluate({"ours": tok}, {"test": iter(["low slow"])})
            >>> report.to_html().splitlines()[0]
            '<!doctype html>'
        """
        from tokkit._report.page import as_page

        return as_page(self._findings)

    def save(self, path: StrPath) -> None:
        """Write the report to a file, in the form that the file's suffix names.

        Args:
            path: where to write. `.html` or `.htm` gives the page, `.json` gives the figures, and
                `.txt` gives the tables.

        Raises:
            ValueError: if the path has any other suffix.

        Example:
            >>> import json, pathlib
            >>> tok = tokkit.bpe.train(iter(["low lower"]), 258)
            >>> tokkit.evaluate({"ours": tok}, {"test": iter(["low slow"])}).save("report.json")
            >>> list(json.loads(pathlib.Path("report.json").read_text())["tokenizers"])
            ['ours']
        """
        content = self._render(format_of(path))
        with atomic_write(path) as file:
            file.write(content)

    def __repr__(self) -> str:
        from tokkit._report.tables import as_text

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

        # json escapes all but printable ASCII, so no control code reaches a terminal. The regex
        # then puts each list of numbers on one line.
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
