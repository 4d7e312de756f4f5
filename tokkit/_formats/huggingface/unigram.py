"""The `model` section of a tokenizer.json, when its type is Unigram."""

import codecs

import msgspec

from tokkit._formats.common import ids_by_name, unsupported
from tokkit._formats.huggingface.sections import Json
from tokkit._model import BYTES, AddedToken, Model, TextPipeline, Unigram
from tokkit._pretokenize.patterns import pattern_for


def render(model: Model, algorithm: Unigram, ours: Json) -> Json:
    ids = ids_by_name(model)
    if list(ids.values()) != list(range(len(ids))):
        raise ValueError(
            "a Unigram model's ids must have no gaps: give special tokens the next ids"
        )
    # tokenizers would use an added token in this list for ordinary text too. So those at the end
    # are left out, and it gives them the next ids by itself. The others have to stay.
    size = max(model.vocab, default=-1) + 1
    for token in model.added_tokens:
        if token.id < size and token.id not in model.vocab:
            _check_out_of_reach(token, model.pipeline)
    return {
        "type": "Unigram",
        "tokkit": ours | {"keep": sorted(algorithm.required & model.vocab.keys())},
        "unk_id": None,
        "byte_fallback": False,
        "vocab": [(name, algorithm.scores.get(id, 0.0)) for name, id in ids.items() if id < size],
    }


def parse_ids(section: Json) -> dict[str, int]:
    ids: dict[str, int] = {}
    for id, (name, _) in enumerate(section["vocab"]):
        if ids.setdefault(name, id) != id:
            raise ValueError(f"the ids {ids[name]} and {id} are both spelt {name!r}")
    return ids


def parse(section: Json, ids: dict[str, int], pipeline: TextPipeline) -> Model:
    scores = [score for _, score in msgspec.convert(section["vocab"], list[tuple[str, float]])]
    only_added = set()
    for token in pipeline.added_tokens:
        if token.id < len(ids) and token.text not in BYTES.symbol_names:
            _check_out_of_reach(token, pipeline)
            only_added.add(token.id)
    names = {id: name for name, id in ids.items() if id not in only_added}
    # For tokkit a byte without a token is an error, so it never needs the unknown token. But if a
    # text spells that token twice in a row, tokenizers fuses the two into one, and tokkit doesn't.
    unknown = next((name for id, name in names.items() if id == section.get("unk_id")), None)
    if unknown is not None and _may_be_in_a_word(unknown, pipeline):
        raise unsupported(f"an unknown token ({unknown!r}) that is not an added token")
    vocab = {id: BYTES.token_named(name) for id, name in names.items()}
    required = msgspec.convert(section.get("tokkit", {}).get("keep", []), frozenset[int])
    return Model(vocab, Unigram({id: scores[id] for id in vocab}, required), pipeline)


def _check_out_of_reach(token: AddedToken, pipeline: TextPipeline) -> None:
    """Refuse an added token that tokenizers could also find in the words, as an ordinary token.

    The token's own text has been cut out by then. But its text may be the name of other bytes, or
    normalizing may make its text out of other text.
    """
    try:
        named = BYTES.token_named(token.text).lstrip(bytes(range(0x80, 0xC0)))
        text = codecs.getincrementaldecoder("utf-8")().decode(named)
    except ValueError:  # no text has that name
        return
    can_be_left = text != token.text or (
        not token.normalized and any(_can_make(name, text) for name in pipeline.normalizer_names)
    )
    if can_be_left and _may_be_in_a_word(text, pipeline):
        raise unsupported(f"an added token ({token.text!r}) that is a Unigram token for other text")


def _can_make(normalizer: str, text: str) -> bool:
    """Whether a normalizer could make this printable ASCII text out of other text."""
    if normalizer in ("nfc", "nfd"):
        return not set(text).isdisjoint("K;`")  # they make no other ASCII character
    return normalizer != "crlf"


def _may_be_in_a_word(text: str, pipeline: TextPipeline) -> bool:
    pattern = pattern_for(pipeline.pattern)
    return pattern.is_custom or len(pattern.words(text)) < 2
