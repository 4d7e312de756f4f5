"""Reads a `.model` file."""

from dataclasses import replace
from typing import Any, NamedTuple

from tokkit._formats.sentencepiece.messages import (
    BPE_MODEL,
    ROLES,
    UNIGRAM_MODEL,
    PieceType,
    model_message,
    user_defined_score,
)
from tokkit._formats.shared.support import unsupported
from tokkit._formats.shared.vocabularies import (
    BYTE_NAMES,
    SPACES_ONLY,
    byte_fallback_ids,
    user_defined_token,
    vocab_of,
)
from tokkit._formats.transformers.classes import PLAIN_SENTENCEPIECE, T5_SENTINELS
from tokkit._formats.transformers.side_files import SideFiles
from tokkit._model import (
    BPE,
    AddedToken,
    Merge,
    Model,
    PieceAlphabet,
    Spacing,
    Template,
    TextPipeline,
    Unigram,
)
from tokkit._model.normalizers import NormalizerSpec, Precompiled, Prepend, Replace, Squeeze
from tokkit._model.pipeline import SPACE_MARK, JoinLikeSentencePiece
from tokkit._pretokenize.patterns.spaced import METASPACE

MAX_PIECE_CHARACTERS = 4096
_SAME_IDS = ("Gemma", "Llama", "T5")  # transformers's classes that keep the file's ids

Piece = tuple[str, float, int]  # its name, its score and its type


class Normalizing(NamedTuple):
    """These have the names of the file's fields."""

    precompiled_charsmap: bytes
    add_dummy_prefix: bool
    remove_extra_whitespaces: bool


def parse(data: bytes, side: SideFiles | None) -> Model | None:
    """The model, or None if the file is no protobuf. `side` is for a model that is a folder."""
    from google.protobuf.message import DecodeError

    try:
        message = model_message().FromString(data)
    except DecodeError:
        return None
    if not (message.HasField("trainer_spec") and message.HasField("normalizer_spec")):
        return None
    _check_options(message)
    pieces: list[Piece] = [(each.piece, each.score, each.type) for each in message.pieces]
    ids = _ids(pieces)
    alphabet = _alphabet(pieces, ids, message.trainer_spec.byte_fallback)
    is_bpe, spec = message.trainer_spec.model_type == BPE_MODEL, message.normalizer_spec
    normalizing = Normalizing(*(getattr(spec, name) for name in Normalizing._fields))
    model = model_of(pieces, ids, alphabet, is_bpe, normalizing)
    start = (
        "marks" if spec.remove_extra_whitespaces else "mark" if spec.add_dummy_prefix else "keep"
    )
    joining = JoinLikeSentencePiece(start, message.trainer_spec.unk_surface)
    model = replace(model, template=_template(message, pieces, ids), joining=joining)
    if side is None or side.class_name is None:
        model = replace(model, special="text")
    return model if side is None else _as_in_transformers(model, side)


def model_of(
    pieces: list[Piece],
    ids: dict[str, int],
    alphabet: PieceAlphabet,
    is_bpe: bool,
    spec: Normalizing,
) -> Model:
    """A model that encodes as sentencepiece does. It has no template or decoder yet."""
    vocab = vocab_of({id: name for name, id in ids.items()}, alphabet)
    algorithm = _bpe(pieces, ids) if is_bpe else _unigram(pieces)
    pipeline = _pipeline(spec, pieces, is_bpe)
    crosses = isinstance(algorithm, BPE) or any(b" " in vocab[id][1:] for id in algorithm.scores)
    if (
        SPACE_MARK in ids and not crosses
    ):  # Unigram's result for each word alone is the one to give.
        pipeline = replace(pipeline, pattern=METASPACE.text)
    return Model(vocab, algorithm, pipeline, alphabet)


def _check_options(message: Any) -> None:
    trainer = message.trainer_spec
    refused = {
        "a model of whole words or of characters": trainer.model_type
        not in (UNIGRAM_MODEL, BPE_MODEL),
        "treat_whitespace_as_suffix": trainer.treat_whitespace_as_suffix,
        "a model without escape_whitespaces": not message.normalizer_spec.escape_whitespaces,
        "a denormalizer": message.denormalizer_spec.precompiled_charsmap,
    }
    if part := next((part for part, is_used in refused.items() if is_used), None):
        raise unsupported(part)


def _ids(pieces: list[Piece]) -> dict[str, int]:
    ids: dict[str, int] = {}
    for id, (name, _, kind) in enumerate(pieces):
        if not isinstance(name, str) or not 0 < len(name) <= MAX_PIECE_CHARACTERS:
            raise ValueError(
                f"piece {id} must be UTF-8 of 1 to {MAX_PIECE_CHARACTERS:,} characters"
            )
        if not PieceType.NORMAL <= kind <= PieceType.BYTE:
            raise unsupported(f"the type {kind} of piece {id}")
        if ids.setdefault(name, id) != id:
            raise ValueError(f"the ids {ids[name]} and {id} are both spelt {name!r}")
    return ids


def _alphabet(pieces: list[Piece], ids: dict[str, int], byte_fallback: bool) -> PieceAlphabet:
    unknown = [id for id, (_, _, kind) in enumerate(pieces) if kind == PieceType.UNKNOWN]
    if len(unknown) != 1:
        raise ValueError(f"it must have one unknown piece, and has {len(unknown):,}")
    typed = {name for name, _, kind in pieces if kind == PieceType.BYTE}
    if typed != set(BYTE_NAMES if byte_fallback else ()):
        raise ValueError(
            "it must have all 256 byte pieces if it has byte_fallback, and otherwise none, or "
            "sentencepiece refuses it too"
        )
    byte_ids = byte_fallback_ids(ids, SPACE_MARK) if byte_fallback else ()
    return PieceAlphabet(SPACE_MARK, unknown=unknown[0], fuse_unknown=True, byte_ids=byte_ids)


def _bpe(pieces: list[Piece], ids: dict[str, int]) -> BPE:
    """sentencepiece joins any two neighbours that spell a piece, so each such pair is a merge."""
    normal = {name: ids[name] for name, _, kind in pieces if kind == PieceType.NORMAL}
    for name, _, kind in pieces:
        if kind == PieceType.UNUSED or (len(name) == 1 and kind == PieceType.CONTROL):
            raise unsupported(f"the {PieceType(kind).name.lower()} piece {name!r} in a BPE model")
    merges: list[Merge] = []
    order = []
    for name, id in normal.items():
        for at in range(1, len(name)):
            if name[:at] in normal and name[at:] in normal:
                # Of equal scores, the longer left side goes first. A run then grows from its left.
                order.append((-pieces[id][1], -at, -len(name), len(merges)))
                merges.append((normal[name[:at]], normal[name[at:]], id))
    scores = {id: pieces[id][1] for id in normal.values()}
    return BPE([merges[key[-1]] for key in sorted(order)], scores=scores)


def _unigram(pieces: list[Piece]) -> Unigram:
    scores = {id: score for id, (_, score, kind) in enumerate(pieces) if kind == PieceType.NORMAL}
    user_defined = {
        id: user_defined_score(name)
        for id, (name, _, kind) in enumerate(pieces)
        if kind == PieceType.USER_DEFINED
    }
    return Unigram(scores | user_defined, frozenset(user_defined), float32=True)


def _pipeline(spec: Normalizing, pieces: list[Piece], is_bpe: bool) -> TextPipeline:
    table: list[NormalizerSpec] = []
    if spec.precompiled_charsmap:
        shielded = tuple(name for name, _, kind in pieces if kind == PieceType.USER_DEFINED)
        table.append(Precompiled(spec.precompiled_charsmap, False, shielded))
    prefix = [Prepend(" ")] * spec.add_dummy_prefix
    within = [*table, Squeeze()] if spec.remove_extra_whitespaces else table
    normalizers = (
        [*within, SPACES_ONLY, *prefix] if spec.remove_extra_whitespaces else [*prefix, *table]
    )

    tokens = []
    for id, (name, _, kind) in enumerate(pieces):
        if kind in (PieceType.CONTROL, PieceType.UNKNOWN):
            tokens.append(AddedToken(name, id))
        elif kind == PieceType.USER_DEFINED:
            # sentencepiece passes over such a piece in the text as it was given.
            if "  " in name and spec.remove_extra_whitespaces:
                raise unsupported(f"remove_extra_whitespaces with the user-defined piece {name!r}")
            if name[1:] and name[0] == " " and table and normalizers[0] in prefix:
                raise unsupported(f"the dummy prefix before the user-defined piece {name!r}")
            if is_bpe:
                tokens.append(user_defined_token(name, id))
    if any(token.user_defined and SPACE_MARK in token.text for token in tokens):
        normalizers.append(Replace(SPACE_MARK, " "))
    return TextPipeline(None, tuple(tokens), tuple(normalizers), Spacing(mark=SPACE_MARK))


def _template(message: Any, pieces: list[Piece], ids: dict[str, int]) -> Template:
    """The file names its BOS and EOS, but doesn't say whether to add them."""
    settings = {"unk_token": next(name for name, _, kind in pieces if kind == PieceType.UNKNOWN)}
    for role in ROLES:
        name = getattr(message.trainer_spec, f"{role}_piece")
        if name in ids and pieces[ids[name]][2] == PieceType.CONTROL:
            settings[f"{role}_token"] = name
    return Template(settings=settings)


def _as_in_transformers(model: Model, side: SideFiles) -> Model:
    """Follow what the folder's tokenizer class does with the file."""
    if side.class_name not in (None, PLAIN_SENTENCEPIECE) and side.family not in _SAME_IDS:
        raise ValueError(
            f"the folder's tokenizer ({side.class_name}) may renumber the file's pieces: load "
            "its tokenizer.json, or for sentencepiece's own ids, give the path of the file itself"
        )
    listed = {token.text: token for token in (*side.flagged, *side.numbered)}
    tokens = (
        replace(token, lstrip=listed[token.text].lstrip, rstrip=listed[token.text].rstrip)
        if token.text in listed
        else token
        for token in model.added_tokens
    )
    pipeline = replace(model.pipeline, added_tokens=tuple(tokens))
    has_prefix = Prepend(" ") in pipeline.normalizers
    if has_prefix and side.family == "Llama":
        others = tuple(spec for spec in pipeline.normalizers if spec != Prepend(" "))
        if side.given.get("add_prefix_space") is False:
            model = replace(model, joining=JoinLikeSentencePiece())
            pipeline = replace(pipeline, normalizers=others)
        elif side.given.get("legacy") is False:
            pipeline = replace(
                pipeline, normalizers=others, spacing=Spacing("first", mark=SPACE_MARK)
            )
    # T5's sentinels come before any other added token, and are numbered from the last.
    if side.family == "T5" and not any(t.text.startswith("<extra_id_") for t in side.numbered):
        count = int(side.given.get("extra_ids", T5_SENTINELS))
        if not 0 <= count <= len(model.vocab):
            raise ValueError(f"extra_ids must be from 0 to the size of the vocabulary, not {count}")
        names = {model.alphabet.name_of(token) for token in model.vocab.values()}
        new = [text for n in reversed(range(count)) if (text := f"<extra_id_{n}>") not in names]
        added = [AddedToken(text, id) for id, text in enumerate(new, len(model.vocab))]
        if taken := {token.id for token in added} & {token.id for token in side.numbered}:
            raise ValueError(
                f"a side file gives the id {min(taken)} to a token, but it is a T5 sentinel's: "
                "set extra_ids in tokenizer_config.json to the number of sentinels"
            )
        pipeline = replace(pipeline, added_tokens=(*pipeline.added_tokens, *added))
    return replace(model, pipeline=pipeline)
