"""`Tokenizer`: a model, and all that can be done with it."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Self, SupportsIndex

from tokkit._encoding.batches import encode_batch
from tokkit._encoding.encoding import SPECIAL_MODES, Encoders, Encoding
from tokkit._encoding.spans import spans
from tokkit._encoding.streams import encode_stream
from tokkit._kernels.decoder import Decoder
from tokkit._model import Model, TextPipeline, Unigram
from tokkit._model.building import SpecialTokens, bpe_from_dicts
from tokkit._pretokenize.normalizers import check_normalizers
from tokkit._pretokenize.patterns import GPT2_PATTERN, pattern_name, resolve_pattern
from tokkit._runtime.arrays import Ids, Indices
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import check_choice
from tokkit._runtime.resources import Resources


class Tokenizer:
    """A byte-level tokenizer. It never changes, so threads can share it; and it can be pickled.

    Args:
        vocab: the bytes of each id.
        merges: pairs of tokens, in the order that they were learned.
        special_tokens: a list of strings, each of which keeps its id in `vocab` or else gets the
            next free one; or a dict from string to id.
        pattern: a pattern's name, a regex, or None for no split.
        normalize: the normalizers that the vocabulary was trained with.
    """

    def __init__(
        self,
        vocab: Mapping[int, bytes],
        merges: Iterable[tuple[bytes, bytes]],
        special_tokens: SpecialTokens = None,
        pattern: str | None = GPT2_PATTERN,
        *,
        normalize: Iterable[str] = (),
    ) -> None:
        pipeline = TextPipeline(resolve_pattern(pattern), normalizers=check_normalizers(normalize))
        self._model = bpe_from_dicts(vocab, merges, special_tokens, pipeline)

    @classmethod
    def _of(cls, model: Model) -> Self:
        tokenizer = cls.__new__(cls)
        tokenizer._model = model
        return tokenizer

    @classmethod
    def load(
        cls, source: StrPath, *, pattern: str | None = "auto", special_tokens: SpecialTokens = None
    ) -> Self:
        """Load a file, a folder, or a name on the Hugging Face Hub. The content tells the format.

        `pattern` replaces the file's, and `special_tokens` are added to the file's. A tiktoken
        file holds neither, so it needs both; `special_tokens=[]` says that there are none.
        """
        from tokkit import _formats  # on first use, to keep `import tokkit` quick

        return cls._of(_formats.load(source, pattern, special_tokens))

    def save(self, path: StrPath, format: str = "huggingface") -> None:
        """Save as `"huggingface"`, `"tiktoken"`, `"gpt2"`, `"pairs"` or `"tokengeex"`.

        A path without a suffix is a folder. A format that would change any id is refused.
        """
        from tokkit import _formats

        _formats.save(self._model, path, format)

    def encode(
        self,
        text: str | bytes,
        *,
        special: str = "match",
        dropout: float = 0.0,
        seed: int | None = None,
    ) -> list[int]:
        """The ids of a text. No BOS or EOS is added.

        `special` says what a special token in the text becomes: its id (`"match"`), ordinary text
        (`"text"`), or a `ValueError` (`"raise"`). Use `"text"` for input that you don't trust.

        With `dropout`, the result is a sample: each merge (BPE) or each token of several bytes
        (Unigram) is passed over with that probability. The same `seed` gives the same sample.
        """
        if dropout:
            return self._encoding(special).sample(text, dropout, seed)
        if special == "match":
            return self._encode_matching(text)
        return self._encoding(special).encode(text)

    def encode_batch(
        self, texts: Iterable[str], *, special: str = "match", max_workers: int | None = None
    ) -> tuple[Ids, Indices]:
        """Encode on threads. Text i has the ids `ids[offsets[i]:offsets[i + 1]]`."""
        if isinstance(texts, str | bytes):
            raise TypeError("encode_batch takes many texts: put a single one in a list")
        return encode_batch(self._encoding(special), texts, Resources(max_workers))

    def encode_iterable(
        self, chunks: Iterable[str | bytes], *, special: str = "match"
    ) -> Iterator[int]:
        """The ids of the chunks joined together, lazily. An open file will do."""
        return encode_stream(self._encoding(special), chunks)

    def spans(self, text: str, *, special: str = "match") -> list[tuple[int, int]]:
        """Each token's `(start, end)` in `text`. Tokens that share a character each cover it."""
        if not isinstance(text, str):
            raise TypeError(f"text must be str, not {type(text).__name__}")
        return spans(self._encoding(special), self._model.vocab, text)

    def decode(self, ids: Iterable[SupportsIndex]) -> str:
        """The text of `ids`, with U+FFFD for bytes that are not UTF-8."""
        return self._decoder.decode(ids).decode("utf-8", "replace")

    def decode_bytes(self, ids: Iterable[SupportsIndex]) -> bytes:
        return self._decoder.decode(ids)

    def decode_stream(self, ids: Iterable[SupportsIndex]) -> Iterator[str]:
        """The text of `ids` in pieces, each character as soon as it is whole."""
        spellings = (self._decoder.decode((token,)) for token in ids)
        return codecs.iterdecode(spellings, "utf-8", "replace")

    @cached_property
    def vocab(self) -> dict[int, bytes]:
        """The bytes of each id, special and added tokens too. Changing the dict has no effect."""
        return self._model.all_tokens()

    @cached_property
    def merges(self) -> list[tuple[bytes, bytes]]:
        vocab = self._model.vocab
        return [(vocab[left], vocab[right]) for left, right, _ in self._model.merges]

    @cached_property
    def vocab_size(self) -> int:
        """The largest id + 1."""
        return self._model.vocab_size

    @cached_property
    def scores(self) -> dict[int, float] | None:
        """A Unigram model's log probability for each ordinary token's id. None for BPE."""
        if not isinstance(algorithm := self._model.algorithm, Unigram):
            return None
        return {id: algorithm.scores[id] for id in self._model.vocab}

    @property
    def special_tokens(self) -> dict[str, int]:
        return {token.text: token.id for token in self._model.added_tokens if token.special}

    @property
    def added_tokens(self) -> dict[str, int]:
        """Tokens that are cut out like special ones, whatever `special` says."""
        return {token.text: token.id for token in self._model.added_tokens if not token.special}

    @property
    def pattern(self) -> str | None:
        return self._model.pipeline.pattern

    @property
    def normalize(self) -> tuple[str, ...]:
        return self._model.pipeline.normalizers

    def __repr__(self) -> str:
        return f"<Tokenizer: {self.vocab_size:,} tokens, pattern={pattern_name(self.pattern)!r}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"_model": self._model}

    def _encoding(self, special: str) -> Encoding:
        if type(special) is not str or special not in self._encodings:
            check_choice("special", special, SPECIAL_MODES)
            self._encodings[special] = Encoding(self._model, self._encoders, special)
        return self._encodings[special]

    @cached_property
    def _encode_matching(self) -> Callable[[str | bytes], list[int]]:
        """The usual way to encode. Keeping it here saves two look-ups for each short text."""
        return self._encoding("match").encode

    @cached_property
    def _encodings(self) -> dict[str, Encoding]:
        return {}

    @cached_property
    def _encoders(self) -> Encoders:
        return Encoders(self._model)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._model.all_tokens())


def as_tokenizer(given: Tokenizer | StrPath) -> Tokenizer:
    if not isinstance(given, Tokenizer | str | os.PathLike):
        raise TypeError(f"expected a Tokenizer, or its path or name, not {type(given).__name__}")
    return given if isinstance(given, Tokenizer) else Tokenizer.load(given)
