"""Adds tokens to a model of any family, by merging the commonest neighbours in the encoded corpus.

BPE keeps the merges. WordPiece needs only the tokens, since it takes the longest match. Unigram
gives each new token the least score with which it beats the tokens that it replaces.
"""

from dataclasses import replace

import numpy as np

from tokkit._counts.words import Words
from tokkit._kernels.trie import Trie
from tokkit._kernels.unigram_segmenter import UnigramSegmenter
from tokkit._model import BPE, BYTES, Model, Unigram
from tokkit._model.scores import STEP, Scores, rounded
from tokkit._model.shapes import MAX_TOKEN_LENGTH
from tokkit._runtime.resources import Resources
from tokkit.bpe._encoded_words import encode_words
from tokkit.bpe._extending import extended
from tokkit.bpe._merging import MergeRules, add_merges
from tokkit.bpe._pieces import add_pieces

_NEVER = -1e9  # a score that loses to any real one


def with_more_tokens(model: Model, words: Words, wanted: int, resources: Resources) -> Model:
    """The new tokens take the ids after the largest."""
    if not wanted:
        return model
    if isinstance(model.algorithm, BPE):
        return extended(model, [words], wanted, MergeRules(), resources)
    rules = MergeRules(max_token_length=MAX_TOKEN_LENGTH, whole_characters=True)
    if model.alphabet.is_byte_level:
        larger = add_merges(
            model,
            lambda: encode_words(model, words, wanted, resources),
            wanted,
            model.vocab_size,
            rules,
            resources,
        )
    elif model.alphabet.prefix == "":
        raise ValueError(
            "tokens can't be added to a WordPiece model without a prefix such as ##: train a new "
            "vocabulary with tokkit.train_like (tokkit train --like)"
        )
    else:
        larger = add_pieces(model, words, wanted, rules, resources)
    return _with_scores(larger, model) if isinstance(model.algorithm, Unigram) else larger


def _with_scores(model: Model, old: Model) -> Model:
    """Score the new tokens, and raise any old one that they would otherwise put out of use."""
    assert isinstance(model.algorithm, Unigram) and isinstance(old.algorithm, Unigram)
    merged = model.vocab.keys() - old.vocab.keys() - model.algorithm.scores.keys()
    if len(levels := set(model.algorithm.scores.values())) == 1 and min(levels) < 0:
        # Equal scores give the fewest tokens, as after `train_shortest`, so they stay equal.
        equal = model.algorithm.scores | dict.fromkeys(sorted(merged), min(levels))
        return replace(model, algorithm=replace(model.algorithm, scores=equal))
    known = {id: score for id, score in model.algorithm.scores.items() if model.vocab[id]}
    ids = [*known, *sorted(merged)]
    tokens = [model.vocab[id] for id in ids]
    tokens += BYTES.missing_from(tokens)  # The kernel wants every byte.
    trie, words = Trie(tokens), Words.of(tokens[: len(ids)])
    scores = np.full(len(tokens), _NEVER)
    scores[: len(known)] = list(known.values())
    own = scores[: len(ids)]

    def rivals() -> Scores:
        """The best score of each token's bytes without that token."""
        parts, ends = UnigramSegmenter(trie, scores).segment_all(*words[:2], in_parts=True)
        return np.add.reduceat(scores[parts], ends[:-1])

    must_win = (own == _NEVER) | (own > rivals())
    # Each round settles at least the shortest tokens that still lose.
    while (loses := must_win & (own <= (best := rivals())) & (best > _NEVER / 2)).any():
        own[loses] = rounded(best[loses]) + STEP
    by_id = model.algorithm.scores | dict(zip(ids, own.tolist(), strict=True))
    return replace(model, algorithm=replace(model.algorithm, scores=by_id))
