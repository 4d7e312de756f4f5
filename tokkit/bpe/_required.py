"""Makes each of the user's `required` strings one token, with merges after the learned ones.

Coming last, those merges change nothing that was learned. A new token can't be a duplicate: if two
neighbours spelt an existing token, the merges that make that token would have joined them.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from itertools import pairwise

from tokkit._model import BPE, Merge, Model
from tokkit.bpe._merging import with_merges

Ranks = Mapping[tuple[int, int], tuple[float, int]]  # from a pair to its rank and its token


def with_required(model: Model, required: Set[bytes], room: int, first_id: int) -> Model:
    """Keep as many learned merges as leave room for the others. `room` is for both kinds."""
    symbols = {token: id for id, token in model.vocab.items() if len(token) == 1}
    # A shorter string goes first, since a longer one may be built from it.
    words = [[symbols[bytes([byte])] for byte in token] for token in sorted(required, key=_short)]
    learned = model.merges
    while len(learned) + len(extra := _joining(words, learned, first_id)) > room:
        if not learned:
            raise ValueError(
                f"the required tokens take {len(extra):,} merges, and vocab_size has room for "
                f"{room:,}: raise it, or require fewer tokens"
            )
        learned = learned[: max(room - len(extra), 0)]
    vocab = {id: token for token, id in symbols.items()}
    return with_merges(replace(model, vocab=vocab, algorithm=BPE([])), learned + extra)


def _short(token: bytes) -> tuple[int, bytes]:
    return len(token), token


def _joining(words: list[list[int]], learned: list[Merge], first_id: int) -> list[Merge]:
    """The merges that join what the learned ones leave of each word, from its left."""
    ranks, extra = ranks_of(BPE(learned)), list[Merge]()
    for word in words:
        while len(word := apply_merges(word, ranks)[0]) > 1:
            rank = len(learned) + len(extra)
            extra.append((word[0], word[1], first_id + rank))
            ranks[word[0], word[1]] = rank, first_id + rank
    return extra


def ranks_of(algorithm: BPE) -> dict[tuple[int, int], tuple[float, int]]:
    scores = algorithm.scores
    return {
        (left, right): (rank if scores is None else -scores[joined], joined)
        for rank, (left, right, joined) in enumerate(algorithm.merges)
    }


def apply_merges(symbols: Sequence[int], ranks: Ranks) -> tuple[list[int], Merge | None]:
    """The tokens that the symbols become, and the last merge on the way."""
    tokens, last = list(symbols), None
    while found := [
        (ranks[pair][0], at) for at, pair in enumerate(pairwise(tokens)) if pair in ranks
    ]:
        _, at = min(found)
        left, right = tokens[at : at + 2]
        last = left, right, ranks[left, right][1]
        tokens[at : at + 2] = [last[2]]
    return tokens, last
