r"""Groups all characters into the classes that a pattern can't tell apart.

For `\p{L}+|\s|a`, the classes are `a`, the other letters, whitespace, and everything else. `regex`
itself says which characters each set holds, so its Unicode data and case folding always apply.

Asking it about a million code points for each set would be slow. So the code points are first
divided into ranges, within which no set can change its answer, and it is asked about one of each.
"""

import functools
import re
from collections.abc import Iterable, Iterator

import numpy as np

from tokkit._pretokenize.automata.nfa import Unsupported
from tokkit._pretokenize.blocks import FILLER, FIRST_GAP_BYTE
from tokkit._pretokenize.masks.bits import pack, positions
from tokkit._pretokenize.masks.stand_ins import Leads
from tokkit._pretokenize.unicode import CODE_POINTS, code_points, from_code_points, members
from tokkit._runtime.arrays import Bytes, Indices, distinct

MAX_SETS = 200
_FIRST_LEAD = 0xC0
# The class of a non-ASCII character is written over its first byte, as `_FIRST_LEAD` + class.
MAX_CLASSES = FIRST_GAP_BYTE - _FIRST_LEAD

_PLANE = 0x10000
# Unicode has characters only here. Any other plane is alike throughout, but for its last two.
_IN_USE = (range(4 * _PLANE), range(0xE0000, 0xE1000))
_ITEM = re.compile(
    r"""
      (?P<property>\\[pP]\{[^}]*\} | \\[pP][A-Z] | \\[dDsSwWh] | \[:\^?[a-z]+:\])
    | \\u(?P<hex>[0-9a-fA-F]{4}) | \\U(?P<long_hex>[0-9a-fA-F]{8})
    | \\?(?P<plain>.)
    """,
    re.VERBOSE | re.DOTALL,
)


class Alphabet:
    """The automata read a *symbol* for each byte: a class, or `gap`, or `skip`."""

    def __init__(self, sets: Iterable[str]) -> None:
        sets = sorted(set(sets))
        if len(sets) > MAX_SETS:
            raise Unsupported(f"over {MAX_SETS} different characters and sets")
        firsts = _range_starts(sets)
        sample = from_code_points(firsts)
        is_member = np.zeros((len(firsts), len(sets) + 1), np.bool_)
        for column, characters in enumerate(sets):
            is_member[:, column] = members(characters, sample)
        rows = is_member.view(f"V{len(sets) + 1}").ravel()
        _, examples, classes = np.unique(rows, return_index=True, return_inverse=True)
        self.classes = len(examples)
        if self.classes > MAX_CLASSES:
            raise Unsupported(f"over {MAX_CLASSES} kinds of character that it treats differently")
        self.classes_in = {each: is_member[examples, n].nonzero()[0] for n, each in enumerate(sets)}
        lengths = np.diff(firsts, append=CODE_POINTS)
        self.class_of: Bytes = classes.astype(np.uint8).repeat(lengths)  # by code point

        self.gap = self.classes  # the first byte of a gap
        self.skip = self.classes + 1  # any later byte of a character or a gap
        self.symbols = self.classes + 2
        self.symbol_of_byte = np.full(256, self.skip, np.uint8)
        self.symbol_of_byte[:0x80] = self.class_of[:0x80]
        self.symbol_of_byte[_FIRST_LEAD : _FIRST_LEAD + self.classes] = range(self.classes)
        self.symbol_of_byte[FIRST_GAP_BYTE:] = self.gap
        self.symbol_of_byte[FILLER] = self.skip

    def classes_of(self, text: str) -> Bytes:
        return self.class_of.take(code_points(text))

    def write_classes(self, text: Bytes) -> None:
        """Change a block so that `symbol_of_byte` applies to it. It must end in two gap bytes."""
        # Addition wraps around, so this moves the first bytes of characters to the lowest values.
        moved = text.view(np.int8) + np.int8(0x80 - _FIRST_LEAD)
        places = positions(pack(moved < MAX_CLASSES - 128))
        if len(places):
            text[places] = self.class_of.take(Leads(text, places).code_points()) + _FIRST_LEAD


def _range_starts(sets: list[str]) -> Indices:
    """Each code point that some set might treat differently from the one before it."""
    planes = np.arange(_PLANE, CODE_POINTS + 1, _PLANE)
    always = [np.arange(0x201), planes[:-1], planes - 2, [span.stop for span in _IN_USE]]
    starts = np.concatenate([*always, *(edges for each in sets for edges in _edges_in(each))])
    return distinct(starts[starts < CODE_POINTS])


def _edges_in(characters: str) -> Iterator[Indices]:
    """Code points up to U+01FF, which is as far as `\\x` and octal escapes go, need no edges."""
    if characters.startswith("(?i"):
        yield _cased_edges()
    for item in _ITEM.finditer(characters):
        if item["property"]:
            yield _property_edges(item[0][:2].lower() + item[0][2:])  # `\S` has the edges of `\s`
        else:
            code = ord(item["plain"]) if item["plain"] else int(item["hex"] or item["long_hex"], 16)
            yield np.array([code, code + 1])


@functools.lru_cache(maxsize=MAX_SETS)
def _property_edges(item: str) -> Indices:
    """Where the runs of a property such as `\\p{L}` start and end."""
    flags = (members(f"[{item}]", text) for text in _characters_in_use())
    edges = (np.flatnonzero(np.diff(each, prepend=False, append=False)) for each in flags)
    return np.concatenate([span.start + each for span, each in zip(_IN_USE, edges, strict=True)])


@functools.cache
def _cased_edges() -> Indices:
    """When case is ignored, each character that has a case may differ from its neighbours."""
    runs = _property_edges(r"\p{Cased}").reshape(-1, 2).tolist()
    return np.concatenate([np.arange(start, end + 1) for start, end in runs])


@functools.cache
def _characters_in_use() -> list[str]:
    return [from_code_points(np.arange(span.start, span.stop, dtype=np.uint32)) for span in _IN_USE]
