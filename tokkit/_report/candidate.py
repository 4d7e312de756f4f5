"""Measures one tokenizer on one block: its token counts, its time, and its round trip.

A `Candidate` is a tokenizer that is being evaluated. All candidates get the same blocks, so that a
corpus is read only once, and `CommonCutter` divides it where that suits them all.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle, pairwise
from typing import Any, NamedTuple

import numpy as np

from tokkit._model import BYTES, Model, PieceAlphabet, Unigram
from tokkit._model.alphabet import SHADOWED
from tokkit._model.pipeline import JoinBytes
from tokkit._pretokenize.blocks import DOCUMENT_END, Block
from tokkit._pretokenize.cuts import Cutter
from tokkit._runtime.arrays import Ids, Indices, as_array
from tokkit._runtime.forks import cached_property
from tokkit._tokenizer import Tokenizer


class Failure(NamedTuple):
    """A document that decodes to other text."""

    document: int  # counting from 0
    character: str  # the first character of the original that differs, or "" if only more follows


class Encoded(NamedTuple):
    """What one block holds of a document."""

    text: bytearray
    ids: Ids


class RoundTrip:
    """Compares one document with its decoding, block by block.

    At the end of a block, either may be ahead of the other. WordPiece, for example, gives the
    space between two words only with the second. The rest is then compared with the next block.
    """

    def __init__(self, decode: Callable[[Ids], bytes]) -> None:
        self._decode = decode
        self._original = self._decoded = b""
        self._changed: str | None = None

    def add(self, encoded: Encoded) -> None:
        if self._changed is not None:
            return
        original, decoded = self._original + encoded.text, self._decoded + self._decode(encoded.ids)
        if original.startswith(decoded):
            done = _start_of_character(original, len(decoded))
        elif decoded.startswith(original):
            done = len(original)
        else:
            self._changed, done = _first_changed(original, decoded), 0
        self._original, self._decoded = original[done:], decoded[done:]

    def finish(self) -> str | None:
        """The `character` of the document's `Failure`, or None if it came back as it was."""
        if self._changed is None and self._original != self._decoded:
            return _first_changed(self._original, self._decoded)
        return self._changed


def _first_changed(original: bytes, decoded: bytes) -> str:
    size = min(len(original), len(decoded))
    differs = as_array(original)[:size] != as_array(decoded)[:size]
    at = _start_of_character(original, int(np.append(differs, True).argmax()))
    return original[at : at + 4].decode("utf-8", "ignore")[:1]


def _start_of_character(text: bytes, at: int) -> int:
    while at < len(text) and text[at] & 0xC0 == 0x80:  # a UTF-8 continuation byte
        at -= 1
    return at


@dataclass(frozen=True)
class CommonCutter(Cutter):
    """Finds only the places that are cuts for every one of `cutters`."""

    cutters: tuple[Cutter, ...] = ()

    @cached_property
    def margin(self) -> int:
        return max(cutter.margin for cutter in self._with_separator)

    def find(self, data: bytes | bytearray, start: int, stop: int, offset: int = 0) -> int | None:
        # The cutters take turns to move `start` to their own next cut, until they all agree.
        turns, agreeing = cycle(self._with_separator), 0
        while agreeing < len(self.cutters):
            cut = next(turns).find(data, start, stop, offset)
            if cut is None:
                return None
            agreeing = agreeing + 1 if cut == start else 1
            start = cut
        return start

    @cached_property
    def _with_separator(self) -> list[Cutter]:
        shared: dict[str, Any] = {key: vars(self)[key] for key in ("separator", "only_after_text")}
        return [replace(cutter, **shared) for cutter in self.cutters]


# These are all the bytes that can occur in valid UTF-8.
_UTF8_BYTES = [bytes([byte]) for byte in (*range(0xC0), *range(0xC2, 0xF5))]
_STAND_IN_SCORE = -1e6  # It is so low that Unigram takes a stand-in only when nothing else fits.


class Trial(NamedTuple):
    """What one tokenizer made of one block. Document 0 is the one that the block starts in."""

    counts: Indices  # how often each id occurs, up to the largest id that does
    seconds: float
    first: Encoded  # the block up to its first end of a document, which may have begun earlier
    failures: list[Failure]  # among the documents between `first` and `last`
    last: Encoded | None  # the block after its last end of a document, if it has any such end


class Candidate:
    """A tokenizer that is prepared for being measured. Threads may share one."""

    def __init__(self, name: str, tokenizer: Tokenizer, special: str) -> None:
        self.name, self.pattern = name, tokenizer.pattern
        self.model = model = tokenizer._model
        self.vocab = model.all_tokens()
        self.unknown = model.alphabet.unknown
        self.stand_ins, complete = _with_stand_ins(model)
        self.id_limit = tokenizer.vocab_size + len(self.stand_ins)
        self._decoder, self._first_stand_in = tokenizer._decoder, tokenizer.vocab_size
        # The copy's caches are empty, so its speed doesn't depend on what the original has seen.
        self.encoding = Tokenizer._of(complete)._encoding(special)
        list(self.encoding.encode_block(bytearray(b" ")))  # Compile the regexes before timing.

    def try_on(self, block: Block, text: bytearray) -> Trial:
        """Encode a block and decode it again. `text` is the block without its `FILLER` bytes."""
        scratch = block.data.copy()
        started = time.thread_time()  # Unlike the clock, this stops while the thread waits.
        encoded = list(self.encoding.encode_block(scratch, start=block.start))
        seconds = time.thread_time() - started

        ids, ends = _joined(encoded)
        counts = np.bincount(ids)
        if not len(ends):
            return Trial(counts, seconds, Encoded(text, ids), [], None)
        start, stop = text.find(DOCUMENT_END) + 1, text.rfind(DOCUMENT_END) + 1
        first = Encoded(text[: start - 1], ids[: ends[0]])
        failures = self._failures(text[start:stop], ids[ends[0] : ends[-1]], ends - ends[0])
        return Trial(counts, seconds, first, list(failures), Encoded(text[stop:], ids[ends[-1] :]))

    def round_trip(self) -> RoundTrip:
        decode = self._decoder.incremental()
        return RoundTrip(lambda ids: decode(self._real(ids)))

    def _failures(self, text: bytearray, ids: Ids, edges: Indices) -> Iterator[Failure]:
        end = bytes([DOCUMENT_END])
        is_bytes = isinstance(self.model.joining, JoinBytes)  # Then all can be decoded at once.
        if is_bytes and self._decoder.decode(self._real(ids)) == text.replace(end, b""):
            return
        documents = zip(text.split(end)[:-1], pairwise(edges.tolist()), strict=True)
        for index, (original, (start, stop)) in enumerate(documents, 1):
            trip = self.round_trip()
            trip.add(Encoded(original, ids[start:stop]))
            if (character := trip.finish()) is not None:
                yield Failure(index, character)

    def _real(self, ids: Ids) -> Ids:
        return ids[ids < self._first_stand_in] if self.stand_ins else ids


def _with_stand_ins(model: Model) -> tuple[dict[int, bytes], Model]:
    """The byte of each *stand-in*, and a model that has them.

    A stand-in is an id beyond the real ones, for a byte that the model can't encode. It decodes to
    nothing. So the text can still be measured, and losing a byte is no cheaper than keeping it.
    """
    alphabet, algorithm = model.alphabet, model.algorithm
    if isinstance(alphabet, PieceAlphabet):
        if alphabet.unknown is not None or alphabet.byte_ids:
            return {}, model
        stand_ins = dict(enumerate(BYTES.symbols, model.vocab_size))
        vocab = model.vocab | {id: SHADOWED + byte for id, byte in stand_ins.items()}
        alphabet = replace(alphabet, byte_ids=tuple(stand_ins))
        return stand_ins, replace(model, vocab=vocab, alphabet=alphabet)
    known = set(model.vocab.values())
    stand_ins = dict(enumerate((b for b in _UTF8_BYTES if b not in known), model.vocab_size))
    if isinstance(algorithm, Unigram):
        scores = algorithm.scores | dict.fromkeys(stand_ins, _STAND_IN_SCORE)
        algorithm = replace(algorithm, scores=scores)
    return stand_ins, replace(model, vocab=model.vocab | stand_ins, algorithm=algorithm)


def _joined(encoded: list[tuple[Ids, Indices]]) -> tuple[Ids, Indices]:
    """Join the results of `encode_block` into one array of ids and one of document ends."""
    starts = np.cumsum([0, *(len(ids) for ids, _ in encoded[:-1])])
    ends = [ends + start for (_, ends), start in zip(encoded, starts, strict=True)]
    return np.concatenate([ids for ids, _ in encoded]), np.concatenate(ends)
