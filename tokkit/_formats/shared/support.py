"""What a format can hold, and the errors for a file or a model that would lose its ids."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

from tokkit._model import (
    BPE,
    AddedToken,
    Model,
    PieceAlphabet,
    Template,
    TextPipeline,
    Unigram,
    WordPiece,
)
from tokkit._model.model import Accepted, Feature, unaccepted
from tokkit._model.normalizers import NormalizerSpec, name_of
from tokkit._model.pipeline import JOINING_FIELDS
from tokkit._model.template import TEMPLATE_FIELDS

Entry = TypeVar("Entry")

# What every format accepts. A format adds its algorithms, and whatever else its files can hold.
BASICS: Accepted = {
    Model: ("vocab", "algorithm", "pipeline", "template"),
    TextPipeline: ("pattern", "added_tokens"),  # for a rank file, `load` asks for these
    AddedToken: ("text", "id"),
    Template: TEMPLATE_FIELDS,  # a side file holds it where the format can't
}


class Rendered(NamedTuple):
    files: dict[str, bytes]  # by their names in a folder; the first is enough on its own
    advice: str | None = None  # the arguments that a reader will ask for, since the files lack them
    difference: str | None = None  # why the format's own tool may give other ids


def unsupported(part: str) -> ValueError:
    return ValueError(f"{part} is not supported, so tokkit could not give the same ids")


def check_accepted(model: Model, accepted: Accepted, advice: str = "") -> None:
    if not model.pipeline.normalizers:  # then "before normalizing" and "after" are the same
        tokens = (replace(token, normalized=False) for token in model.added_tokens)
        model = model.with_added_tokens(tuple(tokens))
    # The alphabet is the plainest reason, so it is given first.
    features = unaccepted(model, accepted)
    if feature := min(features, key=lambda each: each.field != "alphabet", default=None):
        raise ValueError(f"the format has no place for {_describe(feature)}{advice}")


def normalizer_entry(spec: NormalizerSpec, entries: Mapping[str, Entry]) -> Entry:
    """How a format writes a normalizer, given its table of those that it knows."""
    if (name := name_of(spec)) not in entries:
        raise ValueError(f"the format has no place for the normalizer {name}")
    return entries[name]


def _describe(feature: Feature) -> str:
    match feature:
        case BPE() | Unigram() | WordPiece() as algorithm, None:
            return f"a {type(algorithm).__name__} model"
        case BPE(), "ignore_merges":
            return "ignore_merges"
        case TextPipeline(normalizers=specs), "normalizers":
            return f"the normalizer {name_of(specs[0])}"
        case TextPipeline(), "spacing":
            return "a dummy prefix, or another change to spaces"
        case (Model(), "alphabet" | "joining") | (BPE(), "scores") | (Unigram(), "float32"):
            return "a tokenizer that is not byte-level"
        case part, _ if hasattr(part, "name"):
            return f"the normalizer {part.name}" + " with these options" * bool(feature.field)
        case PieceAlphabet(), "prefix" | "suffix":
            return f"the {feature.field} {getattr(feature.part, str(feature.field))!r} on tokens"
        case part, _ if type(part) in JOINING_FIELDS:
            return "this tokenizer's decoder"
        case WordPiece(max_characters), "max_characters":
            return f"a limit of {max_characters:,} characters to a word"
        case TextPipeline(), "splits":
            return "a split that removes text, or that comes before the dummy prefix"
        case AddedToken(text, reachable=False), _:
            return f"the token {text!r}, which no text is encoded as"
        case AddedToken(text), "single_word":
            return f"the token {text!r}, which is matched only as a whole word"
        case AddedToken(text), "special":
            return f"the added token {text!r}, which is not special"
        case AddedToken(text), "lstrip" | "rstrip":
            return f"the whitespace that {text!r} swallows"
        case AddedToken(text), "normalized":
            return f"the token {text!r}, which is matched after normalizing"
    return str(feature)


def unicode_difference(pipeline: TextPipeline) -> str | None:
    """For a move between tokenizers's tables of Unicode and recent ones."""
    if {"nfkc", "nfkd"}.isdisjoint(pipeline.normalizer_names):
        return None
    return "TokenGeeX and tokenizers normalize recent characters, such as ㋿, in different ways"
