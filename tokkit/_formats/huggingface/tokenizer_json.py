"""A whole tokenizer.json. tokkit writes version 1.0 of the format, and reads 2.0 as well."""

from dataclasses import replace
from typing import Any

import msgspec

from tokkit._formats.accepted import BASICS
from tokkit._formats.common import Rendered, to_json
from tokkit._formats.dialects.oniguruma import saved_spelling
from tokkit._formats.file_names import HUGGINGFACE
from tokkit._formats.huggingface import bpe, pipeline, unigram
from tokkit._formats.huggingface.pipeline import Json, unsupported
from tokkit._formats.huggingface.template import parse_template
from tokkit._model import BPE, AddedToken, Model, TextPipeline, Unigram
from tokkit._model.guards import Accepted
from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.patterns import pattern_for, resolve_pattern

# tokkit keeps its own data under `model.tokkit`, the one place where tokenizers allows a new key.
# This is the version of that data.
VERSION = 1

ACCEPTED: Accepted = {
    **BASICS,
    BPE: ("merges", "ignore_merges"),
    Unigram: ("scores", "required"),
    TextPipeline: ("pattern", "added_tokens", "normalizers"),
    AddedToken: ("text", "id", "special", "lstrip", "rstrip", "normalized"),
}
_READERS = {"BPE": (bpe.parse_ids, bpe.parse), "Unigram": (unigram.parse_ids, unigram.parse)}


class _AddedEntry(msgspec.Struct):
    id: int
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = False


def render(model: Model) -> Rendered:
    added = [
        _AddedEntry(t.id, t.text, False, t.lstrip, t.rstrip, t.normalized, t.special)
        for t in sorted(model.added_tokens, key=lambda token: token.id)
    ]
    document = {
        "version": "1.0",
        "truncation": model.template.truncation,
        "padding": model.template.padding,
        "added_tokens": added,
        "normalizer": pipeline.render_normalizer(model.pipeline.normalizers),
        "pre_tokenizer": pipeline.render_pre_tokenizer(model.pipeline.pattern),
        "post_processor": model.template.post_processor,
        "decoder": pipeline.byte_level(use_regex=False),
        "model": _render_model(model),
    }
    return Rendered({HUGGINGFACE: to_json(document)})


def _render_model(model: Model) -> Json:
    ours: Json = {"version": VERSION}
    if pattern_for(model.pipeline.pattern).is_custom:
        ours["pattern"] = model.pipeline.pattern  # as the user wrote it, and not for Oniguruma
    if model.template.settings:
        ours["settings"] = model.template.settings  # in a folder, they have a file of their own
    match model.algorithm:
        case BPE():
            return bpe.render(model, model.algorithm, ours)
        case Unigram():
            return unigram.render(model, model.algorithm, ours)


def parse(document: Json) -> Model:
    version = document.get("version", "1.0")
    if version not in ("1.0", "2.0"):
        raise unsupported(f"version {version!r} of tokenizer.json")
    section = document["model"]
    ours = section.get("tokkit", {})
    if ours.get("version", VERSION) > VERSION:
        raise ValueError("it was written by a later tokkit: upgrade")
    kind = section.get("type") or _guess_type(section)
    if kind not in _READERS:
        raise unsupported(f"the model {kind!r}")
    pattern = _parse_pattern(document, ours)
    if document.get("piece_normalizer") is not None:
        raise unsupported("the file's piece_normalizer (set it to null)")

    parse_ids, parse_model = _READERS[kind]
    ids = parse_ids(section)
    added = _parse_added_tokens(document.get("added_tokens") or [], ids)
    normalizers = pipeline.parse_normalizer(document.get("normalizer"))
    model = parse_model(section, ids, TextPipeline(pattern, added, normalizers))
    return replace(model, template=parse_template(document, model))


def _guess_type(section: Json) -> str:
    """Old files don't name their model's type."""
    if "merges" in section:
        return "BPE"
    return "Unigram" if isinstance(section.get("vocab"), list) else "WordPiece"


def _parse_pattern(document: Json, ours: Json) -> PatternText:
    written = document.get("pre_tokenizer")
    if "pattern" in ours:
        pattern = resolve_pattern(ours["pattern"], stored=True)
        # If these differ, the file has been edited.
        if pipeline.render_pre_tokenizer(pattern, saved_spelling) == written:
            return pattern
    return pipeline.parse_pre_tokenizer(written, bool(document["model"].get("byte_level")))


def _parse_added_tokens(entries: Any, ids: dict[str, int]) -> tuple[AddedToken, ...]:
    tokens = []
    next_id = len(ids)
    for entry in msgspec.convert(entries, list[_AddedEntry]):
        if entry.single_word:
            raise unsupported(f"single_word, on the added token {entry.content!r},")
        # tokenizers works the id out for itself, whatever the entry says.
        id = ids.get(entry.content, next_id)
        if entry.id != id:
            raise ValueError(
                f"the added token {entry.content!r} has the id {entry.id}, "
                f"but tokenizers would give it {id}"
            )
        next_id += entry.content not in ids
        flags = entry.special, entry.lstrip, entry.rstrip, entry.normalized
        tokens.append(AddedToken(entry.content, id, *flags))
    return tuple(tokens)
