"""From text to ids: joins the splitter to the encoding kernel."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np

from tokkit._corpus.chunks import Chunker
from tokkit._corpus.corpus import Corpus, parts, tasks, warn_of_bad_records
from tokkit._corpus.parts import Part
from tokkit._corpus.texts import in_shares
from tokkit._kernels.bpe_segmenter import BpeSegmenter
from tokkit._kernels.encoder import Encoder, Sampler, Segmenter
from tokkit._kernels.trie import Trie
from tokkit._kernels.unigram_segmenter import UnigramSegmenter
from tokkit._model import Model
from tokkit._model.scores import as_read_by_rust
from tokkit._pretokenize.blocks import to_utf8, without_surrogates
from tokkit._pretokenize.literals import Literals
from tokkit._pretokenize.normalizers import normalize_text
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime import limits
from tokkit._runtime.allocator import keep_freed_memory
from tokkit._runtime.arrays import Ids, Indices, as_array
from tokkit._runtime.errors import check_fraction, check_integer
from tokkit._runtime.randomness import fresh_seed
from tokkit._runtime.workers import Lender, Workers

SPECIAL_MODES = ("match", "text", "raise")
SHORT_TEXT = 4096  # characters; below this a regex beats numpy
_STREAM_CHUNK = 1 << 15
_SMALLEST_TASK = 1 << 17


class Kernels:
    """A model's segmenter, and the caches that all ways of encoding with it share."""

    def __init__(self, model: Model) -> None:
        self.segmenter = _segmenter(model)
        self.for_words = Encoder(self.segmenter)
        self.for_blocks = Lender(partial(Encoder, self.segmenter))


def _segmenter(model: Model) -> Segmenter:
    spellings = [model.vocab.get(token, b"") for token in range(max(model.vocab, default=0) + 1)]
    if model.scores is not None:
        scores = [as_read_by_rust(model.scores.get(token, 0.0)) for token in range(len(spellings))]
        return UnigramSegmenter(Trie(spellings), np.array(scores))
    offsets = np.fromiter(chain([0], map(len, spellings)), np.int64).cumsum()
    merges = np.fromiter(chain.from_iterable(model.merges), np.int32).reshape(-1, 3)
    return BpeSegmenter(
        as_array(b"".join(filter(None, spellings))), offsets, merges, model.whole_words
    )


@dataclass(frozen=True)
class Encoding:
    """One of the `SPECIAL_MODES` of one model. Threads may share it."""

    kernels: Kernels
    splitter: Splitter
    forbidden: dict[int, str]  # special tokens that must not be in the text

    @classmethod
    def of(cls, model: Model, kernels: Kernels, special: str) -> "Encoding":
        tokens = tuple(token for token in model.added if special != "text" or not token.special)
        forbidden = {t.id: t.text for t in tokens if special == "raise" and t.special}
        return cls(kernels, Splitter(model.pattern, tokens, model.normalize), forbidden)

    @cached_property
    def encode(self) -> Callable[[str | bytes], list[int]]:
        """A closure, since for one short line even attribute look-ups count."""
        splitter, encode_words = self.splitter, self.kernels.for_words.encode_words
        find_words = splitter.word_finders[True]
        find_token = Literals([*splitter.early.literals.texts, *splitter.late.literals.texts])
        has_token = find_token.pattern.search
        firsts = {text[0] for text in find_token.texts}
        hint = "" if len(firsts) > 1 else min(firsts, default="\x80")  # is in any text with a token
        line_starts, encode_line = splitter.line_starts, self.kernels.for_words.encode_line
        changes_ascii = "crlf" in splitter.normalize

        def encode(text: str | bytes) -> list[int]:
            if (
                type(text) is str
                and len(text) < SHORT_TEXT
                and text.isascii()
                and not (hint in text and has_token(text))
                and not changes_ascii
            ):
                if line_starts and "'" not in text:
                    return encode_line(line := text.encode(), line_starts(line))
                return encode_words(find_words(text))
            return self._encode_any(text)

        return encode

    def sample(self, text: str | bytes, dropout: float, seed: int | None) -> list[int]:
        seed = fresh_seed() if seed is None else check_integer("seed", seed, 0) % 2**64
        sampler = Sampler(self.kernels.segmenter, check_fraction("dropout", dropout), seed)
        return self._encode_any(text, sampler)

    def _encode_any(self, text: str | bytes, sampler: Sampler | None = None) -> list[int]:
        if isinstance(text, bytes | bytearray | memoryview):
            data = bytes(text)
            try:
                text = data.decode()
            except UnicodeDecodeError:  # bytes that are no character count as punctuation
                return self._encode_string(data.decode("utf-8", "surrogateescape"), True, sampler)
        if not isinstance(text, str):
            raise TypeError(f"text must be str or bytes, not {type(text).__name__}")
        if len(text) < SHORT_TEXT or sampler:
            return self._encode_string(without_surrogates(text), False, sampler)
        keep_freed_memory()
        ids: list[int] = []
        for piece, _ in self.encode_block(bytearray(to_utf8(text))):
            ids += piece.tolist()
        return ids

    def _encode_string(self, text: str, escaped: bool, sampler: Sampler | None) -> list[int]:
        ids: list[int] = []
        for start, end, token in self.splitter.early.segments(text):
            if token is not None:
                ids.append(self.check_allowed(token))
                continue
            normal = normalize_text(text[start:end], self.splitter.normalize)
            for start, end, token in self.splitter.late.segments(normal):
                if token is None:
                    ids += self.encode_words(normal[start:end], escaped, sampler)
                else:
                    ids.append(self.check_allowed(token))
        return ids

    def encode_words(
        self, text: str, escaped: bool = False, sampler: Sampler | None = None
    ) -> list[int]:
        """The ids of normalized text without added tokens."""
        words = self.splitter.words(text)
        raw = [word.encode("utf-8", "surrogateescape") for word in words] if escaped else words
        return (sampler or self.kernels.for_words).encode_words(raw)

    def encode_block(self, data: bytearray, end_id: int = -1) -> Iterator[tuple[Ids, Indices]]:
        """For each piece of a block: its ids, and where in them documents end."""
        with self.kernels.for_blocks.borrowed() as encoder:
            for split in self.splitter.split(data):
                for token in split.token_ids.tolist() if self.forbidden else ():
                    self.check_allowed(token)
                yield encoder.encode_text(*split, end_id)

    def encode_batch(self, texts: Iterable[str], max_workers: int | None) -> tuple[Ids, Indices]:
        # Pages that are never written cost nothing, so a generous guess saves growing the array.
        known = texts if isinstance(texts, list | tuple) else ()
        ids = np.empty(sum(len(text) for text in known if isinstance(text, str)), np.int32)
        offsets, size = [np.zeros(1, np.int64)], 0
        # A batch of a block or two is still worth sharing among the workers.
        share = max(len(ids) // Workers.of(max_workers).count, _SMALLEST_TASK) if len(ids) else None
        for piece, ends in self.encode_in_order(Corpus.from_texts(texts), max_workers, share):
            if size + len(piece) > len(ids):
                ids, full = np.empty(2 * (size + len(piece)), np.int32), ids
                ids[:size] = full[:size]
            ids[size : size + len(piece)] = piece
            offsets.append(ends + size)
            size += len(piece)
        ids.resize(size, refcheck=False)
        return ids, np.concatenate(offsets)

    def encode_corpus(
        self, corpus: Corpus, max_workers: int | None
    ) -> Iterator[tuple[list[int], bool]]:
        """Runs of ids, each with whether a document ends there."""
        for ids, ends in self.encode_in_order(corpus, max_workers):
            for index, run in enumerate(np.split(ids, ends)):
                yield run.tolist(), index < len(ends)

    def encode_in_order(
        self, corpus: Corpus, max_workers: int | None, share: int | None = None
    ) -> Iterator[tuple[Ids, Indices]]:
        def encode_part(part: Part) -> tuple[list[tuple[Ids, Indices]], int]:
            blocks = list(part.blocks())
            pieces = [piece for block in blocks for piece in self.encode_block(block.data)]
            return pieces, sum(block.bad_records for block in blocks)

        whole, size = parts(corpus, self.splitter.cutter), limits.BLOCK_SIZE // 2
        if share and share < 2 * limits.BLOCK_SIZE:
            size = min(size, share)
            whole = (piece for part in whole for piece in in_shares(part, size))
        work = tasks(whole, size)
        bad_records = 0
        for pieces, bad in Workers.of(max_workers).map(encode_part, work):
            bad_records += bad
            yield from pieces
        warn_of_bad_records(bad_records)

    def encode_iterable(self, chunks: Iterable[str | bytes]) -> Iterator[int]:
        pieces = filter(None, map(_chunk_bytes, chunks))
        chunker = Chunker(_reader(pieces), self.splitter.cutter, "the text", 0)
        for chunk in chunker.chunks(size=_STREAM_CHUNK):
            yield from self._encode_any(bytes(chunk.data))

    def check_allowed(self, token: int) -> int:
        if token in self.forbidden:
            raise ValueError(
                f"the text holds the special token {self.forbidden[token]!r}: set "
                'special= (--on-special) to "match" for its id, or to "text" to encode it as text'
            )
        return token


def _chunk_bytes(chunk: str | bytes) -> bytes:
    if not isinstance(chunk, str | bytes):
        raise TypeError(f"each chunk must be str or bytes, not {type(chunk).__name__}")
    return to_utf8(chunk) if isinstance(chunk, str) else chunk


def _reader(pieces: Iterator[bytes]) -> Callable[[int], bytes]:
    """A `read(size)` function, so that a huge piece is not copied again for each chunk."""
    rest = memoryview(b"")

    def read(size: int) -> bytes:
        nonlocal rest
        rest = rest or memoryview(next(pieces, b""))
        data, rest = rest[:size], rest[size:]
        return bytes(data)

    return read
