"""A tokenizer that is being evaluated, and the measurement of it on one block."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from tokkit._kernels.decoder import Decoder
from tokkit._model import Unigram
from tokkit._pretokenize.blocks import DOCUMENT_END
from tokkit._runtime.arrays import Ids, Indices, as_array
from tokkit._tokenizer import Tokenizer

# These are all the bytes that can occur in valid UTF-8.
_UTF8_BYTES = [bytes([byte]) for byte in (*range(0xC0), *range(0xC2, 0xF5))]
_STAND_IN_SCORE = -1e6  # It is so low that Unigram takes a stand-in only when nothing else fits.


class Failure(NamedTuple):
    """A document that decodes to other text."""

    document: int  # counting from 0
    character: str  # the first character of the original that differs, or "" if only more follows


class Trial(NamedTuple):
    """What one tokenizer made of one block."""

    counts: Indices  # how often each id occurs, up to the largest id that does
    seconds: float
    failures: list[Failure]  # Document 0 is the one that the block starts in.


class Candidate:
    """A tokenizer that is prepared for being measured. Threads may share one."""

    def __init__(self, name: str, tokenizer: Tokenizer, special: str) -> None:
        self.name = name
        self.model = model = tokenizer._model
        self.vocab = model.all_tokens()
        # A byte that has no token gets a *stand-in*: an id beyond the real ones, which decodes to
        # nothing. So the text can still be measured, and losing a byte is no cheaper than keeping
        # it.
        known = set(model.vocab.values())
        missing = (byte for byte in _UTF8_BYTES if byte not in known)
        self.stand_ins = dict(zip(count(tokenizer.vocab_size), missing))
        self.id_limit = tokenizer.vocab_size + len(self.stand_ins)
        self._decoder = Decoder(self.vocab | dict.fromkeys(self.stand_ins, b""))
        # The copy's caches are empty, so its speed doesn't depend on what the original has seen.
        algorithm = model.algorithm
        if isinstance(algorithm, Unigram):
            scores = algorithm.scores | dict.fromkeys(self.stand_ins, _STAND_IN_SCORE)
            algorithm = replace(algorithm, scores=scores)
        vocab = model.vocab | self.stand_ins
        copy = Tokenizer._of(replace(model, vocab=vocab, algorithm=algorithm))
        self.encoding = copy._encoding(special)
        list(self.encoding.encode_block(bytearray(b" ")))  # Compile the regexes before timing.

    def try_on(self, block: bytearray, text: bytearray) -> Trial:
        """Encode a block and decode it again. `text` is the block without its `FILLER` bytes."""
        scratch = block.copy()
        started = time.thread_time()  # Unlike the clock, this stops while the thread waits.
        encoded = list(self.encoding.encode_block(scratch))
        seconds = time.thread_time() - started

        ids, ends = _joined(encoded)
        failures = []
        if self._decoder.decode(ids) != text.replace(bytes([DOCUMENT_END]), b""):
            failures = list(self._failures(text, ids, ends))
        return Trial(np.bincount(ids), seconds, failures)

    def _failures(self, text: bytearray, ids: Ids, ends: Indices) -> Iterator[Failure]:
        documents = zip(text.split(bytes([DOCUMENT_END])), np.split(ids, ends), strict=True)
        for index, (original, own_ids) in enumerate(documents):
            decoded = self._decoder.decode(own_ids)
            if decoded != original:
                yield Failure(index, _first_changed(original, decoded))


def _joined(encoded: list[tuple[Ids, Indices]]) -> tuple[Ids, Indices]:
    """Join the results of `encode_block` into one array of ids and one of document ends."""
    starts = np.cumsum([0, *(len(ids) for ids, _ in encoded[:-1])])
    ends = [ends + start for (_, ends), start in zip(encoded, starts, strict=True)]
    return np.concatenate([ids for ids, _ in encoded]), np.concatenate(ends)


def _first_changed(original: bytearray, decoded: bytes) -> str:
    size = min(len(original), len(decoded))
    differs = as_array(original)[:size] != as_array(decoded)[:size]
    at = int(np.append(differs, True).argmax())
    while at < len(original) and original[at] & 0xC0 == 0x80:  # a UTF-8 continuation byte
        at -= 1
    return original[at : at + 4].decode("utf-8", "ignore")[:1]
