"""The merges that tiktoken and sentencepiece infer, which an edited BPE model must have too.

Their files list no merges: both tools join any two neighbours that spell a token. So a new token
brings a merge for each way in which it is a whole or a half, and without those merges no such file
could hold the model.

Llama 3, for example, has tokens that no merge makes, so that only a whole word becomes one. A new
token can be the missing half of such a token, and tiktoken then joins the halves.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from tokkit._formats.tiktoken import check_ranks_suffice, implied_by_ranks
from tokkit._model import BPE, BYTES, Model


def has_whole_word_ranks(model: Model) -> bool:
    """Whether a rank file can hold the model, and it may have tokens that no merge makes."""
    if not (isinstance(model.algorithm, BPE) and model.algorithm.ignore_merges):
        return False
    if model.alphabet != BYTES or any(a[2] > b[2] for a, b in pairwise(model.merges)):
        return False
    try:
        check_ranks_suffice(model)
    except ValueError:
        return False
    return True


def with_tiktoken_merges(old: Model, vocab: dict[int, bytes]) -> Model:
    """The old model with those new tokens of `vocab` that tiktoken makes by a merge."""
    assert isinstance(old.algorithm, BPE)
    first_id = old.vocab_size
    merges = implied_by_ranks(dict(sorted(vocab.items()))).merges
    # A token that no merge makes is in no merge either, so dropping it changes only the numbers.
    made = [joined for _, _, joined in merges if joined >= first_id]
    new_id = {id: number for number, id in enumerate(made, first_id)}.get
    known = set(old.merges)
    added = [
        (new_id(left, left), new_id(right, right), new_id(joined, joined))
        for left, right, joined in merges
        if (left, right, joined) not in known
    ]
    in_order = sorted(old.merges + added, key=lambda merge: merge[2])
    tokens = old.vocab | dict(enumerate((vocab[id] for id in made), first_id))
    return replace(old, vocab=tokens, algorithm=replace(old.algorithm, merges=in_order))


def with_sentencepiece_merges(model: Model, first_id: int) -> Model:
    """Give the tokens from `first_id` on falling scores below the old ones, and all their merges.

    Only a BPE model from sentencepiece has scores. Any other model is returned as it is.
    """
    algorithm = model.algorithm
    if not isinstance(algorithm, BPE) or algorithm.scores is None:
        return model
    scores = algorithm.scores.copy()
    score, lowest = np.float32(min(scores.values(), default=0.0)), np.finfo(np.float32).min
    for id in range(first_id, model.vocab_size):
        if not score > lowest:
            raise ValueError(
                "the tokenizer has a piece with the lowest score that a .model file can hold, so "
                "no new piece can come after it: raise that score"
            )
        # A file holds float32, in which the number below -1e9 is 64 less.
        score = min(score - np.float32(1), np.nextafter(score, lowest))
        scores[id] = float(score)

    ids = {model.vocab[id]: id for id in scores if id in model.vocab}
    known = set(algorithm.merges)
    implied = [
        merge
        for token, id in ids.items()
        for at in range(1, len(token))
        if token[:at] in ids and token[at:] in ids
        if max(merge := (ids[token[:at]], ids[token[at:]], id)) >= first_id and merge not in known
    ]
    merges = sorted(algorithm.merges + implied, key=lambda merge: -scores[merge[2]])
    return replace(model, algorithm=replace(algorithm, merges=merges, scores=scores))
