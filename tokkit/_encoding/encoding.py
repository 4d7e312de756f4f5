"""`Encoding`: hands the splitter's words to the encoding kernel, for a string or for a block."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from tokkit._encoding.segmenters import segmenter_for
from tokkit._kernels.encoder import Encoder, Sampler
from tokkit._model import Model
from tokkit._pretokenize.blocks import to_utf8, without_surrogates
from tokkit._pretokenize.fragments import Fragment
from tokkit._pretokenize.literals import Literals
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime.allocator import keep_freed_memory
from tokkit._runtime.arrays import Ids, Indices
from tokkit._runtime.errors import check_fraction, check_integer
from tokkit._runtime.lender import Lender
from tokkit._runtime.randomness import fresh_seed

SPECIAL_MODES = ("match", "text", "raise")
SHORT_TEXT = 4096  # for fewer characters than this, a regex splits faster than numpy does


class Encoders:
    """A model's kernels. Each `Encoder` has a cache of words in front of the one segmenter."""

    def __init__(self, model: Model) -> None:
        self.segmenter = segmenter_for(model)
        self.for_strings = Encoder(self.segmenter)  # holds the GIL, so threads can share it
        self.for_blocks = Lender(partial(Encoder, self.segmenter))  # one for each thread


class Encoding:
    """A model with one of the `SPECIAL_MODES`. Threads may share it."""

    def __init__(self, model: Model, encoders: Encoders, special: str) -> None:
        tokens = model.added_tokens
        if special == "text":
            tokens = tuple(token for token in tokens if not token.special)
        self.splitter = Splitter(replace(model.pipeline, added_tokens=tokens))
        self._encoders = encoders
        self._forbidden = {t.id: t.text for t in tokens if t.special and special == "raise"}

    @cached_property
    def encode(self) -> Callable[[str | bytes], list[int]]:
        """The function that encodes one text.

        Most short texts are ASCII and hold nothing that a step of the splitter acts on. Those go
        straight to the pattern. This is a closure because even looking up an attribute takes a
        noticeable part of the few microseconds that such a text needs.
        """
        triggers = [text for step in self.splitter.steps for text in step.triggers]
        has_trigger = Literals(triggers).pattern.search
        # `in` is far cheaper than a regex. If all triggers start alike, it rules most texts out.
        firsts = {text[0] for text in triggers} or {"\x80"}  # which no ASCII text holds
        first = firsts.pop() if len(firsts) == 1 else ""
        pattern, encoder = self.splitter.pattern, self._encoders.for_strings
        words, encode_words = pattern.ascii_words, encoder.encode_words
        line_starts, encode_line = pattern.line_starts, encoder.encode_line

        def encode(text: str | bytes) -> list[int]:
            if (
                type(text) is str
                and len(text) < SHORT_TEXT
                and text.isascii()
                and not (first in text and has_trigger(text))
            ):
                if line_starts and "'" not in text:
                    return encode_line(line := text.encode(), line_starts(line))
                return encode_words(words(text))
            return self._encode_any(text)

        return encode

    def sample(self, text: str | bytes, dropout: float, seed: int | None) -> list[int]:
        seed = fresh_seed() if seed is None else check_integer("seed", seed, 0) % 2**64
        sampler = Sampler(self._encoders.segmenter, check_fraction("dropout", dropout), seed)
        return self._encode_any(text, sampler)

    def encode_block(self, data: bytearray, end_id: int = -1) -> Iterator[tuple[Ids, Indices]]:
        """Yield ids, and the places in them where documents end. `data` is overwritten.

        A very large block gives several such results. With `end_id`, that id ends each document.
        """
        with self._encoders.for_blocks.borrowed() as encoder:
            for split in self.splitter.split_block(data):
                for token_id in split.token_ids.tolist() if self._forbidden else ():
                    self._check_allowed(token_id)
                yield encoder.encode_text(*split, end_id)

    def encode_fragment(
        self, fragment: Fragment, escaped: bool = False, sampler: Sampler | None = None
    ) -> list[int]:
        """If the text is `escaped`, surrogates in it stand for bytes that are not UTF-8."""
        if fragment.token_id is not None:
            self._check_allowed(fragment.token_id)
            return [fragment.token_id]
        words = self.splitter.pattern.words(fragment.text)
        raw = [word.encode("utf-8", "surrogateescape") for word in words] if escaped else words
        return (sampler or self._encoders.for_strings).encode_words(raw)

    def _encode_any(self, text: str | bytes, sampler: Sampler | None = None) -> list[int]:
        if isinstance(text, bytes | bytearray | memoryview):
            data = bytes(text)
            try:
                text = data.decode()
            except UnicodeDecodeError:  # the pattern treats the bad bytes as punctuation
                return self._encode_string(data.decode("utf-8", "surrogateescape"), True, sampler)
        if not isinstance(text, str):
            raise TypeError(f"text must be str or bytes, not {type(text).__name__}")
        if len(text) < SHORT_TEXT or sampler:
            return self._encode_string(without_surrogates(text), False, sampler)
        keep_freed_memory()
        ids: list[int] = []
        for block_ids, _ in self.encode_block(bytearray(to_utf8(text))):
            ids += block_ids.tolist()
        return ids

    def _encode_string(self, text: str, escaped: bool, sampler: Sampler | None) -> list[int]:
        ids: list[int] = []
        for fragment in self.splitter.fragments(text):
            ids += self.encode_fragment(fragment, escaped, sampler)
        return ids

    def _check_allowed(self, token_id: int) -> None:
        if token_id in self._forbidden:
            raise ValueError(
                f"the text holds the special token {self._forbidden[token_id]!r}: set "
                'special= (--on-special) to "match" for its id, or to "text" to encode it as text'
            )
