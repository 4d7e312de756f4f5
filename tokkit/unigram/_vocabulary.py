"""A Unigram vocabulary while it is being trained, and its conversion from and to a model.

A `Vocabulary` has no special tokens, whereas the user's `vocab_size` counts them.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from tokkit._kernels.common.trie import Trie
from tokkit._model import BYTES, Model, TextPipeline, Unigram
from tokkit._model.algorithms import Scores, rounded
from tokkit._model.building import check_vocab_size
from tokkit._model.names import with_template
from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import warn
from tokkit._runtime.forks import cached_property
from tokkit._tokenizer import Tokenizer

# Added to each count, so that a byte that the corpus lacks still has a finite score.
PSEUDO_COUNT = 1 / 64


@dataclass(frozen=True)
class Vocabulary:
    """The tokens other than the special ones, each with a score and a flag at the same index."""

    tokens: list[bytes]  # They include the 256 bytes, and are sorted, which settles all ties.
    scores: Scores
    required: NDArray[np.bool_]

    @classmethod
    def of(cls, scores: Mapping[bytes, float], required: Collection[bytes]) -> "Vocabulary":
        """A byte that `scores` lacks is added, with the lowest score that any token has."""
        scores = dict.fromkeys(BYTES.symbols, min(scores.values(), default=0.0)) | dict(scores)
        tokens = sorted(scores)
        flags = np.array([token in required for token in tokens])
        return cls(tokens, np.array([scores[token] for token in tokens], np.float64), flags)

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def trie(self) -> Trie:
        return Trie(self.tokens)

    @cached_property
    def lengths(self) -> Indices:
        return np.fromiter(map(len, self.tokens), np.int64, len(self))

    @property
    def fixed(self) -> NDArray[np.bool_]:
        """Flags for the tokens that no stage removes: the bytes and the required tokens."""
        fixed: NDArray[np.bool_] = self.required | (self.lengths == 1)
        return fixed

    def best(self, size: int, priorities: Scores) -> NDArray[np.bool_]:
        """Flags for the `size` tokens to keep: the fixed ones, and then those of highest priority.

        Of two tokens with equal priority, the shorter is kept.
        """
        stays = np.zeros(len(self), np.bool_)
        stays[np.lexsort((self.lengths, -priorities, ~self.fixed))[:size]] = True
        return stays

    def only(self, stays: NDArray[np.bool_]) -> "Vocabulary":
        tokens = list(compress(self.tokens, stays.tolist()))
        return Vocabulary(tokens, self.scores[stays], self.required[stays])

    def to_model(self, pipeline: TextPipeline) -> Model:
        """Number the bytes first, then the others by falling score, and the special tokens last."""
        scores = rounded(self.scores)
        order = np.argsort(np.where(self.lengths == 1, -np.inf, -scores), kind="stable")
        vocab = dict(enumerate(self.tokens[index] for index in order.tolist()))
        algorithm = Unigram(
            scores=dict(enumerate(scores[order].tolist())),
            required=frozenset(np.flatnonzero(self.required[order]).tolist()),
        )
        numbered = enumerate(sorted(pipeline.added_tokens, key=lambda token: token.id), len(self))
        added = tuple(replace(token, id=id) for id, token in numbered)
        return Model(vocab, algorithm, pipeline).with_added_tokens(added)


def take_apart(tokenizer: Tokenizer) -> tuple[Vocabulary, TextPipeline]:
    """Check that a user's argument is a byte-level Unigram tokenizer, and give its vocabulary."""
    if not isinstance(tokenizer, Tokenizer):
        raise TypeError(f"expected a Tokenizer, not {tokenizer!r:.60}: see Tokenizer.load")
    model = tokenizer._model
    if not model.alphabet.is_byte_level:
        kind = type(model.algorithm).__name__
        raise ValueError(
            f"tokkit.unigram is for byte-level Unigram, and this is a {kind} model of pieces, as "
            "SentencePiece's and BERT's are: to train a new vocabulary for it, use "
            "tokkit.train_like (tokkit train --like)"
        )
    if not isinstance(model.algorithm, Unigram):
        raise ValueError(
            "the tokenizer is BPE, not Unigram: make one with unigram.train or unigram.generate"
        )
    scores = {token: model.algorithm.scores[id] for id, token in model.vocab.items() if token}
    required = {token for id, token in model.vocab.items() if id in model.algorithm.required}
    return Vocabulary.of(scores, required), model.pipeline


def with_vocabulary(tokenizer: Tokenizer, vocabulary: Vocabulary) -> Tokenizer:
    """The reverse of `take_apart`. The tokenizer's pipeline and template stay."""
    old = tokenizer._model
    return Tokenizer._of(with_template(vocabulary.to_model(old.pipeline), old.template))


def scores_from(counts: Scores) -> Scores:
    """The M step: a token's score is the logarithm of its fraction of all the counts."""
    smoothed = counts + PSEUDO_COUNT
    scores: Scores = np.log(smoothed / smoothed.sum())
    return scores


def ordinary_size(
    vocab_size: int, pipeline: TextPipeline, given: int, kind: str = "required"
) -> int:
    """`vocab_size` without the special tokens.

    It must have room for the 256 bytes and for the user's `given` tokens of several bytes. `kind`
    is what the error calls those tokens.
    """
    specials = len(pipeline.added_tokens)
    size = check_vocab_size(vocab_size, specials)
    if size < 256 + specials + given:
        raise ValueError(
            f"vocab_size must be at least {256 + specials + given:,}, not {size:,}: it counts the "
            f"256 bytes, the special tokens and the {given:,} {kind} tokens"
        )
    return size - specials


def smaller_size(vocab_size: int, vocabulary: Vocabulary, pipeline: TextPipeline) -> int:
    """Like `ordinary_size`, for a stage that can only remove tokens from `vocabulary`."""
    size = ordinary_size(vocab_size, pipeline, int(vocabulary.fixed.sum()) - 256)
    if size > len(vocabulary):
        raise ValueError(
            f"the tokenizer has only {len(vocabulary) + len(pipeline.added_tokens):,} tokens, "
            f"fewer than vocab_size={vocab_size:,}: to make it larger, use merge"
        )
    return size


def warn_if_too_small(
    vocabulary: Vocabulary, pipeline: TextPipeline, size: int, source: str
) -> None:
    """`size` is without the special tokens, and `source` names what ran out, such as "pair"."""
    if len(vocabulary) < size:
        specials = len(pipeline.added_tokens)
        warn(
            f"no {source} is left to add: the vocabulary has {len(vocabulary) + specials:,} "
            f"tokens, not {size + specials:,}"
        )
