"""A tokenizer under test, and what it makes of one block."""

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

_UTF8_BYTES = [bytes([byte]) for byte in (*range(0xC0), *range(0xC2, 0xF5))]


class Failure(NamedTuple):
    """A document that decodes to other text."""

    document: int  # counting from 0
    character: str  # the first of the original that differs


class Trial(NamedTuple):
    counts: Indices  # by id, up to the largest that occurs
    seconds: float
    failures: list[Failure]  # documents count from the one that is open at the block's start


class Candidate:
    """Threads may share it."""

    def __init__(self, name: str, tokenizer: Tokenizer, special: str) -> None:
        self.name = name
        self.model = model = tokenizer._model
        self.vocab = model.all_tokens()
        # A byte that has no token gets a stand-in, beyond the real ids, which decodes to nothing.
        # So the text can be measured, and losing the byte is no cheaper than keeping it.
        spelt = set(model.vocab.values())
        missing = (byte for byte in _UTF8_BYTES if byte not in spelt)
        self.stand_ins = dict(zip(count(tokenizer.vocab_size), missing))
        self.id_limit = tokenizer.vocab_size + len(self.stand_ins)
        self._decoder = Decoder(self.vocab | dict.fromkeys(self.stand_ins, b""))
        # The copy's caches are empty, so its speed doesn't depend on what the original has seen.
        algorithm = model.algorithm
        if isinstance(algorithm, Unigram):
            scores = algorithm.scores | dict.fromkeys(self.stand_ins, -1e6)
            algorithm = replace(algorithm, scores=scores)
        vocab = model.vocab | self.stand_ins
        copy = Tokenizer._of(replace(model, vocab=vocab, algorithm=algorithm))
        self.encoding = copy._encoding(special)
        list(self.encoding.encode_block(bytearray(b" ")))  # compiles its patterns, untimed

    def try_on(self, block: bytearray, text: bytearray) -> Trial:
        """`text` is the block without its fillers."""
        scratch = block.copy()
        started = time.thread_time()  # unlike the clock, this stands still while others run
        pieces = list(self.encoding.encode_block(scratch))
        seconds = time.thread_time() - started

        ids, ends = _joined(pieces)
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


def _joined(pieces: list[tuple[Ids, Indices]]) -> tuple[Ids, Indices]:
    starts = np.cumsum([0, *(len(ids) for ids, _ in pieces[:-1])])
    ends = [ends + start for (_, ends), start in zip(pieces, starts, strict=True)]
    return np.concatenate([ids for ids, _ in pieces]), np.concatenate(ends)


def _first_changed(original: bytearray, decoded: bytes) -> str:
    size = min(len(original), len(decoded))
    differs = as_array(original)[:size] != as_array(decoded)[:size]
    at = int(np.append(differs, True).argmax())
    while at < len(original) and original[at] & 0xC0 == 0x80:  # back to the character's start
        at -= 1
    return original[at : at + 4].decode("utf-8", "ignore")[:1]
