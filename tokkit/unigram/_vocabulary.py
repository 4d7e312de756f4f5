"""A Unigram vocabulary while it is being trained, and its conversion from and to a `Tokenizer`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from tokkit._encoding.renumbering import with_template
from tokkit._kernels.trie import Trie
from tokkit._model import BYTES, Model, TextPipeline, Unigram
from tokkit._model.scores import Scores, rounded
from tokkit._runtime.arrays import Indices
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

    def best(self, size: int, merits: Scores) -> NDArray[np.bool_]:
        """Flags for the `size` tokens to keep: the fixed ones, and then those of greatest merit.

        Of two tokens with equal merit, the shorter is kept.
        """
        stays = np.zeros(len(self), np.bool_)
        stays[np.lexsort((self.lengths, -merits, ~self.fixed))[:size]] = True
        return stays

    def only(self, stays: NDArray[np.bool_]) -> "Vocabulary":
        tokens = list(compress(self.tokens, stays.tolist()))
        return Vocabulary(tokens, self.scores[stays], self.required[stays])

    def to_tokenizer(self, pipeline: TextPipeline) -> Tokenizer:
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
        return Tokenizer._of(Model(vocab, algorithm, pipeline).with_added_tokens(added))


def take_apart(tokenizer: Tokenizer) -> tuple[Vocabulary, TextPipeline]:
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


def with_template_of(original: Tokenizer, new: Tokenizer) -> Tokenizer:
    return Tokenizer._of(with_template(new._model, original._model.template))


def scores_from(counts: Scores) -> Scores:
    """The M step: a token's score is the logarithm of its fraction of all the counts."""
    smoothed = counts + PSEUDO_COUNT
    scores: Scores = np.log(smoothed / smoothed.sum())
    return scores
