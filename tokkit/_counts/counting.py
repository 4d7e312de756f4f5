"""Counts the words of a corpus. This is the only pass over the text that training needs."""

from collections.abc import Iterable

from tokkit._corpus import scheduling
from tokkit._corpus.corpus import Corpus, CorpusLike, as_corpus, stored_size, warn_of_bad_records
from tokkit._counts.counters import WordCounter
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words
from tokkit._model import TextPipeline
from tokkit._pretokenize.splitter import Splitter, training_pipeline
from tokkit._runtime.errors import warn
from tokkit._runtime.progress import ProgressOption
from tokkit._runtime.resources import Resources
from tokkit._runtime.workers import Client


def count_words(
    corpus: CorpusLike,
    *,
    pattern: str | None = "gpt2",
    special_tokens: Iterable[str] | None = (),
    normalize: Iterable[str] = (),
    max_workers: int | None = None,
    client: Client | None = None,
    max_memory: int | str | None = None,
    progress: ProgressOption = None,
) -> WordCounts:
    """Split a corpus into words and count them. The options are those of `tokkit.bpe.train`."""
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
    if uncut := [t.text for t in pipeline.added_tokens if t.text not in corpus.special_tokens]:
        warn(f"{uncut[0]!r} was not cut out when the words were counted; if it occurs, count again")
    return corpus._words


def _count(
    corpus: Corpus, pipeline: TextPipeline, resources: Resources, for_merging: bool = False
) -> Words:
    splitter = Splitter(pipeline)
    workers, tasks = scheduling.for_counting(corpus, splitter, resources)
    with resources.meter("counting words", "bytes", stored_size(corpus), workers.count) as meter:
        counter = WordCounter(splitter, workers, resources.budget, meter)
        if workers.client is not None:
            words = counter.on_cluster(tasks, workers.client)
        elif workers.processes:
            words = counter.on_processes(tasks)
        else:
            words = counter.on_threads(tasks, for_merging)
    warn_of_bad_records(counter.bad_records)
    return words
