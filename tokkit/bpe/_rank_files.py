"""What `extend` must know about a tokenizer that tiktoken can run.

Llama 3 has tokens that no merge makes, so that only a whole word becomes one. A new token can be
the missing half of such a token. tiktoken then joins the halves, since it joins any neighbours that
spell a token. The extended tokenizer must get that merge too, or no rank file could hold it.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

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


def extend_as_ranks(model: Model, size: int, add_tokens: Callable[[Model, int], Model]) -> Model:
    """Grow the model to `size` ids. `add_tokens` learns up to a given number of merges.

    The merges that tiktoken adds can leave a few new tokens without a use. Those are dropped, and
    others are learned in their place. The first new token always stays, so each round gains some.
    """
    while model.vocab_size < size:
        extended = add_tokens(model, size - model.vocab_size)
        if extended.vocab_size == model.vocab_size:
            break
        model = with_tiktokens_merges(model, extended.vocab)
    return model


def with_tiktokens_merges(old: Model, vocab: dict[int, bytes]) -> Model:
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
