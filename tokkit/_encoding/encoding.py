"""Encodes a string or a block: the splitter finds its words, and the kernel gives their ids.

A tokenizer has one `Encoding` for each value of the argument `special=`, since that decides which
added tokens are cut out of the text. `Encodings` makes and keeps them.

This file has the general way, which takes any text. Most strings take the quicker one in
`strings.py`, with the same result.
"""

from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import pairwise

import numpy as np

from tokkit._encoding.missing_bytes import in_block, locates_missing_bytes
from tokkit._encoding.segmenters import segmenter_for, special_ids_in_words
from tokkit._encoding.strings import StringEncoder
from tokkit._kernels.encode.encoder import Encoder, Sampler, list_of_ids
from tokkit._kernels.encode.piece_segmenter import LengthSegmenter, PieceSegmenter
from tokkit._model import Model, WordPiece
from tokkit._pretokenize.blocks import BREAK, DOCUMENT_END
from tokkit._pretokenize.fragments import Fragment, Start
from tokkit._pretokenize.patterns.derived import pipeline_for_encoding
from tokkit._pretokenize.splitter import Splitter
from tokkit._pretokenize.unicode import to_utf8, without_surrogates
from tokkit._runtime.allocation import keep_freed_memory
from tokkit._runtime.arrays import Ids, Indices
from tokkit._runtime.errors import MissingByteError, check_fraction, check_integer
from tokkit._runtime.forks import cached_property
from tokkit._runtime.lender import Lender
from tokkit._runtime.randomness import fresh_seed

SPECIAL_MODES = ("match", "text", "raise")
Special = str | Set[str]  # one of the `SPECIAL_MODES`, or the special tokens that match
FRAGMENT_CACHE_BYTES = 1 << 26  # for each mode; the encodings for sets together get twice as much
_SETS_KEPT = 32  # A server may be sent another set with each request.
_LONG_TEXT = 1 << 14  # For a shorter text, the list of ids costs too little to matter.


class Kernels:
    """A model's kernels. Each `Encoder` has a cache of words in front of the one segmenter."""

    def __init__(self, model: Model, left_out: frozenset[int] = frozenset()) -> None:
        self.segmenter = segmenter_for(model, left_out)
        self.for_strings = Encoder(self.segmenter)  # holds the GIL, so threads can share it
        self.for_blocks = Lender(partial(Encoder, self.segmenter))  # one for each thread
        self._model = model

    @cached_property
    def token_lengths(self) -> Indices:
        """The bytes of each id, for a byte-level model."""
        lengths = np.zeros(self._model.vocab_size, np.int64)
        lengths[list(self._model.vocab)] = list(map(len, self._model.vocab.values()))
        return lengths

    @cached_property
    def for_lengths(self) -> Lender[Encoder]:
        """For any other model, encoders that give each token's length in place of its id."""
        assert isinstance(self.segmenter, PieceSegmenter)
        return Lender(partial(Encoder, LengthSegmenter(self.segmenter)))


class Encoding:
    """A model with one of the `SPECIAL_MODES`. Threads may share it."""

    def __init__(self, model: Model, kernels: Kernels, special: str, cache_bytes: int) -> None:
        tokens = model.added_tokens
        if special == "text":
            tokens = tuple(token for token in tokens if not token.special)
        self.model = model
        self.splitter = Splitter(replace(pipeline_for_encoding(model), added_tokens=tokens))
        self.kernels, self._cache_bytes = kernels, cache_bytes
        self._forbidden = {t.id: t.text for t in tokens if t.special and special == "raise"}

    @cached_property
    def splitter_like_tokenizers(self) -> Splitter:
        return Splitter(self.splitter.pipeline, like_tokenizers=True)

    @cached_property
    def encode(self) -> Callable[[str | bytes], list[int]]:
        """The function that encodes one text."""
        return self._strings.encode

    @cached_property
    def _strings(self) -> StringEncoder:
        kernel = self.kernels.for_strings
        return StringEncoder(self.splitter, kernel, self._forbidden, self, self._cache_bytes)

    def sample(self, text: str | bytes, dropout: float, seed: int | None) -> list[int]:
        if isinstance(self.model.algorithm, WordPiece):
            raise ValueError("dropout is for BPE and Unigram: WordPiece has one way to cut a word")
        seed = fresh_seed() if seed is None else check_integer("seed", seed, 0) % 2**64
        sampler = Sampler(self.kernels.segmenter, check_fraction("dropout", dropout), seed)
        return self.encode_any(text, sampler)

    def encode_block(
        self, data: bytearray, end_id: int = -1, start: Start = Start.DOCUMENT
    ) -> Iterator[tuple[Ids, Indices]]:
        """Yield ids, and the places in them where documents end. `data` is overwritten.

        A very large block gives several such results. With `end_id`, that id ends each document.
        """
        with self.kernels.for_blocks.borrowed() as encoder:
            for split in self.splitter.split_block(data, start):
                for token_id in split.token_ids.tolist() if self._forbidden else ():
                    self.check_allowed(token_id)
                try:
                    yield encoder.encode_block(*split, end_id)
                except MissingByteError as error:
                    raise in_block(error, self, data) from None

    def encode_fragment(
        self, fragment: Fragment, escaped: bool = False, sampler: Sampler | None = None
    ) -> list[int]:
        """If the text is `escaped`, surrogates in it stand for bytes that are not UTF-8."""
        if fragment.token_id is not None:
            self.check_allowed(fragment.token_id)
            return [fragment.token_id]
        pattern = self.splitter.pattern
        if not (escaped or sampler or pattern.splits_characters):
            return self._strings.encode_normal(fragment.text)
        return (sampler or self.kernels.for_strings).encode_words(pattern.byte_words(fragment.text))

    def encode_from(self, start: Start, text: bytes) -> list[int]:
        """Encode one of the chunks that a text has been divided into."""
        return self.encode_any(text, None, start) if self.splitter.has_edges else self.encode(text)

    @locates_missing_bytes
    def encode_any(
        self, text: str | bytes, sampler: Sampler | None = None, start: Start = Start.DOCUMENT
    ) -> list[int]:
        if isinstance(text, bytes | bytearray | memoryview):
            data = bytes(text)
            try:
                text = data.decode()
            except UnicodeDecodeError as error:
                if not self.model.alphabet.is_byte_level:
                    raise ValueError(
                        f"the text is not UTF-8 at byte {error.start:,}, and only a byte-level "
                        "tokenizer takes any bytes: decode the text first"
                    ) from None
                # The pattern treats the bad bytes as punctuation.
                escaped = data.decode("utf-8", "surrogateescape")
                return self._encode_string(escaped, True, sampler, start)
            if not sampler and start is Start.DOCUMENT:
                return self.encode(text)
        if not isinstance(text, str):
            raise TypeError(f"text must be str or bytes, not {type(text).__name__}")
        if len(text) < self._strings.block_from_with_steps or sampler:
            return self._encode_string(without_surrogates(text), False, sampler, start)
        keep_freed_memory()
        ids: list[int] = []
        for block_ids, _ in self.encode_block(bytearray(to_utf8(text)), start=start):
            ids += list_of_ids(block_ids)
        return ids

    def encode_as_block(self, fragments: list[str]) -> list[list[int]]:
        """The ids of each. A break comes before each one, so that none starts a document."""
        keep_freed_memory()
        gaps = bytes([DOCUMENT_END, BREAK])
        data = bytearray(gaps).join([b"", *map(str.encode, fragments), b""])[1:-1]
        ids: list[int] = []
        edges = [0]
        for block_ids, ends in self.encode_block(data):
            edges += (ends + len(ids)).tolist()
            ids += list_of_ids(block_ids)
        return [ids[start:end] for start, end in pairwise(edges)]

    def _encode_string(
        self, text: str, escaped: bool, sampler: Sampler | None, start: Start
    ) -> list[int]:
        ids: list[int] = []
        for fragment in self.splitter.fragments(text, None, start):
            ids += self.encode_fragment(fragment, escaped, sampler)
        return ids

    def check_allowed(self, token_id: int) -> None:
        if token_id in self._forbidden:
            raise ValueError(
                f"the text holds the special token {self._forbidden[token_id]!r}: set "
                'special= (--on-special) to "match" for its id, or to "text" to encode it as text'
            )


def check_special(special: object) -> str | frozenset[str]:
    """The argument in a form that can't change. Only a model can tell if a set's strings exist."""
    if isinstance(special, str) and special in SPECIAL_MODES:
        return special
    if isinstance(special, set | frozenset | Set):
        return frozenset(special)
    raise ValueError(
        f"special must be one of {', '.join(map(repr, SPECIAL_MODES))}, "
        f"or a set of special tokens, not {special!r}"
    )


class Encodings:
    """A model's encodings, which share their kernels. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._kernels = cache(partial(Kernels, model))
        # Unless all special tokens match, a word that spells one must not get its id either.
        self._guarded = partial(self._kernels, special_ids_in_words(model))
        self._of_mode: dict[str, Encoding] = {}
        self._of_set = lru_cache(_SETS_KEPT)(partial(_matching_only, model, self._guarded))

    def get(self, special: Special) -> Encoding:
        if type(special) is str and special in self._of_mode:
            return self._of_mode[special]
        checked = check_special(special)
        if isinstance(checked, frozenset):
            return self._of_set(checked)
        kernels = self._kernels(frozenset()) if checked == "match" else self._guarded()
        return self._of_mode.setdefault(
            checked, Encoding(self._model, kernels, checked, FRAGMENT_CACHE_BYTES)
        )


def _matching_only(model: Model, kernels: Callable[[], Kernels], texts: frozenset[str]) -> Encoding:
    """The encoding of a model that lacks the other special tokens, so that they stay text."""
    if unknown := texts - {token.text for token in model.added_tokens if token.special}:
        raise ValueError(
            f"special= holds {min(map(repr, unknown))}, which is not a special token of this "
            "tokenizer: choose among its special_tokens"
        )
    kept = tuple(token for token in model.added_tokens if not token.special or token.text in texts)
    return Encoding(
        model.with_added_tokens(kept), kernels(), "match", 2 * FRAGMENT_CACHE_BYTES // _SETS_KEPT
    )


@locates_missing_bytes
def count(encoding: Encoding, text: str | bytes) -> int:
    """A long text is encoded block by block into arrays, so no Python object is made for an id."""
    if isinstance(text, bytes) and len(text) >= _LONG_TEXT:
        with suppress(UnicodeDecodeError):  # A block can hold only valid UTF-8.
            text = text.decode()
    if isinstance(text, str) and len(text) >= _LONG_TEXT:
        return sum(len(ids) for ids, _ in encoding.encode_block(bytearray(to_utf8(text))))
    return len(encoding.encode(text))
