"""Makes tiktoken's own `Encoding` from a model."""

from itertools import pairwise
from typing import TYPE_CHECKING

from tokkit._formats.accepted import check_accepted
from tokkit._formats.tiktoken import ACCEPTED, check_ranks_suffice, difference, pat_str
from tokkit._model import Model
from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.patterns import pattern_for
from tokkit._runtime.errors import import_extra

if TYPE_CHECKING:
    from tiktoken import Encoding


def to_tiktoken(model: Model) -> "Encoding":
    specials = {token.text: token.id for token in model.added_tokens}
    try:
        check_accepted(model, ACCEPTED)
        if reason := difference(model):
            raise ValueError(reason)
        check_ranks_suffice(model)
        _check_none_starts_another(specials)
        pattern = _skipping_nothing(model.pipeline.pattern)
    except ValueError as error:
        reason = str(error).removesuffix(': use format="huggingface"')
        raise ValueError(
            f"tiktoken can't give this tokenizer's ids: {reason}. To use it in another library, "
            "save it as a tokenizer.json"
        ) from None
    encoding: Encoding = import_extra("tiktoken", "tiktoken", "Calls of to_tiktoken").Encoding(
        "tokkit",
        pat_str=pattern,
        mergeable_ranks={token: id for id, token in model.vocab.items()},
        special_tokens=specials,
    )
    return encoding


def _check_none_starts_another(specials: dict[str, int]) -> None:
    """Where two special tokens match at one place, tiktoken doesn't always take the longer."""
    for shorter, longer in pairwise(sorted(specials)):
        if longer.startswith(shorter):
            raise ValueError(f"it may take the special token {shorter!r} out of {longer!r}")


def _skipping_nothing(pattern: PatternText) -> str:
    """tiktoken drops the text between two matches, so that text gets an alternative of its own."""
    spelling = pat_str(pattern)
    if pattern is None or not pattern_for(pattern).is_custom:
        return spelling
    return rf"(?:{spelling})|(?:(?!{spelling})[\s\S])+"
