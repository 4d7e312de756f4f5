"""`mine`: the commonest matches of a regex in a corpus."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import regex

from tokkit._corpus.corpus import CorpusLike, as_corpus
from tokkit._corpus.scanning import scan
from tokkit._counts.word_counts import WordCounts
from tokkit._pretokenize.blocks import FIRST_GAP_BYTE, Block
from tokkit._pretokenize.splitter import Splitter, training_splitter
from tokkit._runtime.errors import check_integer
from tokkit._runtime.memory import Budget, Cost
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.workers import Workers
from tokkit.unigram._shapes import TokenRules, compile_shape

_GAPS = re.compile(b"[%c-\xff]+" % FIRST_GAP_BYTE)
_BYTES_A_MATCH = 160  # a bytes object, and its share of a dict that is being doubled


def mine(
    corpus: CorpusLike,
    regex: str,
    count: int = 1000,
    *,
    min_frequency: int = 2,
    max_token_length: int = 32,
    special_tokens: Iterable[str] | None = (),
    normalize: Iterable[str] = (),
    max_workers: int | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> list[str]:
    """The `count` commonest matches of a regex or a named shape, for `suggested` or `required`.

    They come commonest first. Each occurs at least `min_frequency` times, and has at most
    `max_token_length` bytes. No match spans a special token or the end of a document. The other
    arguments are those of `generate`.
    """
    if isinstance(corpus, WordCounts):
        raise TypeError("mine needs the text, not WordCounts, since a match may span words")
    shape, rules = compile_shape(regex), TokenRules.of(None, max_token_length)
    count = check_integer("count", count, 1)
    check_integer("min_frequency", min_frequency, 1)
    splitter = training_splitter(None, special_tokens, normalize)
    budget, workers = Budget.of(max_memory), Workers.of(max_workers, processes=True)
    # Each worker is a Python of its own, with a block's matches in it and more on their way here.
    workers = replace(workers, count=min(workers.count, max(budget.most_workers() // 2, 1)))
    room = budget.room(Cost(0, 0, 0)) // (1 + (workers.count > 1))
    matches: Counter[bytes] = Counter()

    def add(found: Counter[bytes]) -> None:
        matches.update(found)
        if len(matches) * (_BYTES_A_MATCH + rules.max_length) > room:
            raise MemoryError(
                f"mining has reached {len(matches):,} distinct matches: that is too much for "
                f"{budget}. Mine a sample (Corpus(fraction=...), --fraction), or narrow the regex"
            )

    cutter = replace(splitter.cutter, longest=budget.longest_piece(workers.count))
    find = partial(_count_matches, shape, rules.max_length, splitter)
    scan(as_corpus(corpus), cutter, find, add, workers, progress, "mining")
    common = (match for match, times in matches.items() if times >= min_frequency)
    best = heapq.nsmallest(count, common, key=lambda match: (-matches[match], match))
    return [match.decode() for match in best]


def _count_matches(
    shape: regex.Pattern[str], max_length: int, splitter: Splitter, block: Block
) -> Counter[bytes]:
    found: Counter[str] = Counter()
    for split in splitter.split(block.data):
        for text in _GAPS.split(split.text):
            found.update(match.group() for match in shape.finditer(text.decode()))
    encoded = ((text.encode(), times) for text, times in found.items())
    return Counter({match: times for match, times in encoded if 0 < len(match) <= max_length})
