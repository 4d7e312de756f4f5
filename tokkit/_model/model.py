"""`Model`: a vocabulary, and the five parts that say how it is used."""

from dataclasses import dataclass, field, replace
from typing import Self

from tokkit._model.algorithms import BPE, Algorithm, Merge
from tokkit._model.alphabet import BYTES, Alphabet
from tokkit._model.joining import JOIN_BYTES, Joining
from tokkit._model.pipeline import AddedToken, PatternText, TextPipeline
from tokkit._model.template import Template


@dataclass(frozen=True)
class Model:
    vocab: dict[int, bytes]  # the tokens that words are made of; added tokens are in `pipeline`
    algorithm: Algorithm
    pipeline: TextPipeline
    alphabet: Alphabet = BYTES
    template: Template = field(default_factory=Template)
    joining: Joining = JOIN_BYTES
    # What the file's own tool does with a special token in a text: the default for `special=`.
    special: str = field(default="match", compare=False)

    @property
    def added_tokens(self) -> tuple[AddedToken, ...]:
        return self.pipeline.added_tokens

    @property
    def merges(self) -> list[Merge]:
        """Only BPE has any."""
        return self.algorithm.merges if isinstance(self.algorithm, BPE) else []

    @property
    def vocab_size(self) -> int:
        """The largest id + 1. Some ids below it may be unused."""
        return max([-1, *self.vocab, *(token.id for token in self.added_tokens)]) + 1

    def characters_only_in_pieces(self) -> set[bytes]:
        """sentencepiece's BPE also joins a character that is no piece, if that spells a piece."""
        if not isinstance(self.algorithm, BPE) or self.algorithm.scores is None:
            return set()
        text = b"".join(map(self.vocab.__getitem__, self.algorithm.scores)).decode(errors="ignore")
        return set(map(str.encode, set(text))).difference(self.vocab.values())

    def all_tokens(self) -> dict[int, bytes]:
        """The vocabulary and the added tokens together, in the order of their ids."""
        added = {
            token.id: token.text.encode() for token in self.added_tokens if not token.user_defined
        }
        tokens = self.alphabet.shown(self.vocab) | added
        return {id: tokens[id] for id in sorted(tokens)}

    def with_pattern(self, pattern: PatternText) -> Self:
        return replace(self, pipeline=replace(self.pipeline, pattern=pattern))

    def with_added_tokens(self, tokens: tuple[AddedToken, ...]) -> Self:
        """These replace the model's own."""
        return replace(self, pipeline=replace(self.pipeline, added_tokens=tokens))
