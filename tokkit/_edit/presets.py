"""The models that `train_like` knows by name. Each has only the tokens that it must have."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tokkit._formats.shared.vocabularies import BYTE_NAMES, vocab_of
from tokkit._formats.transformers.classes import CLASSES
from tokkit._formats.transformers.rebuilding import bert_model
from tokkit._formats.wordpiece import SPECIAL_TOKENS
from tokkit._model import (
    BPE,
    AddedToken,
    Model,
    PieceAlphabet,
    Spacing,
    Template,
    TextPipeline,
    Unigram,
)
from tokkit._model.normalizers import Bert, Prepend, Replace
from tokkit._model.pipeline import SPACE_MARK, JoinPieces
from tokkit._model.template import around, processor_as_json
from tokkit._runtime.atomic_files import StrPath
from tokkit._tokenizer import Tokenizer, as_tokenizer

PRESET_SIZE = 32_000


def model_and_size(model: Tokenizer | StrPath) -> tuple[Tokenizer, int]:
    """The tokenizer that a `model` argument stands for, and the default for `vocab_size`."""
    if isinstance(model, str) and model in PRESETS:
        return Tokenizer._of(PRESETS[model]()), PRESET_SIZE
    meant = [name for name in PRESETS if name.partition("-")[0] == str(model).lower()]
    if meant and not os.path.exists(str(model)):
        raise ValueError(f"no model is named {model!r}: did you mean {' or '.join(meant)}?")
    tokenizer = as_tokenizer(model)
    return tokenizer, tokenizer.vocab_size


def _like_llama_2(algorithm: BPE | Unigram) -> Model:
    specials = ["<unk>", "<s>", "</s>"]
    names = dict(enumerate([*specials, *BYTE_NAMES]))
    byte_ids = tuple(range(len(specials), len(names)))
    alphabet = PieceAlphabet(SPACE_MARK, unknown=0, fuse_unknown=True, byte_ids=byte_ids)
    normalizers = Prepend(SPACE_MARK), Replace(" ", SPACE_MARK)
    pipeline = TextPipeline(None, _numbered(specials), normalizers, Spacing(mark=SPACE_MARK))
    settings = dict(zip(("unk_token", "bos_token", "eos_token"), specials, strict=True))
    flags = {"add_bos_token": True, "add_eos_token": False}
    template = Template(processor_as_json(around([1], []), names), settings | flags)
    joining = JoinPieces(SPACE_MARK, byte_fallback=True, start="space")
    return Model(vocab_of(names, alphabet), algorithm, pipeline, alphabet, template, joining)


def _like_bert(lowercase: bool) -> Model:
    specials = list(SPECIAL_TOKENS)
    model = bert_model(specials, "[UNK]", Bert(strip_accents=lowercase, lowercase=lowercase))
    processor = {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]}
    template = Template(processor, CLASSES["Bert"].defaults | {"do_lower_case": lowercase})
    return replace(model, template=template).with_added_tokens(_numbered(specials))


def _numbered(specials: list[str]) -> tuple[AddedToken, ...]:
    return tuple(AddedToken(text, id) for id, text in enumerate(specials))


PRESETS: dict[str, Callable[[], Model]] = {
    "sentencepiece-bpe": partial(_like_llama_2, BPE([])),
    "sentencepiece-unigram": partial(_like_llama_2, Unigram({})),
    "wordpiece": partial(_like_bert, lowercase=True),
    "wordpiece-cased": partial(_like_bert, lowercase=False),
}
