"""The `model` section of a tokenizer.json, when its type is BPE."""

from dataclasses import replace
from itertools import chain

import msgspec

from tokkit._formats.common import ids_by_name, named_merges, parse_merges, parse_vocab, unsupported
from tokkit._formats.huggingface.sections import Json, text_left_for
from tokkit._model import BPE, BYTES, AddedToken, Model, TextPipeline
from tokkit._pretokenize.patterns import pattern_for


def render(model: Model, algorithm: BPE, ours: Json) -> Json:
    ids = ids_by_name(model)
    if algorithm.ignore_merges and (found := _whole_words(model)):
        # tokenizers gives the next ids to the added tokens that the vocabulary doesn't list.
        unreachable = (token.id for token in model.added_tokens if not token.reachable)
        size = max([*model.vocab, *unreachable], default=-1) + 1
        if found[0].id < size or len(ids) < model.vocab_size:
            raise _spelt_by_a_word(found[0])
        ids = {name: id for name, id in ids.items() if id < size}
    return {
        "type": "BPE",
        "tokkit": ours,
        "ignore_merges": algorithm.ignore_merges,
        "vocab": ids,
        "merges": named_merges(model),
    }


def parse_ids(section: Json) -> dict[str, int]:
    for option in ("dropout", "continuing_subword_prefix"):
        if section.get(option):
            raise unsupported(f"BPE's {option}")
    return msgspec.convert(section["vocab"], dict[str, int])


def parse(section: Json, ids: dict[str, int], pipeline: TextPipeline) -> Model:
    merges = parse_merges(section["merges"], ids)
    # A name that no bytes have, such as Cohere's `‼`, is never the result of encoding a word.
    listed = {token.text for token in pipeline.added_tokens}
    if foreign := {ids[name]: name for name in BYTES.foreign_names(ids.keys() - listed)}:
        merges = [merge for merge in merges if foreign.keys().isdisjoint(merge)]
        idle = (AddedToken(foreign[id], id, False, reachable=False) for id in sorted(foreign))
        pipeline = replace(pipeline, added_tokens=(*pipeline.added_tokens, *idle))
    # The file lists an added token by its plain text, which is not the name of any bytes. It is
    # an ordinary token as well only if words need it: as a byte, or in a merge.
    only_added = {t.id for t in pipeline.added_tokens if t.text not in BYTES.names_in_text}
    if only_added:
        only_added.difference_update(chain.from_iterable(merges))
    vocab = parse_vocab(ids, only_added)
    model = Model(vocab, BPE(merges, bool(section.get("ignore_merges"))), pipeline)
    if section.get("ignore_merges") and "tokkit" not in section:
        for token in _whole_words(model):
            if token.text in ids:
                raise _spelt_by_a_word(token)
    return model


def _whole_words(model: Model) -> list[AddedToken]:
    """The added tokens that `ignore_merges` would make of a word, if the vocabulary listed them."""
    pattern = pattern_for(model.pipeline.pattern)
    return [
        token
        for token in sorted(model.added_tokens, key=lambda token: token.id)
        if token.id not in model.vocab
        and (text := text_left_for(token, model.pipeline)) is not None
        and len(pattern.words(text)) < 2
    ]


def _spelt_by_a_word(token: AddedToken) -> ValueError:
    return unsupported(f"ignore_merges with an added token ({token.text!r}) that a word can spell")
