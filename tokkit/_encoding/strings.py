"""The quick way to encode one string, such as a line or a chat prompt.

Splitting a block costs some hundred microseconds, however short it is. So a string is split with
Python's own operations, in as few calls as possible. There are three cases:

- *Plain* text has no added token, and goes to the pattern after any normalizers.
- Text with added tokens is divided at them into fragments. A cache knows the ids of those that
  have come before. All the others are split together, in one pass, and then cached.
- Anything unusual, such as a lone surrogate, takes the general way in `encoding.py`.
"""

from collections.abc import Callable, Collection
from typing import Protocol

from tokkit._kernels.encode.encoder import Encoder
from tokkit._kernels.encode.fragment_cache import FragmentCache
from tokkit._pretokenize.fragments import Start
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime.errors import MissingByteError

# For fewer ASCII characters than this, a regex splits faster than masks do. The classes of other
# characters cost more to find, so for those the limit is twice as high.
TINY_TEXT = 16
# From this many characters on, a text is split as a block.
BLOCK_FROM_WITHOUT_MASKS = 800  # where a regex would split the string
BLOCK_FROM_WITH_STEPS = 1 << 13  # where a normalizer would work on the string
BLOCK_FROM_WITH_MASKS = 1 << 16  # where the string can go straight to the pattern's masks
# A longer text is no prompt, so its fragments are not cached.
MAX_PROMPT = 1 << 20


class GeneralWay(Protocol):
    """The methods of an `Encoding` that take what is too long or too unusual for this file."""

    def encode_any(self, text: str | bytes, *, start: Start = ...) -> list[int]: ...

    def encode_as_block(self, fragments: list[str]) -> list[list[int]]: ...


class StringEncoder:
    """`encode` takes any text. It gives what it can't do quickly to `general`, errors included.

    That covers a text with one of the `forbidden` added tokens. Threads may share this.
    """

    def __init__(
        self,
        splitter: Splitter,
        kernel: Encoder,
        forbidden: Collection[int],
        general: GeneralWay,
        cache_bytes: int,
    ) -> None:
        self._splitter, self._kernel, self._general = splitter, kernel, general
        self._pattern = splitter.pattern
        self._tokens, self._steps = splitter.first_tokens, splitter.later_steps
        self._block_from = BLOCK_FROM_WITH_MASKS
        if not self._pattern.has_masks:
            self._block_from = BLOCK_FROM_WITHOUT_MASKS
        self.block_from_with_steps = min(self._block_from, BLOCK_FROM_WITH_STEPS)
        self._leaves_ascii_alone = all(step.triggers == [] for step in self._steps)
        ids = {text: (id,) for text, id in self._tokens.ids.items() if id not in forbidden}
        if self._tokens.has_single_words:  # Whether such a token counts depends on its neighbours.
            ids.clear()
        self._cache = FragmentCache(ids, self._encode_fragments, cache_bytes)
        self.encode_normal = self._normal_encoder()
        self.encode = general.encode_any if self._pattern.splits_characters else self._encoder()

    def _encoder(self) -> Callable[[str | bytes], list[int]]:
        """This and the next are closures, since looking up attributes would slow a short text."""
        tokens = self._tokens
        has_tokens, split = bool(tokens), tokens.split_function()
        # A search for one character is far cheaper than a regex. If all tokens start alike, as with
        # `<|`, it rules most texts out.
        first, second = (_shared_character(tokens.ids, at) for at in (0, 1))
        has_steps, leaves_ascii_alone = bool(self._steps), self._leaves_ascii_alone
        block_from, encode_normal = self._block_from, self.encode_normal
        encode_parts = self._encode_parts if self._splitter.has_edges else self._cache.encode

        def encode(text: str | bytes) -> list[int]:
            if type(text) is str and (length := len(text)) < MAX_PROMPT:
                try:
                    may_have_tokens = has_tokens and first in text and second in text
                    if may_have_tokens and len(parts := split(text)) > 1:
                        return encode_parts(parts)
                    if has_steps and not (leaves_ascii_alone and text.isascii()):
                        return self._encode_plain(text)
                    if length < block_from:
                        return encode_normal(text)
                except (UnicodeEncodeError, MissingByteError, KeyError):
                    pass  # a surrogate, a byte without a token, or a token that the cache lacks
            return self._general.encode_any(text)

        return encode

    def _normal_encoder(self) -> Callable[[str], list[int]]:
        """The function that splits and encodes a text on which the steps have nothing to do."""
        words, string_starts = self._pattern.words, self._pattern.string_starts
        encode_words, encode_string = self._kernel.encode_words, self._kernel.encode_string

        def encode_normal(text: str) -> list[int]:
            length = len(text)
            is_tiny = length < TINY_TEXT or (length < 2 * TINY_TEXT and not text.isascii())
            if not is_tiny and (starts := string_starts(text)):
                return encode_string(text, *starts)
            return encode_words(words(text))

        return encode_normal

    def _encode_plain(self, text: str) -> list[int]:
        if len(text) < self.block_from_with_steps and (
            normal := self._normalized([text], Start.DOCUMENT)
        ):
            return self.encode_normal(normal[0])
        return self._general.encode_any(text)

    def _encode_parts(self, parts: list[str]) -> list[int]:
        """The steps treat the start of a document in its own way, so it stays out of the cache."""
        first, parts[0] = parts[0], ""
        _refuse_surrogates(first)
        ids = self._cache.encode(parts)
        return self.encode(first) + ids if first else ids

    def _encode_fragments(self, texts: list[str]) -> list[list[int]]:
        """The ids of fragments that follow a token, or that the steps treat as if they did."""
        joined = "".join(texts)
        is_normal = not self._steps or (self._leaves_ascii_alone and joined.isascii())
        if len(joined) >= (self._block_from if is_normal else self.block_from_with_steps):
            return self._general.encode_as_block(texts)
        normal = texts if is_normal else self._normalized(texts, Start.AFTER_TOKEN)
        if normal is None:
            return [self._general.encode_any(text, start=Start.AFTER_TOKEN) for text in texts]
        if starts := self._pattern.joined_starts(normal):
            return self._kernel.encode_strings(normal, *starts)
        return list(map(self.encode_normal, normal))

    def _normalized(self, texts: list[str], start: Start) -> list[str] | None:
        _refuse_surrogates("".join(texts))
        for step in self._steps:
            if (normal := step.on_strings(texts, start)) is None:
                return None
            texts = normal
        return texts


def _refuse_surrogates(text: str) -> None:
    """A pair of them may be part of an added token, which the search would then have missed."""
    if not text.isascii():
        text.encode()


def _shared_character(texts: Collection[str], at: int) -> str:
    """The character that all the texts have at this index, or "" if there is none."""
    found = {text[at : at + 1] for text in texts}
    return found.pop() if len(found) == 1 else ""
