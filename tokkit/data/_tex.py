"""Removes citations, headings and figures from LaTeX, to leave its prose."""

import re

# This matches the start or end of a figure, a command, an escaped character, a bracket, a brace or
# a tilde.
_MARKUP = re.compile(
    r"\\(?P<edge>begin|end) ?\{(?P<figure>figure\*?)\}|\\(?P<name>[a-zA-Z]+)\*?|\\.|[][{}~]"
)
_REMOVED = re.compile(r"cite[a-zA-Z]*|label|ref|(?:sub){0,2}section")
_MAX_OPTIONAL_ARGUMENTS = 2


def clean_tex(text: str) -> str:
    r"""Remove citations, labels, references, section headings and figures from LaTeX.

    It removes `\label`, `\ref`, every command that starts with `\cite`, the headings from
    `\section` to `\subsubsection`, and `figure` environments, with their starred forms and their
    arguments. A command or a figure that is never closed is left as it is.

    It also turns `~` into a space (the accent `\~` stays), collapses each run of whitespace into
    one space, and strips both ends. The time is linear in the length of the text.

    Args:
        text: a LaTeX document. To clean a whole corpus, use `Corpus(..., clean=clean_tex)`.

    Example:
        >>> tokkit.data.clean_tex(r"\section{Results} It works~\citep[p.~3]{smith} well.")
        'It works well.'
    """
    text = " ".join(text.split())
    ends = _closing_positions(text)
    kept, done = [], 0
    for match in _MARKUP.finditer(text):
        if match.start() < done:
            continue
        end = None
        if match[0] == "~":
            end = match.end()
        elif match["figure"]:
            end = ends.get(match.start())
        elif _REMOVED.fullmatch(match["name"] or ""):
            end = _end_of_arguments(text, match.end(), ends)
        if end is not None:
            kept += [text[done : match.start()], " " if match[0] == "~" else ""]
            done = end
    return " ".join("".join([*kept, text[done:]]).split())


def _closing_positions(text: str) -> dict[int, int]:
    """Map the start of each brace, bracket or figure to its end. Unclosed ones are left out."""
    ends: dict[int, int] = {}
    braces: list[int] = []
    brackets: list[list[int]] = [[]]  # those that are still open, at each depth of braces
    figures: dict[str, list[int]] = {"figure": [], "figure*": []}
    for match in _MARKUP.finditer(text):
        if match["edge"] == "begin":
            figures[match["figure"]].append(match.start())
        elif match["edge"] and figures[match["figure"]]:
            ends[figures[match["figure"]].pop()] = match.end()
        elif match[0] == "{":
            braces.append(match.start())
            brackets.append([])
        elif match[0] == "}" and braces:
            ends[braces.pop()] = match.end()
            brackets.pop()
        elif match[0] == "[":
            brackets[-1].append(match.start())
        elif match[0] == "]":  # As in LaTeX, brackets don't nest, so this closes them all.
            ends.update(dict.fromkeys(brackets[-1], match.end()))
            brackets[-1].clear()
    return ends


def _end_of_arguments(text: str, at: int, ends: dict[int, int]) -> int | None:
    """Where the arguments `[...][...]{...}` that start at `at` end, or None if there are none."""
    for _ in range(_MAX_OPTIONAL_ARGUMENTS + 1):
        at += text.startswith(" ", at)
        if at not in ends or text[at] == "\\":
            return None
        if text[at] == "{":
            return ends[at]
        at = ends[at]
    return None
