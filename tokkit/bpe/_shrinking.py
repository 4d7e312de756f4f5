"""Takes the last merges off a tokenizer."""

from dataclasses import replace

from tokkit._pretokenize.patterns import SUPERWORD
from tokkit._runtime.errors import check_integer, warn
from tokkit._tokenizer import Tokenizer
from tokkit.bpe._extending import bpe_model


def shrink(tok: Tokenizer, vocab_size: int) -> Tokenizer:
    """The tokenizer that training would have given, had it stopped at `vocab_size`.

    Ordinary tokens keep their ids. Special tokens that came after the merges move down.
    """
    model = bpe_model(tok, "shrink")
    staying = {token.id for token in model.added}
    staying |= {token for token, spelling in model.vocab.items() if len(spelling) == 1}
    if not len(staying) <= check_integer("vocab_size", vocab_size, 0) <= tok.vocab_size:
        raise ValueError(
            f"vocab_size must be between {len(staying):,} (the bytes and the special tokens) and "
            f"{tok.vocab_size:,} (the present size), not {vocab_size:,}"
        )
    # Each token that must stay, but lies beyond the new size, takes the place of the last other.
    places = [token for token in range(vocab_size) if token not in staying]
    movers = sorted(token for token in staying if token >= vocab_size)
    moved = dict(zip(movers, places[len(places) - len(movers) :], strict=True))
    kept = staying.union(places[: len(places) - len(movers)])

    count = sum(joined in kept for _, _, joined in model.merges)
    if any(joined not in kept for _, _, joined in model.merges[:count]):
        raise ValueError("this tokenizer's ids are not in the order of its merges: it can't shrink")
    if moved and model.post_processor and model.post_processor.get("type") != "ByteLevel":
        warn("the special tokens have new ids, so the file's post_processor is left out")
        model = replace(model, post_processor=None)
    vocab = {moved.get(token, token): text for token, text in model.vocab.items() if token in kept}
    merges = [
        (moved.get(left, left), moved.get(right, right), joined)
        for left, right, joined in model.merges[:count]
        if left in kept and right in kept
    ]
    if model.pattern == SUPERWORD.text and not any(len(t.split()) > 1 for t in vocab.values()):
        warn("no superword is left, but the pattern stays the loose one: plain training differs")
    added = tuple(replace(token, id=moved.get(token.id, token.id)) for token in model.added)
    return Tokenizer._of(replace(model, vocab=vocab, merges=merges, added=added))
