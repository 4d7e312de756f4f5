"""Finds a prefix of a text that has at most so many tokens, without encoding all of the text.

A prefix may encode to other tokens than it has within the text, and even to more tokens than the
whole text has: `<|endoftext|` has several, and `<|endoftext|>` has one. So nothing is assumed:

1. Encode a *head*, which is a prefix with too many tokens.
2. Make sure that the text has too many as well. That is so if the head ends at a cut, since the
   text's ids then start with the head's. It is also so if the text is too long to fit even if each
   token were the longest in the vocabulary. Any other text is short enough to encode whole.
3. Guess that the prefix ends where the head's last allowed token does, and encode it to check.
4. If the guesses give too many tokens or far too few, bisect.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from tokkit._encoding.decoding import Decoder
from tokkit._encoding.encoding import Encoding, count
from tokkit._encoding.offsets import spans
from tokkit._model import Model
from tokkit._pretokenize.unicode import splits_surrogate_pair, to_utf8, without_surrogates

_SHORTFALL = 3  # The first character that is left out may have four tokens, one for each byte.
_GUESSES = 4
_FEW_CHARACTERS = 256  # Encoding this many takes about as long as finding a cut.
_CHARACTERS_PER_TOKEN = 6  # This is more than most texts have.
_WORTH_SHORTENING = 4  # A head is encoded twice, so the text must be this many times as long.
_MOST_EXPANSION = 18  # NFKD turns U+FDFA into this many characters.


def shortened(encoding: Encoding, text: str, max_tokens: int) -> str:
    """A head that ends at a cut, if one is easily found and is far shorter. Otherwise the text."""
    size = _CHARACTERS_PER_TOKEN * max_tokens + _FEW_CHARACTERS
    while _WORTH_SHORTENING * size < len(text):
        if (cut := _cut_after(encoding, text, size)) and count(encoding, text[:cut]) > max_tokens:
            return text[:cut]
        size *= 2
    return text


def _cut_after(encoding: Encoding, text: str, place: int) -> int | None:
    """A cut that is soon after the place, if there is one. Both count characters."""
    cutter = encoding.splitter.cutter
    data = to_utf8(text[: place + _FEW_CHARACTERS + cutter.margin])
    cut = cutter.find(data, len(to_utf8(text[:place])), len(data) - cutter.margin)
    if cut is None:
        return None
    before = data[:cut].decode()
    # Surrogates can make the two strings differ in length, so the cut's place is then unknown.
    return len(before) if text.startswith(before) else None


@dataclass
class PrefixSearch:
    """The search for one text's prefix."""

    model: Model
    encoding: Encoding
    decoder: Decoder
    text: str
    max_tokens: int

    def prefix(self) -> str:
        head, ids, is_exact = self._head()
        if len(ids) <= self.max_tokens or (not is_exact and self._text_fits()):
            return self.text
        fitting, too_long = 0, len(head)
        for end in self._guesses(head, ids):
            if end >= too_long:
                continue
            tokens = self._count(end)
            if self.max_tokens - _SHORTFALL <= tokens <= self.max_tokens:
                return self._up_to(end)
            if tokens < self.max_tokens:
                fitting = end
                break
            too_long = end
        return self._up_to(self._bisect(fitting, too_long))

    def _head(self) -> tuple[str, list[int], bool]:
        """A head or else the whole text, its ids, and whether the text's ids start with those."""
        size = self.max_tokens + _FEW_CHARACTERS // 2
        margin = self.encoding.splitter.cutter.margin
        while 2 * size + _FEW_CHARACTERS < len(self.text):
            cut = _cut_after(self.encoding, self.text, size)
            head = self._up_to(cut or size)
            ids = self.encoding.encode(head)
            if len(ids) <= self.max_tokens:
                # Aim a quarter past where the tokens would run out at this rate.
                size = len(head) * 5 * (self.max_tokens + 1) // (4 * max(len(ids), 1))
                size = min(size, 8 * len(head))
            elif cut or len(self.decoder.decode(ids[self.max_tokens :])) > margin:
                return head, ids, cut is not None
            else:  # The head may end inside an added token, of which no part should be kept.
                size *= 2
        return self.text, self.encoding.encode(self.text), True

    def _text_fits(self) -> bool:
        """Decide it without a cut. No text fits that keeps more characters than `most`."""
        alphabet = self.model.alphabet
        if not (alphabet.is_byte_level or alphabet.byte_ids):
            # One unknown token may stand for any amount of text.
            return self._count(len(self.text)) <= self.max_tokens
        most = self.max_tokens * self.decoder.longest
        # What follows a prefix can change its end, by completing an added token or a character.
        unsettled = _MOST_EXPANSION * self.encoding.splitter.cutter.margin
        # A token with `lstrip` can take in any amount of whitespace.
        whitespace_stays = not any(token.lstrip for token in self.model.added_tokens)
        if self.encoding.splitter.has_edges:  # So can a normalizer at the text's end.
            whitespace_stays = False
        size = 2 * (most + unsettled)
        while size < len(self.text):
            if self._characters_kept(size, whitespace_stays) > most + unsettled:
                return False
            size *= 2
        return (
            self._characters_kept(len(self.text), True) <= most
            and self._count(len(self.text)) <= self.max_tokens
        )

    def _characters_kept(self, end: int, with_whitespace: bool) -> int:
        """The length of a prefix after normalizing, where an added token counts as one."""
        kept = 0
        for fragment in self.encoding.splitter.fragments(without_surrogates(self.text[:end])):
            if fragment.token_id is not None:
                kept += 1
            else:
                kept += len(fragment.text if with_whitespace else "".join(fragment.text.split()))
        return kept

    def _guesses(self, head: str, ids: list[int]) -> Iterator[int]:
        """Where the first token that is too many starts, and then where those before it do."""
        found: list[tuple[int, int]] = []
        for kept in range(self.max_tokens, max(self.max_tokens - _GUESSES, -1), -1):
            # Decoding is much faster than `spans`, and usually gives the text as it was.
            decoded = self.decoder.decode(ids[:kept]).decode("utf-8", "ignore")
            if head.startswith(decoded):
                yield len(decoded)
            else:
                found = found or spans(self.encoding, head)
                yield found[kept][0]

    def _bisect(self, fitting: int, too_long: int) -> int:
        """The end of a prefix that fits, and that no longer fits with one more character."""
        while too_long - fitting > 1:
            middle = (fitting + too_long) // 2
            if self._count(middle) <= self.max_tokens:
                fitting = middle
            else:
                too_long = middle
        return fitting

    def _count(self, end: int) -> int:
        return count(self.encoding, self._up_to(end))

    def _up_to(self, end: int) -> str:
        return self.text[: end - splits_surrogate_pair(self.text, end)]
