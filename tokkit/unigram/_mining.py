"""`mine`: finds the commonest matches of a regex in a corpus."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

import regex

from tokkit._corpus import scheduling
from tokkit._corpus.corpus import Corpus, CorpusLike, as_corpus, stored_size
from tokkit._corpus.scheduling import scan
from tokkit._counts.word_counts import WordCounts
from tokkit._model.token_rules import TokenRules, compile_shape
from tokkit._pretokenize.blocks import Block, text_and_gaps
from tokkit._pretokenize.splitter import Splitter, pipeline_from_options
from tokkit._runtime.errors import check_integer
from tokkit._runtime.memory import Cost, OverBudget
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources

# A distinct match takes this much memory: a bytes object, and its entry in a dict that is growing.
_BYTES_PER_MATCH = 160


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
    """Find the commonest matches of a regex in a corpus, to use as `suggested` or `required`.

    A match may span words, but never a special token or the end of a document.

    Args:
        corpus: a path, a folder, a glob, a list of those, an iterator of documents or a `Corpus`.
            It can't be `WordCounts`, because this needs the text itself.
        regex: a regex, or the name of a shape. `tokkit unigram shapes` lists the names.
        count: the most matches to return.
        min_frequency: how often a match must occur, at least.
        max_token_length: the most bytes that a match may have, up to 255. Longer ones are ignored.
        special_tokens: strings that are removed from the text before it is searched.
        normalize: as in `tokkit.unigram.generate`.
        max_workers: as in `tokkit.bpe.train`.
        max_memory: a memory budget, in bytes or as a string such as `"4GB"`.
        progress: as in `tokkit.bpe.train`.

    Returns:
        The distinct matches, the commonest first.

    Raises:
        MemoryError: if the distinct matches don't fit in the memory budget.

    Example:
        >>> code = tokkit.Corpus.from_texts(["a += 1; b += 2; c += 3; a == b; b == c; a != c"])
        >>> tokkit.unigram.mine(code, " [+=!]= ", max_workers=1)
        [' += ', ' == ']
    """
    if isinstance(corpus, WordCounts):
        raise TypeError("mine needs the text, not WordCounts, since a match may span words")
    shape, rules = compile_shape(regex), TokenRules.of(None, max_token_length)
    count = check_integer("count", count, 1)
    check_integer("min_frequency", min_frequency, 1)
    splitter = Splitter(pipeline_from_options(None, special_tokens, normalize))
    resources = Resources(max_workers, max_memory=max_memory, progress=progress)
    source = as_corpus(corpus)
    find = partial(_count_matches, shape, rules.max_length, splitter)
    job = partial(_all_matches, source, splitter, find, rules.max_length)
    matches = scheduling.retry_on_one_worker(job, source, resources)
    common = (match for match, times in matches.items() if times >= min_frequency)
    best = heapq.nsmallest(count, common, key=lambda match: (-matches[match], match))
    return [match.decode() for match in best]


def _all_matches(
    source: Corpus,
    splitter: Splitter,
    find: Callable[[Block], Counter[bytes]],
    max_length: int,
    resources: Resources,
) -> Counter[bytes]:
    schedule = scheduling.for_gil_bound_mapping(source, splitter.cutter, resources)
    budget, workers = resources.budget, schedule.workers.count
    # With several workers, half of the memory is kept for matches that have not arrived here yet.
    room = budget.room(Cost(0, 0, 0)) // (2 if workers > 1 else 1)

    matches: Counter[bytes] = Counter()
    with resources.meter("mining", "bytes", stored_size(source), workers) as meter:
        for found in scan(find, schedule, meter):
            matches.update(found)
            if len(matches) * (_BYTES_PER_MATCH + max_length) > room:
                raise OverBudget(
                    f"mining has reached {len(matches):,} distinct matches: that is too much for "
                    f"{budget}. Mine a sample (Corpus(fraction=...), --fraction), or narrow the "
                    "regex"
                )
    return matches


def _count_matches(
    shape: regex.Pattern[str], max_length: int, splitter: Splitter, block: Block
) -> Counter[bytes]:
    found: Counter[str] = Counter()
    for split in splitter.split_block(block.data, block.start):
        for text in text_and_gaps(split.text)[::2]:
            found.update(match.group() for match in shape.finditer(text))
    encoded = ((text.encode(), times) for text, times in found.items())
    return Counter({match: times for match, times in encoded if 0 < len(match) <= max_length})
