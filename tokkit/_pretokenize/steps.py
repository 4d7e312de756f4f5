"""`Step`: what each step before the pattern must be able to do. `splitter.py` lists the steps."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from tokkit._pretokenize.fragments import Fragment, Start
from tokkit._pretokenize.literals import Literals
from tokkit._runtime.arrays import Indices

# The characters just before a place, and those just after it. What lies beyond them is unknown.
Sides = tuple[str, str]


class Step(ABC):
    # It leaves ASCII text alone unless that holds one of these strings. None if it can't say so.
    triggers: list[str] | None = None
    tokens: Literals | None = None  # the added tokens that it cuts out
    divides = False  # whether it ends fragments at places other than added tokens
    allows_cuts = True  # False if `on_sides` never gives any
    at_edges = False  # whether it acts at the ends of a fragment, and so must know where it starts

    @abstractmethod
    def on_fragment(self, fragment: Fragment) -> list[Fragment]:
        """What becomes of a fragment that is not an added token."""

    @abstractmethod
    def on_block(
        self, data: bytearray, token_ids: Indices, start: Start
    ) -> tuple[bytearray, Indices]:
        """What becomes of a block, and of the ids of its token gaps. It may overwrite `data`."""

    @abstractmethod
    def on_sides(self, sides: Sides) -> Sides | bool:
        """What is sure to become of the two sides of a place, neither of which is empty.

        Both results must lie in one fragment, and be the same if the text is divided there. False
        says that dividing may change something. True says that an added token or removed text
        starts at the place, so that later steps have nothing to say about it.
        """

    def on_strings(self, texts: list[str], start: Start) -> list[str] | None:
        """`on_fragment` for several bare strings, or None if it might divide one of them."""
        return None

    def on_text(self, text: str) -> str:
        """What becomes of the characters in the middle of a fragment."""
        return text


def run_steps(steps: Iterable[Step], fragment: Fragment) -> list[Fragment]:
    fragments = [fragment]
    for step in steps:
        before, fragments = fragments, []
        for each in before:
            fragments += step.on_fragment(each) if each.token_id is None else [each]
    return fragments


def between_literals(literals: Literals, sides: Sides) -> Sides:
    """The parts of the sides next to the place that are sure to be in no match of the literals."""
    if not literals.texts:
        return sides
    text, place = "".join(sides), len(sides[0])
    # A match that begins or ends in the unknown text may reach this far.
    first, last = literals.longest - 1, max(len(text) - literals.longest + 1, 0)
    for begin, end in literals.occurrences(text):
        if begin < place:
            first = max(first, end)
        else:
            last = min(last, begin)
    return text[first:place], text[place:last]
