"""`mine`: the commonest matches of a regex in a corpus."""

import heapq
from collections import Counter
from collections.abc import Iterable
from functools import partial

import regex

from tokkit._corpus import scheduling
from tokkit._corpus.corpus import CorpusLike, as_corpus, stored_size
from tokkit._corpus.scanning import scan
from tokkit._counts.word_counts import WordCounts
from tokkit._pretokenize.blocks import Block, text_and_gaps
from tokkit._pretokenize.splitter import Splitter, training_pipeline
from tokkit._runtime.errors import check_integer
from tokkit._runtime.memory import Cost
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit.unigram._shapes import TokenRules, compile_shape

_BYTES_PER_MATCH = 160  # a bytes object, and its share of a dict that is being doubled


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
    splitter = Splitter(training_pipeline(None, special_tokens, normalize))
    resources = Resources(max_workers, max_memory=max_memory, progress=progress)
    source = as_corpus(corpus)
    schedule = scheduling.for_mining(source, splitter.cutter, resources)
    budget, workers = resources.budget, schedule.workers.count
    # With several workers, half of the memory is for their matches, and those on their way here.
    room = budget.room(Cost(0, 0, 0)) // (2 if workers > 1 else 1)

    matches: Counter[bytes] = Counter()
    find = partial(_count_matches, shape, rules.max_length, splitter)
    with resources.meter("mining", "bytes", stored_size(source), workers) as meter:
        for found in scan(find, schedule, meter):
            matches.update(found)
            if len(matches) * (_BYTES_PER_MATCH + rules.max_length) > room:
                raise MemoryError(
                    f"mining has reached {len(matches):,} distinct matches: that is too much for "
                    f"{budget}. Mine a sample (Corpus(fraction=...), --fraction), or narrow the "
                    "regex"
                )
    common = (match for match, times in matches.items() if times >= min_frequency)
    best = heapq.nsmallest(count, common, key=lambda match: (-matches[match], match))
    return [match.decode() for match in best]


def _count_matches(
    shape: regex.Pattern[str], max_length: int, splitter: Splitter, block: Block
) -> Counter[bytes]:
    found: Counter[str] = Counter()
    for split in splitter.split_block(block.data):
        for text in text_and_gaps(split.text)[::2]:
            found.update(match.group() for match in shape.finditer(text))
    encoded = ((text.encode(), times) for text, times in found.items())
    return Counter({match: times for match, times in encoded if 0 < len(match) <= max_length})
