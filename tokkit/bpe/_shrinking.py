"""Takes the last merges off a tokenizer."""

from dataclasses import replace

from tokkit._encoding.renumbering import with_template
from tokkit._model import BPE
from tokkit._runtime.errors import check_integer
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._extending import bpe_model


def shrink(tok: Tokenizer, vocab_size: int) -> Tokenizer:
    """Make a BPE tokenizer smaller, by removing its last merges.

    The result is the tokenizer that training would have given, had it stopped at `vocab_size`.
    Ordinary tokens keep their ids. Special tokens that came after the merges get lower ids, so that
    they are still last. A tokenizer with superwords keeps its pattern, however small it becomes.

    Args:
        tok: the BPE tokenizer to start from. It is not changed.
        vocab_size: the number of tokens to keep, including the bytes and the special tokens.

    Returns:
        A new `Tokenizer`.

    Raises:
        ValueError: `vocab_size` is more than the present size, or too small for the bytes and the
            special tokens; or `tok` is not a byte-level BPE tokenizer whose ids are in the order
            of its merges.

    Example:
        >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 260)
        >>> tokkit.bpe.shrink(tok, 258).merges
        [(b'o', b'w'), (b'l', b'ow')]
    """
    model = bpe_model(tok, "shrink")
    assert isinstance(model.algorithm, BPE)
    if not model.alphabet.is_byte_level:
        raise ValueError(
            "shrink is for plain byte-level BPE, and not for SentencePiece's or another BPE of "
            "pieces: to train a smaller one, use tokkit.train_like (tokkit train --like)"
        )
    staying = {token.id for token in model.added_tokens}
    staying |= {id for id, token in model.vocab.items() if model.alphabet.is_symbol(token)}
    if not len(staying) <= check_integer("vocab_size", vocab_size, 0) <= tok.vocab_size:
        raise ValueError(
            f"vocab_size must be between {len(staying):,} (the bytes and the special tokens) and "
            f"{tok.vocab_size:,} (the present size), not {vocab_size:,}"
        )
    new_ids = _new_ids(staying, vocab_size)

    count = sum(joined in new_ids for _, _, joined in model.merges)
    if any(joined not in new_ids for _, _, joined in model.merges[:count]):
        raise ValueError("this tokenizer's ids are not in the order of its merges: it can't shrink")
    merges = [
        (new_ids[left], new_ids[right], joined)
        for left, right, joined in model.merges[:count]
        if left in new_ids and right in new_ids
    ]
    algorithm = replace(model.algorithm, merges=merges)
    vocab = {new_ids[id]: token for id, token in model.vocab.items() if id in new_ids}
    added = tuple(replace(token, id=new_ids[token.id]) for token in model.added_tokens)

    smaller = replace(model, vocab=vocab, algorithm=algorithm).with_added_tokens(added)
    return Tokenizer._of(with_template(smaller, model.template))


def _new_ids(staying: set[int], vocab_size: int) -> dict[int, int]:
    """The new id for each old id that is kept.

    An id below `vocab_size` stays as it is. But an id in `staying` that is too large must move,
    and it takes the place of one of the last other tokens.
    """
    moving = sorted(id for id in staying if id >= vocab_size)
    others = [id for id in range(vocab_size) if id not in staying]
    kept = len(others) - len(moving)
    unchanged = {id: id for id in (*staying, *others[:kept])}
    return unchanged | dict(zip(moving, others[kept:], strict=True))
