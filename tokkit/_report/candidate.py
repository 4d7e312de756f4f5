"""A tokenizer that is being evaluated, and the measurement of it on one block."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokkit._model import BYTES, Model, PieceAlphabet, Unigram
from tokkit._model.alphabet import SHADOWED
from tokkit._model.pipeline import JoinBytes
from tokkit._pretokenize.blocks import DOCUMENT_END, Block
from tokkit._report.round_trips import Encoded, Failure, RoundTrip
from tokkit._runtime.arrays import Ids, Indices
from tokkit._tokenizer import Tokenizer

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
