"""The `model` section of a tokenizer.json, when its type is Unigram."""

import msgspec

from tokkit._formats.common import ids_by_name, unsupported
from tokkit._formats.huggingface.sections import Json, text_left_for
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
    text = text_left_for(token, pipeline)
    if text is not None and _may_be_in_a_word(text, pipeline):
        raise unsupported(f"an added token ({token.text!r}) that is a Unigram token for other text")


def _may_be_in_a_word(text: str, pipeline: TextPipeline) -> bool:
    pattern = pattern_for(pipeline.pattern)
    return pattern.is_custom or len(pattern.words(text)) < 2
