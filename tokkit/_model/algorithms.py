"""The algorithms that turn one word into tokens, each with the data that it learned."""

from dataclasses import dataclass, field

Merge = tuple[int, int, int]  # the ids of the left token, the right token, and the two joined


@dataclass(frozen=True)
class BPE:
    """Start from the word's symbols, and keep joining the pair that comes first in `merges`."""

    merges: list[Merge]
    ignore_merges: bool = False  # if set, a word that is itself a token becomes that token
    # sentencepiece's score for each id. Of two merges whose tokens score alike, the leftmost wins.
    scores: dict[int, float] | None = None
    # Whether a rank file gave these merges. That changes no id, and only `extend` asks for it.
    from_ranks: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Unigram:
    """Choose the tokens whose scores have the greatest sum."""

    scores: dict[int, float]  # the log probability of each id that words may use
    required: frozenset[int] = frozenset()  # the ids that pruning must not remove
    float32: bool = False  # add the scores as sentencepiece does, and not as doubles


@dataclass(frozen=True)
class WordPiece:
    """Keep taking the longest token that fits. If none does, the whole word is unknown."""

    max_characters: int = 100  # a longer word is unknown too


Algorithm = BPE | Unigram | WordPiece
