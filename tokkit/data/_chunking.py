"""Divides a text into chunks for a search index, each of which ends at a natural boundary.

The text's own tokens tell about how far a chunk can reach. On its own a chunk may encode in another
way, so each one is then counted, and made shorter if need be.
"""

from collections.abc import Iterator

import regex

from tokkit._encoding.encoding import Encoding, count
from tokkit._encoding.offsets import Span, align
from tokkit._pretokenize.unicode import splits_surrogate_pair

_CLOSERS = r"""["'”’»)\]」』）]{0,3}"""
# From the strongest to the weakest. Each is searched for backwards, and ends where a chunk may.
_BOUNDARIES = [
    regex.compile(f"(?r){pattern}")
    for pattern in [
        r"\n[^\S\n]*+\n|\u2029",  # a paragraph
        r"[\n\r\u2028]",  # a line
        rf"[.!?…؟।]{_CLOSERS}\s|[。！？｡]{_CLOSERS}",  # a sentence
        r"\s|[、，；：]",  # a word
    ]
]
_LOOK_AHEAD = 8  # characters, for the whitespace that shows a boundary
_NON_SPACE, _WORD_START = regex.compile(r"\S"), regex.compile(r"(?<=[\s。！？｡、，；：])\S")
_LAST_NON_SPACE = regex.compile(r"(?r)\S")
# No chunk should start with one of these, since it belongs to the character before.
_ATTACHED = regex.compile(
    r"[\p{M}\u200d\p{Emoji_Modifier}\udc00-\udfff]|(?<=\u200d)."
    r"|\p{RI}(?<=(?<!\p{RI})(?:\p{RI}\p{RI}){1,100})"  # the second half of a flag
)
_CHARACTERS_PER_TOKEN = 8  # This is more than most texts have.


class ChunkFinder:
    """A chunk has at most `size` tokens, and at most `overlap` of them repeat the one before."""

    def __init__(self, encoding: Encoding, text: str, size: int, overlap: int) -> None:
        self._encoding, self._text, self._size, self._overlap = encoding, text, size, overlap
        self._token_starts = align(encoding, [text], like_tokenizers=False).starts

    def spans(self) -> Iterator[Span]:
        start = new = self._skip_whitespace(0)  # `new` is the first character in no chunk yet.
        while new < len(self._text):
            end = self._end(start, new)
            if end is None and start < new:  # The overlap leaves no room for anything new.
                start = new
                continue
            end = end or new + 1 + self._is_pair(new)  # This one character has too many tokens.
            yield start, end
            new = self._skip_whitespace(end)
            start = self._overlap_start(start, end) or new

    def _end(self, start: int, new: int) -> int | None:
        """Where the chunk ends, which is after `new`. None if not even that character fits."""
        first = self._token_at(start)
        limit = self._start_of(first + self._size)
        if limit <= new and start == new:  # Many tokens may share a start, as those of `㍿` do.
            limit = min(start + _CHARACTERS_PER_TOKEN * self._size, len(self._text))
        half = self._start_of(first + self._size // 2)
        while limit > new:
            end = self._boundary(max(min(half, (start + limit) // 2), new + 1), limit)
            if end <= new:
                break
            if (tokens := self._count(start, end)) <= self._size:
                return end
            limit = start + (end - start) * self._size // tokens
        return None

    def _boundary(self, least: int, limit: int) -> int:
        """The strongest boundary from `least` to `limit`, without the whitespace before it."""
        text = self._text
        if self._skip_whitespace(limit, limit + _LOOK_AHEAD) >= len(text):
            return self._trimmed_end(limit)
        for pattern in _BOUNDARIES:
            for match in pattern.finditer(text, least - 1, limit + _LOOK_AHEAD):
                if (end := self._trimmed_end(match.end())) <= limit:
                    return end
        ends = (end for end in range(limit, least - 1, -1) if not _ATTACHED.match(text, end))
        return self._trimmed_end(next(ends, limit - self._is_pair(limit - 1)))

    def _overlap_start(self, start: int, end: int) -> int | None:
        """Where the next chunk starts, if that is inside this one: at a word, if there is one."""
        text, last = self._text, self._token_at(end)
        at = max(self._start_of(max(last - self._overlap, 0)), start + 1)
        while at < end:
            if word := _WORD_START.search(text, at, end):
                at = word.start()
            elif text[end : end + 1].isspace():  # A part of the last word would mean nothing.
                return None
            while at < end and (_ATTACHED.match(text, at) or not _NON_SPACE.match(text, at)):
                at += 1
            if (tokens := self._count(at, end)) <= self._overlap:
                return at if at < end else None
            at = end - (end - at) * self._overlap // tokens
        return None

    def _count(self, start: int, end: int) -> int:
        return count(self._encoding, self._text[start:end])

    def _token_at(self, place: int) -> int:
        """The first token that starts there, or at the space before, or else later."""
        has_space = self._text[place - 1 : place] == " "
        return int(self._token_starts.searchsorted(place - has_space))

    def _start_of(self, token: int) -> int:
        starts = self._token_starts
        return int(starts[token]) if token < len(starts) else len(self._text)

    def _skip_whitespace(self, place: int, stop: int | None = None) -> int:
        """The first character from there on that is not whitespace, or else `stop` or the end."""
        found = _NON_SPACE.search(self._text, place, stop)
        return found.start() if found else stop or len(self._text)

    def _trimmed_end(self, place: int) -> int:
        found = _LAST_NON_SPACE.search(self._text, 0, place)
        return found.end() if found else 0

    def _is_pair(self, place: int) -> bool:
        return splits_surrogate_pair(self._text, place + 1)
