"""`Model`: a vocabulary, and the five parts that say how it is used.

Code that stores or fingerprints a model lists the parts and fields that it handles, and refuses
what `unaccepted` finds beyond those. So a new part or field can't be dropped unnoticed: a model
that uses it is refused until the list names it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields, is_dataclass, replace
from typing import Any, NamedTuple, Self

from tokkit._model.algorithms import BPE, Algorithm, Merge
from tokkit._model.alphabet import BYTES, Alphabet
from tokkit._model.pipeline import JOIN_BYTES, AddedToken, Joining, PatternText, TextPipeline
from tokkit._model.template import Template

Accepted = Mapping[type, Collection[str]]  # for each kind of part, the names of its fields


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


class Feature(NamedTuple):
    part: Any
    field: str | None  # None stands for the whole part

    def __str__(self) -> str:
        kind = type(self.part).__name__
        return f"{kind}.{self.field}" if self.field else kind


def unaccepted(part: Any, accepted: Accepted) -> Iterator[Feature]:
    """What `part`, and the parts inside it, use beyond `accepted`.

    A field that has its default value is not in use, so it need not be listed. Nor need one
    that comparisons ignore, since it is only a note on where the part came from.
    """
    if type(part) not in accepted:
        yield Feature(part, None)
        return
    for each in fields(part):
        value = getattr(part, each.name)
        if value == _default(each) or not each.compare:
            continue
        if each.name not in accepted[type(part)]:
            yield Feature(part, each.name)
            continue
        for inner in filter(is_dataclass, value if isinstance(value, tuple) else [value]):
            yield from unaccepted(inner, accepted)


def _default(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()
