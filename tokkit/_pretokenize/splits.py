"""The step that divides text into fragments by a regex, and may remove some of them.

Most splits are part of the pattern, which is much faster. This step is for those that can't be,
because they remove text, or because each of their results then gets a dummy prefix.
"""

from collections.abc import Iterator

from tokkit._model import Split
from tokkit._pretokenize.blocks import BREAK, text_and_gaps
from tokkit._pretokenize.fragments import Fragment, Start
from tokkit._pretokenize.patterns import by_regex
from tokkit._pretokenize.patterns.base import Pattern
from tokkit._pretokenize.steps import Sides, Step
from tokkit._runtime.arrays import Indices

_BREAK = chr(0xDC00 + BREAK)  # as the error handler "surrogateescape" decodes it


class Divide(Step):
    at_edges = divides = True

    def __init__(self, split: Split) -> None:
        self._removes, self._pattern = split.removes, Pattern(split.pattern)
        self._regex = by_regex.compiled(split.pattern)
        automata = self._pattern.automata
        self.allows_cuts = automata is not None and not automata.reads.all()

    def on_fragment(self, fragment: Fragment) -> list[Fragment]:
        return [fragment.slice(start, end) for start, end in self._kept(fragment.text)]

    def on_block(
        self, data: bytearray, token_ids: Indices, start: Start
    ) -> tuple[bytearray, Indices]:
        texts = text_and_gaps(data)
        texts[::2] = (
            "".join([_BREAK * (first > 0) + text[first:end] for first, end in self._kept(text)])
            for text in texts[::2]
        )
        return bytearray("".join(texts), "utf-8", "surrogateescape"), token_ids

    def on_sides(self, sides: Sides) -> Sides | bool:
        """No match holds a character that the regex can't read, or looks past one."""
        if (automata := self._pattern.automata) is None:
            return False
        before, after = sides
        left, right = automata.unread(before[::-1]), automata.unread(after)
        if self._removes == "others" and right:
            return True
        if self._removes == "matches" and left and not right:
            ends = (at for at in range(1, len(after)) if automata.unread(after[at]))
            if (end := next(ends, None)) and self._regex.match(after[: end + 1]):
                return True
        return before[len(before) - left :], after[:right]

    def _kept(self, text: str) -> Iterator[tuple[int, int]]:
        done = 0
        for match in self._regex.finditer(text):
            start, end = match.span()
            if done < start and self._removes != "others":
                yield done, start
            if start < end and self._removes != "matches":
                yield start, end
            done = end
        if done < len(text) and self._removes != "others":
            yield done, len(text)
