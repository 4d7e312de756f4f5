"""Counts the words of a corpus. This is the only pass over the text that training needs."""

from collections.abc import Iterable
from functools import cache, partial

from tokkit._corpus import scheduling
from tokkit._corpus.corpus import (
    Corpus,
    CorpusLike,
    after_reading,
    as_corpus,
    no_documents,
    stored_size,
)
from tokkit._counts.counters import WordCounter
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._model import TextPipeline
from tokkit._model.pipeline import RESERVED
from tokkit._pretokenize.patterns import PatternLike
from tokkit._pretokenize.splitter import Splitter, training_pipeline
from tokkit._runtime.errors import DataError
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client


def count_words(
    corpus: CorpusLike,
    *,
    pattern: PatternLike = "gpt2",
    special_tokens: Iterable[str] | None = (),
    normalize: Iterable[str] = (),
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> WordCounts:
    """Split a corpus into words, and count how often each one occurs.

    Counting is the only step of training that reads the text. If you keep the counts, you can train
    many vocabularies without reading the corpus again. The counts remember `pattern`,
    `special_tokens` and `normalize`, so you can leave those out when you train from them.

    Args:
        corpus: a file, a folder, a glob, a list of those, an iterator of documents, or a `Corpus`.
        pattern: what splits the text into words, as in `tokkit.bpe.train`.
        special_tokens: strings that are taken out of the text, and are not counted.
        normalize: as in `tokkit.bpe.train`.
        max_workers: as in `tokkit.bpe.train`.
        client: as in `tokkit.bpe.train`.
        max_memory: a memory budget of at least 300 MB, as a number of bytes or a size such as
            `"4GB"`. None means the machine's memory. Counting never leaves out a word to fit.
        progress: as in `tokkit.bpe.train`.

    Returns:
        The `WordCounts`.

    Raises:
        DataError: a file or a document can't be read as text, or the corpus has no documents.
        MemoryError: the distinct words don't fit in memory.

    Example:
        >>> counts = tokkit.count_words(iter(["to be or not to be"]))
        >>> dict(counts)
        {b' be': 2, b' not': 1, b' or': 1, b' to': 1, b'to': 1}
        >>> tokkit.bpe.train(counts, 257).merges
        [(b't', b'o')]
    """
    pipeline = training_pipeline(pattern, special_tokens, normalize)
    resources = Resources(max_workers, client, max_memory, progress)
    return WordCounts._of(_count(as_corpus(corpus), pipeline, resources), pipeline)


def words_to_train_on(
    corpus: CorpusLike | WordCounts,
    pipeline: TextPipeline,
    resources: Resources,
    *,
    for_merging: bool = False,
) -> Words:
    """Count the corpus, unless it is counted already.

    A word of one byte holds no pair. So with `for_merging`, its count may be too low or missing.
    """
    if not isinstance(corpus, WordCounts):
        return _count(as_corpus(corpus), pipeline, resources, for_merging)
    corpus._check_split_like(pipeline)
    if not len(corpus):
        raise DataError("the word counts are empty: count a corpus that has some text")
    _check_cut_out(corpus, pipeline)
    return corpus._words


def _check_cut_out(counts: WordCounts, pipeline: TextPipeline) -> None:
    """A token that was counted as text would be learned in pieces, unless it never occurred."""
    texts = (token.text for token in pipeline.added_tokens if token.reachable)
    uncut = [t for t in texts if t not in counts.special_tokens and not t.startswith(RESERVED)]
    if not uncut:
        return
    splitter, data = Splitter(counts._pipeline), counts._words.data.tobytes()
    was_counted = cache(lambda piece: piece.encode() in data)
    for token in uncut:
        text = "".join(fragment.text for fragment in splitter.fragments(token))
        # Its first and last words may have been split in another way, beside other text.
        if all(map(was_counted, splitter.pattern.words(text)[1:-1] or text)):
            raise ValueError(
                f"{token!r} was not cut out when the words were counted, and the text may hold it: "
                "count again with it among the special_tokens (--special)"
            )


def _count(
    corpus: Corpus, pipeline: TextPipeline, resources: Resources, for_merging: bool = False
) -> Words:
    count = partial(_count_on, corpus, Splitter(pipeline), for_merging)
    return scheduling.alone_if_needed(count, corpus, resources)


def _count_on(corpus: Corpus, splitter: Splitter, for_merging: bool, resources: Resources) -> Words:
    _, workers, tasks = scheduling.for_counting(corpus, splitter, resources)
    with resources.meter("counting words", "bytes", stored_size(corpus), workers.count) as meter:
        counter = WordCounter(splitter, workers, resources.budget, meter)
        if workers.client is not None:
            words = counter.on_cluster(tasks, workers.client)
        elif workers.processes:
            words = counter.on_processes(tasks)
        else:
            words = counter.on_threads(tasks, for_merging)
    if not counter.totals.documents:
        raise no_documents(counter.totals.bad_records)
    after_reading(corpus, counter.totals.bad_records)
    return words
