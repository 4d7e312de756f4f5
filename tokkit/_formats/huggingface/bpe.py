"""The `model` section of a tokenizer.json, when its type is BPE."""

from itertools import chain

import msgspec

from tokkit._formats.common import ids_by_name, named_merges, parse_merges, parse_vocab, unsupported
from tokkit._formats.huggingface.sections import Json
from tokkit._model import BPE, BYTES, Model, TextPipeline


def render(model: Model, algorithm: BPE, ours: Json) -> Json:
    return {
        "type": "BPE",
        "tokkit": ours,
        "ignore_merges": algorithm.ignore_merges,
        "vocab": ids_by_name(model),
        "merges": named_merges(model),
    }


def parse_ids(section: Json) -> dict[str, int]:
    for option in ("dropout", "continuing_subword_prefix"):
        if section.get(option):
            raise unsupported(f"BPE's {option}")
    return msgspec.convert(section["vocab"], dict[str, int])


def parse(section: Json, ids: dict[str, int], pipeline: TextPipeline) -> Model:
    merges = parse_merges(section["merges"], ids)
    # The file lists an added token by its plain text, which is not the name of any bytes. It is
    # an ordinary token as well only if words need it: as a byte, or in a merge.
    only_added = {t.id for t in pipeline.added_tokens if t.text not in BYTES.symbol_names}
    if only_added:
        only_added.difference_update(chain.from_iterable(merges))
    vocab = parse_vocab(ids, only_added)
    return Model(vocab, BPE(merges, bool(section.get("ignore_merges"))), pipeline)
