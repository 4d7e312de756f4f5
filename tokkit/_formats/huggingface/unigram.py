"""The `model` of a tokenizer.json, where it is Unigram."""

import codecs
from dataclasses import replace

import msgspec

from tokkit._formats.common import spelt_vocab, unspell
from tokkit._formats.huggingface.pipeline import Json, unsupported
from tokkit._model import BYTE_SPELLINGS, AddedToken, Model
from tokkit._pretokenize.patterns import KNOWN
from tokkit._pretokenize.splitter import Splitter


def render(model: Model, scores: dict[int, float], ours: Json) -> Json:
    names = spelt_vocab(model)
    if list(names.values()) != list(range(len(names))):
        raise ValueError(
            "a Unigram model's ids must have no gaps: give special tokens the next ids"
        )
    # tokenizers would use an added token in this list for ordinary text too, so the last ones are
    # left out. It gives them the next ids by itself.
    size = max(model.vocab, default=-1) + 1
    for token in model.added:
        if token.id < size and token.id not in model.vocab:
            _check_out_of_reach(token, model)
    return {
        "type": "Unigram",
        "tokkit": ours | {"keep": sorted(model.keep & model.vocab.keys())},
        "unk_id": None,
        "byte_fallback": False,
        "vocab": [(name, scores.get(token, 0.0)) for name, token in names.items() if token < size],
    }


def ids_by_name(section: Json) -> dict[str, int]:
    names: dict[str, int] = {}
    for token, (name, _) in enumerate(section["vocab"]):
        if names.setdefault(name, token) != token:
            raise ValueError(f"the ids {names[name]} and {token} are both spelt {name!r}")
    return names


def parse(section: Json, pipeline: Model) -> Model:
    """`pipeline` is all that the file says outside `section`."""
    entries = msgspec.convert(section["vocab"], list[tuple[str, float]])
    plain = set()
    for token in pipeline.added:
        if token.id < len(entries) and not (len(token.text) == 1 and token.text in BYTE_SPELLINGS):
            _check_out_of_reach(token, pipeline)
            plain.add(token.id)
    # A byte without a token is an error for us, so the unknown token matters only where text spells
    # it: tokenizers then fuses neighbours into one.
    for id, (name, _) in enumerate(entries):
        if id == section.get("unk_id") and id not in plain and _fits_in_a_word(name, pipeline):
            raise unsupported(f"an unknown token ({name!r}) that is not an added token")
    vocab = {id: unspell(name) for id, (name, _) in enumerate(entries) if id not in plain}
    keep = msgspec.convert(section.get("tokkit", {}).get("keep", []), frozenset[int])
    return replace(pipeline, vocab=vocab, scores={id: entries[id][1] for id in vocab}, keep=keep)


def _check_out_of_reach(token: AddedToken, model: Model) -> None:
    """Refuse an added token that tokenizers' Viterbi could find in the text that is left."""
    try:
        spelling = unspell(token.text).lstrip(bytes(range(0x80, 0xC0)))
        text = codecs.getincrementaldecoder("utf-8")().decode(spelling)
    except ValueError:  # no text is spelt that way
        return
    forms = set(model.normalize) - {"crlf"}
    # NFC and NFD make only three ASCII characters out of others.
    can_arise = bool(forms & {"nfkc", "nfkd"} or (forms and set(text) & set("K;`")))
    if (text != token.text or (can_arise and not token.normalized)) and _fits_in_a_word(
        text, model
    ):
        raise unsupported(f"an added token ({token.text!r}) that is a Unigram token for other text")


def _fits_in_a_word(text: str, model: Model) -> bool:
    return model.pattern not in KNOWN or len(Splitter(model.pattern).words(text)) < 2
