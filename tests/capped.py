"""Caps on memory and CPU time, and the jobs that test_limits.py runs in a fresh process."""

import ctypes
import gc
import os
import resource
import sys
import threading
import traceback
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import tokkit
from tokkit._counts.words import Words
from tokkit._kernels.common.trie import Trie
from tokkit._kernels.common.utf8 import join_utf8
from tokkit._kernels.count.word_table import WordTable
from tokkit._kernels.encode.decoder import Decoder
from tokkit._kernels.encode.encoder import Encoder
from tokkit._kernels.encode.piece_segmenter import LengthSegmenter, PieceSegmenter
from tokkit._kernels.encode.unigram_segmenter import UnigramSegmenter
from tokkit._kernels.encode.wordpiece_segmenter import WordPieceSegmenter
from tokkit._kernels.rank_files.last_pairs import last_pairs
from tokkit._kernels.rank_files.rank_lines import read_plain_lines
from tokkit._kernels.unigram.lattice import Lattice
from tokkit._kernels.unigram.shortest_paths import add_losses
from tokkit._kernels.unigram.substring_finder import SubstringFinder, Text
from tokkit._merge import Merger
from tokkit._model import BYTES
from tokkit._runtime import limits
from tokkit.bpe._word_array import EncodedWords, WordArrayBuilder

MB = 1 << 20


def mapped_bytes():
    return int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()


def bytes_in_use():
    """By malloc's callers, and in maps that are not malloc's. Resident memory would drift."""

    class Info(ctypes.Structure):
        _fields_ = [("numbers", ctypes.c_size_t * 10)]

    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Info
    heap, _, _, _, large, _, _, small, _, _ = mallinfo().numbers
    return small + large, mapped_bytes() - heap - large


@contextmanager
def cap(megabytes, seconds=10):
    """On top of what the process has taken so far."""
    used = resource.getrusage(resource.RUSAGE_SELF)
    caps = {
        resource.RLIMIT_AS: mapped_bytes() + int(megabytes * MB),
        resource.RLIMIT_CPU: int(used.ru_utime + used.ru_stime) + seconds,
    }
    before = {kind: resource.getrlimit(kind) for kind in caps}
    for kind, limit in caps.items():
        resource.setrlimit(kind, (limit, before[kind][1]))
    try:
        yield
    finally:
        for kind, old in before.items():
            resource.setrlimit(kind, old)


def fill_holes():
    """Takes malloc's large free stretches for good. A job could use them whatever its cap."""
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = ctypes.c_void_p
    with cap(0):
        while malloc(MB // 32):
            pass


def kernels_that_run_out_of_memory():
    """Each job gets more and more memory, so that one allocation after another fails.

    Returns the kernels in which an allocation of their own failed.
    """
    data = np.random.default_rng(0).integers(97, 101, 400_000, np.uint8)
    offsets = np.arange(0, len(data) + 1, 20)
    many = Words(data, offsets, np.ones_like(offsets[1:]))
    one = Words(data, offsets[[0, -1]], many.counts[:1])
    text = data.tobytes()
    accents = ("é" * len(text),)
    symbols, weights = WordArrayBuilder(EncodedWords(*one)).arrays()
    rank_line = 10 * text + b" 0"
    trie, shares = Trie([*BYTES.symbols, b"ab"]), np.full(257, 1 / 257)
    bpe = tokkit.bpe.train(iter(["abcdbadc"]), 260)

    flags = {"fuse_unknown": False, "of_bytes": False, "skip_spaces": False, "mark_end": True}
    wordpiece = WordPieceSegmenter(Trie([b" a"]), np.zeros(1, np.int32), 1, 100)
    lengths = np.array([1, len(text) + 1], np.int32)
    pieces = PieceSegmenter(wordpiece, lengths, 2, np.zeros(0, np.int32), unknown=1, **flags)
    of_lengths = Encoder(LengthSegmenter(pieces))

    def count():
        table = WordTable()
        table.add_words(*many)
        return table.distinct_words

    def merge():
        options = {"min_count": 1, "max_length": 99, "floor": 1, "pair_budget": 1 << 17}
        merger = Merger(symbols.copy(), weights, BYTES.symbols, 300, **options, threads=2)
        return [merger.step().tolist() for _ in range(3)]

    jobs = [
        count,
        merge,
        lambda: bpe.encode(text, dropout=0.1, seed=0),
        lambda: tokkit.Tokenizer(bpe.vocab, bpe.merges).encode("abcd" * 10),
        lambda: join_utf8(accents, 0),
        lambda: last_pairs(*one[:2]).tolist(),
        lambda: read_plain_lines(rank_line),
        lambda: Decoder({0: text}).decode([0] * 9),
        lambda: UnigramSegmenter(Trie([*BYTES.symbols, text]), shares).segment_all(*one[:2])[1][1],
        lambda: UnigramSegmenter(trie, shares).segment_all(*one[:2])[1][1],
        lambda: of_lengths.encode_words([text]),
        lambda: Lattice(trie, shares, 1.0).add_expected(*one, np.zeros(257, np.int64)),
        lambda: add_losses(trie, *one, np.zeros((257, 2), np.int64)),
        lambda: len(SubstringFinder(Text(*one), 97, 4, False).step(1)),
    ]
    failed = set()
    for job in jobs:
        expected, megabytes = job(), 0.25
        fill_holes()
        while True:
            try:
                with cap(megabytes):
                    result = job()
                break
            except MemoryError as error:
                files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
                if files[-1].endswith("native.pxd"):
                    failed.update(Path(file).stem for file in files if file.endswith(".pyx"))
            megabytes *= 1.3
        assert result == expected
    return sorted(failed)


def usual_growth(cycles, stretches):
    """Of `bytes_in_use`, Python's objects, threads and file descriptors, in so many cycles.

    A leak shows in each stretch, but the growth of one of Python's own tables only in one.
    """
    threading.stack_size(MB // 4)  # glibc keeps the stacks of a few old threads
    text = "the other überstraßenbahnhaltestelle <|e|> " * 3
    Path("text.txt").write_bytes(text.encode())

    def state_after(cycles):
        for index in range(cycles):
            # Now and then there is work for two threads, which is slower.
            workers, limits.BLOCK_SIZE = (2, 64) if index % 25 == 0 else (1, MB)
            train = tokkit.unigram.train if index % 2 else tokkit.bpe.train
            tokenizer = train("text.txt", 262, special_tokens=["<|e|>"], max_workers=workers)
            ids, _ = tokenizer.encode_batch([text, text], max_workers=workers)
            assert tokenizer.decode(ids) == 2 * tokenizer.decode(tokenizer.encode(text))
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join(5)
        gc.collect()
        sys._clear_type_cache()
        files = len(os.listdir("/proc/self/fd"))
        return np.array(
            [*bytes_in_use(), sys.getallocatedblocks(), threading.active_count(), files]
        )

    state_after(5 * cycles)  # Python's and numpy's caches fill up at first.
    states = [state_after(cycles) for _ in range(stretches)]
    return np.median(np.diff(states, axis=0), axis=0).tolist()
