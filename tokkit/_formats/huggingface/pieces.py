"""The `model` section of a tokenizer.json, for a model with an alphabet of pieces."""

from collections.abc import Callable, Set
from dataclasses import replace

import msgspec

from tokkit._formats.common import (
    byte_fallback_ids,
    ids_by_name,
    named_merges,
    names_by_id,
    names_in_order,
    parse_merges,
    unsupported,
    vocab_of,
)
from tokkit._formats.huggingface import bpe
from tokkit._formats.huggingface.sections import Json
from tokkit._model import BPE, Model, PieceAlphabet, TextPipeline, Unigram, WordPiece
from tokkit._model.algorithms import Algorithm

# A Unigram file has no way to say that words never use a token, so such a one gets this score.
_NEVER = -1e6


def render(model: Model, alphabet: PieceAlphabet, ours: Json) -> Json:
    # Words could use an added token that is in the vocabulary. tokenizers numbers the last ones.
    ids, size = ids_by_name(model), max(model.vocab, default=-1) + 1
    if len(ids) == model.vocab_size:
        ids = {name: id for name, id in ids.items() if id < size}
    unknown = None if alphabet.unknown is None else alphabet.name_of(model.vocab[alphabet.unknown])
    match model.algorithm:
        case BPE(_, ignore_merges):
            options: Json = {"type": "BPE", "unk_token": unknown, "fuse_unk": alphabet.fuse_unknown}
            options |= {
                "end_of_word_suffix": alphabet.suffix or None,
                "ignore_merges": ignore_merges,
            }
            options |= {"byte_fallback": bool(alphabet.byte_ids), "tokkit": ours}
            return options | {"vocab": ids, "merges": named_merges(model)}
        case Unigram(scores, required):
            added = {token.id for token in model.added_tokens}
            ours |= {"keep": sorted(required), "unused": sorted(model.vocab.keys() - scores)}
            names = enumerate(names_in_order(model)[:size])
            vocab = [(name, scores.get(id, 0.0 if id in added else _NEVER)) for id, name in names]
            options = {"type": "Unigram", "unk_id": alphabet.unknown, "tokkit": ours}
            return options | {"byte_fallback": bool(alphabet.byte_ids), "vocab": vocab}
        case WordPiece(max_characters):
            options = {"type": "WordPiece", "unk_token": unknown, "tokkit": ours}
            options |= {"continuing_subword_prefix": alphabet.prefix}
            return options | {"max_input_chars_per_word": max_characters, "vocab": ids}


def parse_ids(kind: str, section: Json) -> dict[str, int]:
    if kind == "Unigram":
        return {name: id for id, (name, _) in enumerate(section["vocab"])}
    return (
        bpe.parse_ids(section)
        if kind == "BPE"
        else msgspec.convert(section["vocab"], dict[str, int])
    )


def parse(
    kind: str, section: Json, ids: dict[str, int], pipeline: TextPipeline, of_bytes: bool
) -> Model:
    alphabet = PieceAlphabet(pipeline.spacing.mark or " ", of_bytes=of_bytes)
    if of_bytes and kind != "BPE":
        raise unsupported(f"a byte-level {kind} model that drops whitespace")
    if section.get("byte_fallback") and not of_bytes:
        alphabet = replace(alphabet, byte_ids=byte_fallback_ids(ids, alphabet.space))
    alphabet, algorithm = _READERS[kind](section, ids, alphabet)
    if (alphabet.suffix or kind == "WordPiece") and pipeline.spacing.whitespace != "drop":
        part = "BPE's end_of_word_suffix" if alphabet.suffix else "WordPiece"
        raise unsupported(f"{part} with a pre-tokenizer that keeps whitespace")
    is_list = kind == "Unigram"
    names = (
        {id: name for id, (name, _) in enumerate(section["vocab"])} if is_list else names_by_id(ids)
    )
    return Model(vocab_of(names, alphabet), algorithm, pipeline, alphabet)


def _bpe(section: Json, ids: dict[str, int], alphabet: PieceAlphabet) -> tuple[PieceAlphabet, BPE]:
    suffix = msgspec.convert(section.get("end_of_word_suffix") or "", str)
    unknown, fuses = ids.get(section.get("unk_token") or ""), bool(section.get("fuse_unk"))
    if suffix and (alphabet.byte_ids or section.get("ignore_merges")):
        raise unsupported("BPE's end_of_word_suffix together with byte_fallback or ignore_merges")
    merges = parse_merges(section["merges"], ids)
    # tokenizers would merge the tokens that stand for an unknown character like any others.
    fallback = {
        id for byte, id in enumerate(alphabet.byte_ids) if byte > 0x7F or chr(byte) not in ids
    }
    stand_ins: Set[int | None] = fallback or {unknown}
    if any(left in stand_ins or right in stand_ins for left, right, _ in merges):
        raise unsupported("a merge of the unknown token or of a byte token")
    alphabet = replace(alphabet, suffix=suffix, unknown=unknown, fuse_unknown=fuses)
    return alphabet, BPE(merges, bool(section.get("ignore_merges")))


def _unigram(
    section: Json, ids: dict[str, int], alphabet: PieceAlphabet
) -> tuple[PieceAlphabet, Unigram]:
    entries = msgspec.convert(section["vocab"], list[tuple[str, float]])
    unknown = msgspec.convert(section.get("unk_id"), int | None)
    if unknown is not None and not 0 <= unknown < len(entries):
        raise ValueError(f"its unk_id, {unknown}, is not in the vocabulary")
    ours = section.get("tokkit", {})
    unused = msgspec.convert(ours.get("unused", []), frozenset[int])
    scores = {id: score for id, (_, score) in enumerate(entries) if id not in unused}
    required = msgspec.convert(ours.get("keep", []), frozenset[int])
    # Without an unknown token, tokenizers fails before it gets to the byte tokens.
    byte_ids = () if unknown is None else alphabet.byte_ids
    alphabet = replace(alphabet, unknown=unknown, fuse_unknown=True, byte_ids=byte_ids)
    return alphabet, Unigram(scores, required)


def _wordpiece(
    section: Json, ids: dict[str, int], alphabet: PieceAlphabet
) -> tuple[PieceAlphabet, WordPiece]:
    if (unknown := section["unk_token"]) not in ids:
        raise ValueError(f"its unknown token, {unknown!r}, is not in the vocabulary")
    prefix = msgspec.convert(section["continuing_subword_prefix"], str)
    longest = msgspec.convert(section["max_input_chars_per_word"], int)
    return replace(alphabet, prefix=prefix, unknown=ids[unknown]), WordPiece(min(longest, 1 << 62))


_Reader = Callable[[Json, dict[str, int], PieceAlphabet], tuple[PieceAlphabet, Algorithm]]
_READERS: dict[str, _Reader] = {"BPE": _bpe, "Unigram": _unigram, "WordPiece": _wordpiece}
