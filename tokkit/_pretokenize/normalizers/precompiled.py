"""SentencePiece's normalizer, in the two ways that sentencepiece and tokenizers apply its table."""

import re
from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
import regex

from tokkit._pretokenize.blocks import DOCUMENT_END
from tokkit._pretokenize.character_sets import GRAPHEME_MARKS
from tokkit._pretokenize.fragments import Origins
from tokkit._pretokenize.literals import Literals
from tokkit._pretokenize.normalizers.base import sources_of
from tokkit._pretokenize.normalizers.character_maps import DELETED, CharacterMap, Codes
from tokkit._runtime.arrays import Bytes, Indices

_ENDS_A_KEY, _IS_VALUE = 1 << 8, 1 << 31


class Charsmap:
    """Reads SentencePiece's table of replacements, which its files call `precompiled_charsmap`.

    The table is the size of a trie in bytes, the trie, and the replacements, each of which ends
    with a zero byte. The trie is a double array of 32-bit *units*. From a node with a given *base*,
    a byte leads to the unit at `base ^ byte`, if that unit's label is the byte. A unit gives the
    next base, and says whether a key ends there. If so, the unit at that base holds its
    replacement's
    offset.
    """

    def __init__(self, data: bytes) -> None:
        size = int.from_bytes(data[:4], "little")
        if size % 1024 or not 0 < size < len(data) - 4:
            raise _damaged()
        units = np.frombuffer(data, "<u4", size // 4, 4).astype(np.int64)
        places = np.arange(len(units))
        self._labels = units & (_IS_VALUE | 0xFF)
        self._bases = places ^ (units >> 10 << ((units & 1 << 9) >> 6))
        self._units, self._replacements = units, data[4 + size :]
        self._root = self._bases.item(0)
        if self._root >= len(units):
            raise _damaged()

        # These are the units that some key passes through, and the bases that they are under.
        parents = places ^ self._labels
        reached, frontier = np.zeros(len(units), np.bool_), np.array([self._root])
        is_edge = (self._labels > 0) & (self._labels < 256)
        while len(frontier):
            is_parent = np.zeros(len(units), np.bool_)
            is_parent[frontier] = True
            new = is_edge & ~reached & is_parent.take(parents, mode="clip")
            reached |= new
            frontier = self._bases[new]
            if (frontier >= len(units)).any():
                raise _damaged()
        self._has_children = np.zeros(len(units), np.bool_)
        self._has_children[parents[reached]] = True
        self._later_edges = np.flatnonzero(reached & (parents != self._root))
        self._after_first_byte: dict[int, Indices] = {}
        self._check_replacements(self._bases[reached & (units & _ENDS_A_KEY != 0)])

    def matches(self, text: str, start: int = 0) -> Iterator[tuple[int, str]]:
        """The end and the replacement of each key that is at `text[start:]`, shortest first."""
        base = self._root
        for end in range(start, len(text)):
            if (unit := self._step(base, text[end])) is None:
                return
            base = self._bases.item(unit)
            if self._units.item(unit) & _ENDS_A_KEY:
                yield end + 1, self._replacement(self._units.item(base) & ~_IS_VALUE)

    def starts_a_longer_key(self, character: str) -> bool:
        unit = self._step(self._root, character)
        return unit is not None and bool(self._has_children[self._bases[unit]])

    def continues_a_key(self, character: str) -> bool:
        """Whether any key has the character, other than as its first."""
        first, *others = character.encode(errors="surrogatepass")
        if first not in self._after_first_byte:
            edges = self._later_edges[self._labels[self._later_edges] == first]
            self._after_first_byte[first] = self._bases[edges]
        bases = self._after_first_byte[first]
        for byte in others if len(bases) else ():
            units = bases ^ byte
            bases = self._bases[units[self._labels[units] == byte]]
        return len(bases) > 0

    def _step(self, base: int, character: str) -> int | None:
        """The unit that the character's bytes lead to."""
        for byte in character.encode(errors="surrogatepass"):
            unit = base ^ byte
            if not byte or self._labels.item(unit) != byte:
                return None
            base = self._bases.item(unit)
        return unit

    def _replacement(self, offset: int) -> str:
        return self._replacements[offset : self._replacements.index(0, offset)].decode()

    def _check_replacements(self, leaves: Indices) -> None:
        offsets = self._units[leaves] & ~_IS_VALUE
        try:
            self._replacements.decode()
        except UnicodeDecodeError:
            raise _damaged() from None
        if self._replacements[-1] or (offsets >= len(self._replacements)).any():
            raise _damaged()
        if (np.frombuffer(self._replacements, np.uint8)[offsets] & 0xC0 == 0x80).any():
            raise _damaged()


def _damaged() -> ValueError:
    return ValueError("its normalizer's table (precompiled_charsmap) is damaged")


# The two kinds of sequence: a key of several characters, and a grapheme that starts with a key.
_LONG_KEY, _GRAPHEME_AFTER_KEY = 1, 2
_LONG_GRAPHEME = 6  # tokenizers takes a grapheme of this many bytes one character at a time.
_PREPENDS = regex.compile(r"\p{Grapheme_Cluster_Break=Prepend}")
# Unicode's extended grapheme cluster, as tokenizers finds it. The rules behind `\X` change with
# the version of `regex`.
GRAPHEME = regex.compile(
    r"""
      \r\n | [\p{GCB=Control}\r\n]
    | \p{GCB=Prepend}*
      (?: \p{GCB=L}* (?: \p{GCB=V}+ | \p{GCB=LV}\p{GCB=V}* | \p{GCB=LVT} ) \p{GCB=T}*
        | \p{GCB=L}++ | \p{GCB=T}++
        | \p{GCB=RI}{2}
        | \p{ExtPict} (?: \p{GCB=Extend}*+ \u200d \p{ExtPict} )*+
        | \p{InCB=Consonant}
          (?: \p{InCB=Extend}*+ \p{InCB=Linker} [\p{InCB=Extend}\p{InCB=Linker}]*+
              \p{InCB=Consonant} )*+
        | [^\p{GCB=Control}\r\n]
      )
    """
    # The look-ahead only saves time, since `regex` tries a set's ranges one by one.
    rf"(?: (?=[^\p{{Lo}}\x00-\u02ff] | [\u0e33\u0eb3]) [{GRAPHEME_MARKS.as_regex()}] )*+",
    regex.VERBOSE,
)
# Each of these characters is a grapheme, and has no effect on those around it.
_AMID_ASCII = re.compile(r"(?<=[ -~\n])([ -~\n]+)(?=[ -~\n])")
# Whether such a pair is in one grapheme depends on what comes before it.
_MAY_GO_ON = regex.compile(r"[\p{GCB=Extend}\u200d][\p{ExtPict}\p{InCB=Consonant}]")


class _Precompiled(CharacterMap):
    def __init__(self, charsmap: bytes) -> None:
        super().__init__(self._image)
        self._charsmap = Charsmap(charsmap)
        if self._charsmap.continues_a_key(" "):
            raise ValueError("a normalizer that replaces text with a space in it is not supported")

    @abstractmethod
    def _replacements(self, text: str) -> Iterator[tuple[int, str]]:
        """Go through the text, and say how many characters are replaced, and with what."""

    def roles(self, character: str, image: str) -> tuple[int, int]:
        charsmap = self._charsmap
        starts, continues = (
            charsmap.starts_a_longer_key(character),
            charsmap.continues_a_key(character),
        )
        return _LONG_KEY * starts, _LONG_KEY * continues

    def can_divide(self, before: str, after: str) -> bool:
        return not self._charsmap.continues_a_key(after)

    def with_sequences(self, text: str) -> str:
        return "".join([new for _, new in self._replacements(text)])

    def sources(self, text: str) -> Indices:
        return self.origins(text)[0]

    def origins(self, text: str) -> Origins:
        sizes = [(length, len(new)) for length, new in self._replacements(text)]
        old, new = np.array(sizes, np.int64).reshape(-1, 2).T
        ends = old.cumsum()
        return (ends - old).repeat(new), ends.repeat(new)

    def _image(self, character: str) -> str:
        return next((new for _, new in self._charsmap.matches(character)), character)


class ByLongestMatch(_Precompiled):
    """sentencepiece replaces the longest key that it finds at each place.

    It passes over the `shielded` strings.
    """

    def __init__(self, charsmap: bytes, shielded: tuple[str, ...]) -> None:
        super().__init__(charsmap)
        self._shielded = Literals(shielded)
        self._pairs = {text[at : at + 2] for text in shielded for at in range(len(text) - 1)}
        self._lone = {text for text in shielded if len(text) == 1}
        # The table of characters would change these, so the text around them takes the slow way.
        self._changed = Literals([t for t in shielded if t.translate(self._images) != t])
        in_pairs = "".join(self._pairs)
        edges = (c for c in " \n" if c not in in_pairs and not self._charsmap.continues_a_key(c))
        self.window_edge = next(map(str.encode, edges), bytes([DOCUMENT_END]))

    def can_divide(self, before: str, after: str) -> bool:
        return super().can_divide(before, after) and before + after not in self._pairs

    def on_text(self, text: str) -> str:
        is_slow = any(self._changed.occurrences(text))
        return self.with_sequences(text) if is_slow else super().on_text(text)

    def slow_places(self, data: bytearray, places: Indices, flags: Bytes) -> Indices:
        found = super().slow_places(data, places, flags)
        return np.union1d(found, self._changed.find(data)[0]) if self._changed.texts else found

    def _image(self, character: str) -> str:
        return character if character in self._lone else super()._image(character)

    def _replacements(self, text: str) -> Iterator[tuple[int, str]]:
        images, start = self._images, 0
        text.translate(images)  # This finds the text's `right_sides`.
        shielded = dict(self._shielded.occurrences(text))
        while start < len(text):
            end, new = start + 1, images[ord(text[start])]
            if start in shielded:
                yield from ((1, character) for character in text[start : shielded[start]])
                start = shielded[start]
                continue
            if text[end : end + 1] in images.right_sides:
                end, new = max(self._charsmap.matches(text, start), default=(end, new))
            yield end - start, new
            start = end


class ByGrapheme(_Precompiled):
    """tokenizers replaces all of a short grapheme by the shortest key that it starts with.

    So where CR becomes a space, CR LF becomes one space too.
    """

    def __init__(self, charsmap: bytes) -> None:
        super().__init__(charsmap)
        self._drops_lf = self._is_key("\r")

    def roles(self, character: str, image: str) -> tuple[int, int]:
        left, right = super().roles(character, image)
        if _PREPENDS.match(character) and (left or self._is_key(character)):
            raise ValueError(f"a normalizer that replaces U+{ord(character):04X} is not supported")
        extends = len(GRAPHEME.findall("a" + character)) == 1
        left |= _GRAPHEME_AFTER_KEY * self._is_key(character)
        return left, right | _GRAPHEME_AFTER_KEY * extends

    def can_divide(self, before: str, after: str) -> bool:
        may_join = len(GRAPHEME.findall(before + after)) < 2 or _MAY_GO_ON.match(before + after)
        return super().can_divide(before, after) and not may_join

    def on_text(self, text: str) -> str:
        if self._drops_lf and "\r\n" in text:
            return self.with_sequences(text)
        return super().on_text(text)

    def adjusted(self, codes: Codes, places: Indices, block: Bytes) -> Codes:
        if self._drops_lf:
            newlines = np.flatnonzero(codes == ord("\n"))
            newlines = newlines[places[newlines] > 0]
            codes[newlines[block[places[newlines] - 1] == ord("\r")]] = DELETED
        return codes

    def sources(self, text: str) -> Indices:
        """tokenizers charges what it deletes to the character before, if there is one."""
        uses: list[int] = []
        for number, part in enumerate(_AMID_ASCII.split(text)):
            if number % 2 and self.keeps_places(part, part.translate(self._images)):
                uses += [1] * len(part)
                continue
            for length, new in self._replacements(part):
                uses += [1] * min(length, len(new)) + [0] * (len(new) - length)
                if uses:
                    uses[-1] += max(length - len(new), 0)
        return sources_of(uses)

    def _replacements(self, text: str) -> Iterator[tuple[int, str]]:
        images = self._images
        for grapheme in GRAPHEME.findall(text):
            is_whole = len(grapheme) > 1 and len(grapheme.encode(errors="replace")) < _LONG_GRAPHEME
            if is_whole and (match := next(self._charsmap.matches(grapheme), None)):
                yield len(grapheme), match[1]
            else:
                for character in grapheme:
                    yield 1, images[ord(character)]

    def _is_key(self, character: str) -> bool:
        return any(self._charsmap.matches(character))
