"""Turns the argument `special=` into an `Encoding`, and keeps those that are in use."""

from collections.abc import Callable, Set
from functools import cache, lru_cache, partial

from tokkit._encoding.encoding import SPECIAL_MODES, Encoders, Encoding
from tokkit._encoding.segmenters import special_ids_in_words
from tokkit._model import Model

Special = str | Set[str]  # one of the `SPECIAL_MODES`, or the special tokens that match

_SETS_KEPT = 32  # A server may be sent another set with each request.


def check_special(special: object) -> str | frozenset[str]:
    """The argument in a form that can't change. Only a model can tell if a set's strings exist."""
    if isinstance(special, str) and special in SPECIAL_MODES:
        return special
    if isinstance(special, set | frozenset | Set):
        return frozenset(special)
    raise ValueError(
        f"special must be one of {', '.join(map(repr, SPECIAL_MODES))}, "
        f"or a set of special tokens, not {special!r}"
    )


class Encodings:
    """A model's encodings, which share their kernels. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._encoders = cache(partial(Encoders, model))
        # Unless all special tokens match, a word that spells one must not get its id either.
        self._guarded = partial(self._encoders, special_ids_in_words(model))
        self._of_mode: dict[str, Encoding] = {}
        self._of_set = lru_cache(_SETS_KEPT)(partial(_matching_only, model, self._guarded))

    def get(self, special: Special) -> Encoding:
        if type(special) is str and special in self._of_mode:
            return self._of_mode[special]
        checked = check_special(special)
        if isinstance(checked, frozenset):
            return self._of_set(checked)
        encoders = self._encoders(frozenset()) if checked == "match" else self._guarded()
        return self._of_mode.setdefault(checked, Encoding(self._model, encoders, checked))


def _matching_only(
    model: Model, encoders: Callable[[], Encoders], texts: frozenset[str]
) -> Encoding:
    """The encoding of a model that lacks the other special tokens, so that they stay text."""
    if unknown := texts - {token.text for token in model.added_tokens if token.special}:
        raise ValueError(
            f"special= holds {min(map(repr, unknown))}, which is not a special token of this "
            "tokenizer: choose among its special_tokens"
        )
    kept = tuple(token for token in model.added_tokens if not token.special or token.text in texts)
    return Encoding(model.with_added_tokens(kept), encoders(), "match")
