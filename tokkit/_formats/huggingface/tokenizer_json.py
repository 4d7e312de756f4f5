"""Hugging Face's tokenizer.json: our own saved form. We write version 1.0 and read 2.0 too."""

import logging
from itertools import chain
from typing import Any

import msgspec

from tokkit._formats.common import Rendered, by_id, merge_ids, spell, spelt_vocab, to_json, unspell
from tokkit._formats.huggingface import pipeline, unigram
from tokkit._formats.huggingface.pipeline import Json, unsupported
from tokkit._model import BYTE_SPELLINGS, AddedToken, Model
from tokkit._pretokenize.patterns import KNOWN, resolve_pattern

logger = logging.getLogger("tokkit")

FILE_NAME, CONFIG_NAME = "tokenizer.json", "tokenizer_config.json"
VERSION = 1  # of what we keep under model.tokkit, the one place where tokenizers allows a new key


class _Added(msgspec.Struct):
    id: int
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = False


def render(model: Model) -> Rendered:
    ours: Json = {"version": VERSION}
    if model.pattern is not None and model.pattern not in KNOWN:
        ours["pattern"] = model.pattern  # in our dialect
    added = [
        _Added(t.id, t.text, False, t.lstrip, t.rstrip, t.normalized, t.special)
        for t in sorted(model.added, key=lambda token: token.id)
    ]
    document = {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": added,
        "normalizer": pipeline.render_normalizer(model.normalize),
        "pre_tokenizer": pipeline.render_pre_tokenizer(model.pattern),
        "post_processor": model.post_processor,
        "decoder": pipeline.byte_level(use_regex=False),
        "model": _render_model(model, ours),
    }
    return Rendered({FILE_NAME: to_json(document), CONFIG_NAME: config(model)})


def _render_model(model: Model, ours: Json) -> Json:
    if model.scores is not None:
        return unigram.render(model, model.scores, ours)
    return {
        "type": "BPE",
        "tokkit": ours,
        "ignore_merges": model.whole_words,
        "vocab": spelt_vocab(model),
        "merges": [[spell(model.vocab[a]), spell(model.vocab[b])] for a, b, _ in model.merges],
    }


def config(model: Model, existing: bytes = b"{}") -> bytes:
    """What transformers needs. Of an `existing` file it keeps all that can't change an id."""
    settings: Json = {"clean_up_tokenization_spaces": False}
    texts = [token.text for token in model.added]
    if "<|endoftext|>" in texts:
        settings["eos_token"] = "<|endoftext|>"
    for key, value in msgspec.json.decode(existing, type=Json).items():
        # transformers would add the tokens that these name, if the tokenizer lacked them.
        named = value if key.endswith("special_tokens") and isinstance(value, list) else []
        named = [value] if key.endswith("_token") and isinstance(value, str | dict) else named
        if all(
            (each.get("content") if isinstance(each, dict) else each) in texts for each in named
        ):
            settings[key] = value
        else:
            logger.warning("%s: %s is left out, since the tokenizer lacks it", CONFIG_NAME, key)
    settings.pop("added_tokens_decoder", None)  # it repeats tokenizer.json's list
    return to_json(settings | {"tokenizer_class": "PreTrainedTokenizerFast"})


def parse(document: Json) -> Model:
    version = document.get("version", "1.0")
    if version not in ("1.0", "2.0"):
        raise unsupported(f"version {version!r} of tokenizer.json")
    model = document["model"]
    ours = model.get("tokkit", {})
    if ours.get("version", VERSION) > VERSION:
        raise ValueError("it was written by a later tokkit: upgrade")
    kind = model.get("type") or _untyped_kind(model)
    if kind == "WordPiece" or kind == "WordLevel":
        raise unsupported(f"the model {kind!r}")
    pattern = _pattern(document, ours)
    if kind not in ("BPE", "Unigram"):
        raise unsupported(f"the model {kind!r}")
    for part in ("truncation", "padding", "piece_normalizer"):
        if document.get(part) is not None:
            raise unsupported(f"the file's {part} (set it to null)")
    if kind == "Unigram":
        added = _added_tokens(document.get("added_tokens") or [], unigram.ids_by_name(model))
        normalize = pipeline.parse_normalizer(document.get("normalizer"))
        rest = Model({}, [], pattern, added, normalize, post_processor=_post_processor(document))
        return unigram.parse(model, rest)
    for part in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
        if model.get(part):
            raise unsupported(f"BPE's {part}")

    names = msgspec.convert(model["vocab"], dict[str, int])
    added = _added_tokens(document.get("added_tokens") or [], names)
    merges = merge_ids(model["merges"], names)
    # An added token is in the vocabulary as plain text, unless words are made of it too.
    plain = {token.id for token in added if len(token.text) > 1 or token.text not in BYTE_SPELLINGS}
    if plain:
        plain.difference_update(chain.from_iterable(merges))
    vocab = {token: unspell(name) for token, name in by_id(names).items() if token not in plain}
    return Model(
        vocab,
        merges,
        pattern,
        added,
        pipeline.parse_normalizer(document.get("normalizer")),
        whole_words=bool(model.get("ignore_merges")),
        post_processor=_post_processor(document),
    )


def _untyped_kind(model: Json) -> str:
    """Old files don't name their model."""
    if "merges" in model:
        return "BPE"
    return "Unigram" if isinstance(model.get("vocab"), list) else "WordPiece"


def _pattern(document: Json, ours: Json) -> str | None:
    written = document.get("pre_tokenizer")
    if "pattern" in ours:
        pattern = resolve_pattern(ours["pattern"])
        if pipeline.render_pre_tokenizer(pattern) == written:  # or someone has edited the file
            return pattern
    return pipeline.parse_pre_tokenizer(written, bool(document["model"].get("byte_level")))


def _added_tokens(entries: Any, names: dict[str, int]) -> tuple[AddedToken, ...]:
    tokens = []
    free = len(names)
    for entry in msgspec.convert(entries, list[_Added]):
        if entry.single_word:
            raise unsupported(f"single_word, on the added token {entry.content!r},")
        # tokenizers works the id out for itself, whatever the entry says.
        token = names.get(entry.content, free)
        if entry.id != token:
            raise ValueError(
                f"the added token {entry.content!r} has the id {entry.id}, "
                f"but tokenizers would give it {token}"
            )
        free += entry.content not in names
        flags = entry.special, entry.lstrip, entry.rstrip, entry.normalized
        tokens.append(AddedToken(entry.content, token, *flags))
    return tuple(tokens)


def _post_processor(document: Json) -> Json | None:
    processor: Json | None = document.get("post_processor")
    if document.get("version") != "2.0":
        return processor
    if processor is not None and processor.get("type") != "ByteLevel":
        logger.warning("the post_processor of a version 2.0 file is left out when it is saved")
    return None
