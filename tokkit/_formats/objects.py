"""Reads a model from another library's tokenizer object, rather than from a file."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokkit._formats import tiktoken
from tokkit._formats.file_names import CONFIG
from tokkit._formats.shared.files import read_object
from tokkit._model import Model, TextPipeline
from tokkit._model.building import validated, with_special_tokens
from tokkit._pretokenize.patterns.named import pattern_for
from tokkit._pretokenize.regex_syntax import without_intersections
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime.allocation import collector_paused

# "gpt2" is left to the Hub, which needs no other package.
TIKTOKEN_NAMES = (
    "r50k_base",
    "p50k_base",
    "p50k_edit",
    "cl100k_base",
    "o200k_base",
    "o200k_harmony",
)
_ASSIGNABLE = ["split_special_tokens", "clean_up_tokenization_spaces", "model_input_names"]
_ASSIGNABLE += ["padding_side", "truncation_side"]


def is_instance(value: object, library: str, name: str) -> bool:
    """This imports nothing, since a library that has made an object is loaded already."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, getattr(module, name))


def save_transformers(tokenizer: Any, folder: Path) -> None:
    """On its own, transformers leaves out some settings that were assigned after loading."""
    import json  # on first use, since loading a file doesn't need it

    tokenizer.save_pretrained(folder)
    assigned = {
        key: value
        for key in _ASSIGNABLE
        if (value := getattr(tokenizer, key)) != getattr(type(tokenizer), key, False)
    }
    config = folder / CONFIG
    config.write_text(json.dumps(read_object(config) | assigned))


def model_of_backend(backend: Any) -> Model:
    """The model of a `tokenizers.Tokenizer`."""
    import msgspec

    from tokkit._formats import huggingface

    with collector_paused():
        model = validated(huggingface.parse(msgspec.json.decode(backend.to_str())))
    Splitter(model.pipeline)  # It refuses a normalizer or a token that it can't follow.
    return model


def model_of_encoding(encoding: Any, has_pattern: bool = False) -> Model:
    """The model of a `tiktoken.Encoding`. With `has_pattern`, the caller will set its own."""
    pattern = pattern_for(without_intersections(encoding._pat_str))
    if pattern.is_custom and not has_pattern:
        raise ValueError(
            "its pattern is not a well-known one. tiktoken may read it differently, and drops the "
            "text that it skips: if neither matters, give it to Tokenizer.load as pattern="
        )
    ranks = encoding._mergeable_ranks
    vocab = dict(sorted(zip(ranks.values(), ranks, strict=True)))
    algorithm = replace(tiktoken.implied_by_ranks(vocab), from_ranks=True)
    model = Model(vocab, algorithm, TextPipeline(pattern.text), special="raise")
    return validated(with_special_tokens(model, encoding._special_tokens))
