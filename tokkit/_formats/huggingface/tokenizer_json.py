"""A whole tokenizer.json. tokkit writes version 1.0 of the format, and reads 2.0 as well."""

from dataclasses import replace
from typing import Any

import msgspec

from tokkit._formats.dialects.oniguruma import saved_spelling
from tokkit._formats.file_names import HUGGINGFACE
from tokkit._formats.huggingface import pre_tokenizers, sentencepiece_rules
from tokkit._formats.huggingface.models import (
    parse_bpe,
    parse_ids,
    parse_pieces,
    parse_unigram,
    render_bpe,
    render_pieces,
    render_unigram,
    unigram_ids,
)
from tokkit._formats.huggingface.pre_tokenizers import Splitting
from tokkit._formats.huggingface.steps import (
    check_flags,
    parse_decoder,
    parse_normalizer,
    render_decoder,
    render_normalizer,
)
from tokkit._formats.shared.files import to_json
from tokkit._formats.shared.support import BASICS, Rendered, unicode_difference, unsupported
from tokkit._formats.shared.templates import parse_template
from tokkit._model import (
    BPE,
    AddedToken,
    Model,
    PieceAlphabet,
    Spacing,
    Split,
    TextPipeline,
    Unigram,
    WordPiece,
)
from tokkit._model import normalizers as specs
from tokkit._model.model import Accepted
from tokkit._model.pipeline import ADDED_TOKEN_FIELDS, JOINING_FIELDS
from tokkit._model.template import Json
from tokkit._pretokenize.patterns.named import pattern_for, resolve_pattern

# tokkit keeps its own data under `model.tokkit`, the one place where tokenizers allows a new key.
# This is the version of that data.
VERSION = 1
_STEPS = ("normalizer", "pre_tokenizer", "post_processor", "decoder")

ACCEPTED: Accepted = {
    **BASICS,
    Model: (*BASICS[Model], "alphabet", "joining"),
    BPE: ("merges", "ignore_merges", "scores"),
    Unigram: ("scores", "required", "float32"),
    WordPiece: ("max_characters",),
    PieceAlphabet: ("space", "prefix", "suffix", "of_bytes", "unknown", "fuse_unknown", "byte_ids"),
    TextPipeline: ("pattern", "added_tokens", "normalizers", "spacing", "splits"),
    Split: ("pattern", "removes"),
    AddedToken: ADDED_TOKEN_FIELDS,
    Spacing: ("prefix", "whitespace", "mark"),
    **specs.NORMALIZER_FIELDS,
    **JOINING_FIELDS,
}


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
        _AddedEntry(t.id, t.text, t.single_word, t.lstrip, t.rstrip, t.normalized, t.special)
        for t in sorted(sentencepiece_rules.as_added_tokens(model), key=lambda token: token.id)
    ]
    pipeline, alphabet = model.pipeline, model.alphabet
    splitting = Splitting(pipeline.pattern, pipeline.spacing, alphabet.of_bytes, pipeline.splits)
    document = {
        "version": "1.0",
        "truncation": model.template.truncation,
        "padding": model.template.padding,
        "added_tokens": added,
        "normalizer": render_normalizer(pipeline.normalizers),
        "pre_tokenizer": pre_tokenizers.render(splitting, pipeline.normalizers),
        "post_processor": model.template.post_processor,
        "decoder": render_decoder(model),
        "model": _render_model(model),
    }
    return Rendered({HUGGINGFACE: to_json(document)}, difference=_difference(model))


def _difference(model: Model) -> str | None:
    is_recent = model.pipeline.recent_unicode
    return (is_recent and unicode_difference(model.pipeline)) or sentencepiece_rules.difference(
        model
    )


def _render_model(model: Model) -> Json:
    ours: Json = {"version": VERSION}
    alphabet = model.alphabet
    if pattern_for(model.pipeline.pattern).is_custom and alphabet.is_byte_level:
        ours["pattern"] = model.pipeline.pattern  # as the user wrote it, and not for Oniguruma
    if model.template.settings:
        ours["settings"] = model.template.settings  # in a folder, they have a file of their own
    if model.template.tokenizer_class:
        ours["tokenizer_class"] = model.template.tokenizer_class
    if isinstance(alphabet, PieceAlphabet):
        return render_pieces(model, alphabet, ours | sentencepiece_rules.render(model))
    if isinstance(model.algorithm, BPE):
        return render_bpe(model, model.algorithm, ours)
    assert isinstance(model.algorithm, Unigram)
    return render_unigram(model, model.algorithm, ours)


def parse(document: Json) -> Model:
    version = document.get("version", "1.0")
    if version not in ("1.0", "2.0"):
        raise unsupported(f"version {version!r} of tokenizer.json")
    section = document["model"]
    ours = section.get("tokkit", {})
    if ours.get("version", VERSION) > VERSION:
        raise ValueError("it was written by a later tokkit: upgrade")
    kind = section.get("type") or _guess_type(section)
    if kind not in ("BPE", "Unigram", "WordPiece"):
        raise unsupported(f"the model {kind!r}")
    if document.get("piece_normalizer") is not None:
        raise unsupported("the file's piece_normalizer (set it to null)")
    check_flags({key: document.get(key) for key in _STEPS} | {"model": section})
    chain = parse_normalizer(document.get("normalizer"))
    pattern, spacing, of_bytes, splits = _parse_splitting(document, ours, chain)

    is_plain = of_bytes and kind != "WordPiece" and spacing.whitespace == "keep"
    is_plain = is_plain and not section.get("end_of_word_suffix")
    ids = unigram_ids(section) if is_plain and kind == "Unigram" else parse_ids(kind, section)
    added = _parse_added_tokens(document.get("added_tokens", []), ids, len(section["vocab"]))
    pipeline = TextPipeline(pattern, added, chain, spacing, splits)
    if is_plain:
        model = (parse_bpe if kind == "BPE" else parse_unigram)(section, ids, pipeline)
    else:
        model = parse_pieces(kind, section, ids, pipeline, of_bytes)
        model = replace(model, joining=parse_decoder(document.get("decoder"), model.alphabet))
        model = sentencepiece_rules.restored(model, ours)
    return replace(model, template=parse_template(document, model))


def _guess_type(section: Json) -> str:
    """Old files don't name their model's type."""
    if "merges" in section:
        return "BPE"
    if isinstance(section.get("vocab"), list):
        return "Unigram"
    return "WordPiece" if "max_input_chars_per_word" in section else "WordLevel"


def _parse_splitting(
    document: Json, ours: Json, chain: tuple[specs.NormalizerSpec, ...]
) -> Splitting:
    written = document.get("pre_tokenizer")
    if "pattern" in ours:
        splitting = Splitting(resolve_pattern(ours["pattern"], stored=True), Spacing(), True)
        # If these differ, the file has been edited.
        if pre_tokenizers.render(splitting, chain, saved_spelling) == written:
            return splitting
    return pre_tokenizers.parse(written, chain, bool(document["model"].get("byte_level")))


def _parse_added_tokens(entries: Any, ids: dict[str, int], next_id: int) -> tuple[AddedToken, ...]:
    tokens = []
    for entry in msgspec.convert(entries, list[_AddedEntry]):
        # tokenizers works the id out for itself, whatever the entry says.
        id = ids.get(entry.content, next_id)
        if entry.id != id:
            raise ValueError(
                f"the added token {entry.content!r} has the id {entry.id}, "
                f"but tokenizers would give it {id}"
            )
        next_id += entry.content not in ids
        flags = entry.special, entry.lstrip, entry.rstrip, entry.normalized
        tokens.append(AddedToken(entry.content, id, *flags, single_word=entry.single_word))
    return tuple(tokens)
