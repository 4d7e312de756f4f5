"""Checks the arguments that several edits take."""

from tokkit._model import BPE, BYTES, Model, Unigram
from tokkit._model.building import MAX_VOCAB_SIZE
from tokkit._runtime.resources import Resources
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._merging import merging_cost


def bpe_model(tok: Tokenizer, job: str) -> Model:
    """The model of a user's argument, which must be a BPE tokenizer. `job` is for the error."""
    if not isinstance(tok, Tokenizer):
        raise TypeError(f"{job} takes a Tokenizer, not {type(tok).__name__}: see Tokenizer.load")
    algorithm = tok._model.algorithm
    if isinstance(algorithm, Unigram) and tok._model.alphabet == BYTES:
        raise ValueError(f"{job} is for BPE tokenizers; for Unigram, see tokkit.unigram")
    if not isinstance(algorithm, BPE):
        raise ValueError(
            f"{job} is for BPE tokenizers, and this one is {type(algorithm).__name__}: to add or "
            "remove tokens, use tokkit.adapt (tokkit adapt). To train a new vocabulary for it, "
            "use tokkit.train_like (tokkit train --like)"
        )
    return tok._model


def check_room(model: Model, new_tokens: int, resources: Resources) -> None:
    """Refuse more new tokens than the ids or the memory allow, before the corpus is read."""
    if (size := model.vocab_size + new_tokens) > MAX_VOCAB_SIZE:
        raise ValueError(f"a vocabulary can have at most {MAX_VOCAB_SIZE:,} tokens, not {size:,}")
    resources.budget.check_vocabulary(merging_cost(new_tokens))
