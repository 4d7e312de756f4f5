"""Counts a corpus's words as an existing model's algorithm would be given them."""

from dataclasses import replace

import numpy as np

from tokkit._corpus.corpus import CorpusLike
from tokkit._counts.counting import words_to_train_on
from tokkit._counts.word_counts import WordCounts
from tokkit._counts.words import Words, summed
from tokkit._model import Model, Spacing
from tokkit._pretokenize.joins import training_pattern
from tokkit._runtime import limits
from tokkit._runtime.resources import Resources


def words_for(
    model: Model,
    corpus: CorpusLike | WordCounts,
    resources: Resources,
    *,
    for_merging: bool = False,
) -> Words:
    """`for_merging` is as in `words_to_train_on`."""
    if isinstance(corpus, WordCounts):
        _check_counts_can_serve(model)
    pipeline = replace(model.pipeline, pattern=training_pattern(model))
    words = words_to_train_on(corpus, pipeline, resources, for_merging=for_merging)
    if pipeline.spacing.whitespace != "drop":
        return words
    return summed(map(_without_spaces, words.batches(limits.BLOCK_SIZE)))


def _check_counts_can_serve(model: Model) -> None:
    pipeline = model.pipeline
    if not model.alphabet.is_byte_level:
        kind = "that is not plain byte-level, such as a SentencePiece or WordPiece model"
    elif pipeline.spacing != Spacing():
        kind = "with a prefix space"
    elif pipeline.splits:
        kind = "with a split that removes text"
    elif specs := [spec for spec in pipeline.normalizers if not isinstance(spec, str)]:
        kind = f"with the normalizer {specs[0].name}"
    else:
        return
    raise ValueError(
        f"word counts can't train a tokenizer {kind}, because it has other words than "
        "count_words finds: give the text itself"
    )


def _without_spaces(words: Words) -> Words:
    """Where whitespace is dropped, a word may start with spaces, which get no token."""
    stays = words.data != ord(" ")
    lengths = np.add.reduceat(stays, words.offsets[:-1], dtype=np.int64)
    offsets = np.append(0, lengths[lengths > 0].cumsum())
    return Words(words.data[stays], offsets, words.counts[lengths > 0])
