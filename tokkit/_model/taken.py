"""The tokens that training must not learn, because a file could not tell them from others."""

from contextlib import suppress

from tokkit._model.model import Model


def taken_tokens(model: Model) -> set[bytes]:
    """The model's own tokens, and those that have the text or the name of an added token."""
    # A token for such a character would have no merges, and so put its pieces out of reach.
    taken = set(model.vocab.values()) | model.characters_only_in_pieces()
    for added in model.added_tokens:
        taken.add(added.text.encode())
        with suppress(ValueError):  # No bytes have that name.
            taken.add(model.alphabet.token_named(added.text))
    return taken
