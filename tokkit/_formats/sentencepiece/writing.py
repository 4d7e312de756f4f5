"""Writes a `.model` file."""

from dataclasses import replace
from typing import Any, NamedTuple

from tokkit._formats.file_names import MODEL
from tokkit._formats.sentencepiece.messages import (
    BPE_MODEL,
    ROLES,
    UNIGRAM_MODEL,
    PieceType,
    model_message,
    user_defined_score,
)
from tokkit._formats.shared.support import BASICS, Rendered
from tokkit._formats.shared.vocabularies import SPACES_ONLY, ids_by_name
from tokkit._formats.tiktoken import implied_by_ranks
from tokkit._model import (
    BPE,
    BYTES,
    AddedToken,
    Model,
    PieceAlphabet,
    Spacing,
    TextPipeline,
    Unigram,
)
from tokkit._model.algorithms import are_rounded
from tokkit._model.model import Accepted
from tokkit._model.normalizers import Precompiled, Prepend, Replace, Squeeze, Strip
from tokkit._model.pipeline import ADDED_TOKEN_FIELDS, SPACE_MARK, JoinLikeSentencePiece, JoinPieces
from tokkit._model.settings import settings_of
from tokkit._pretokenize.patterns.spaced import METASPACE

# `render` checks the values of these fields. How a special token is matched doesn't matter, since
# sentencepiece never matches one.
ACCEPTED: Accepted = {
    **BASICS,
    Model: (*BASICS[Model], "alphabet", "joining"),
    BPE: ("merges", "scores"),
    Unigram: ("scores", "required", "float32"),
    PieceAlphabet: ("space", "unknown", "fuse_unknown", "byte_ids"),
    TextPipeline: ("pattern", "added_tokens", "normalizers", "spacing"),
    AddedToken: ADDED_TOKEN_FIELDS,
    Spacing: ("prefix", "whitespace", "mark"),
    Precompiled: ("charsmap", "by_grapheme", "shielded"),
    Prepend: ("text",),
    Replace: ("old", "new"),
    Squeeze: (),
    Strip: ("left", "right"),
    JoinPieces: ("byte_fallback", "start"),
    JoinLikeSentencePiece: ("start", "unknown_text"),
}
_OTHER_FORMAT = ': use format="huggingface"'


class _Normalizing(NamedTuple):
    table: Precompiled | None
    adds_prefix: bool
    removes_spaces: bool


def render(model: Model) -> Rendered:
    data, table = message_of(model).SerializeToString(), _normalizing(model.pipeline).table
    return Rendered({MODEL: data}, difference=_difference(model, table))


def message_of(model: Model) -> Any:
    alphabet = model.alphabet
    if not isinstance(alphabet, PieceAlphabet) or alphabet.space != SPACE_MARK:
        raise ValueError(f"the tokenizer doesn't write its spaces as {SPACE_MARK}{_OTHER_FORMAT}")
    _check_pattern(model)
    normalizing = _normalizing(model.pipeline)
    if alphabet.unknown is None:
        raise ValueError(f"sentencepiece needs an unknown token{_OTHER_FORMAT}")
    if not (alphabet.fuse_unknown or alphabet.byte_ids):
        raise ValueError(
            f"sentencepiece gives one unknown token to a run of unknown characters{_OTHER_FORMAT}"
        )
    ids = ids_by_name(model)
    if len(ids) < len(model.vocab):
        raise ValueError(f"sentencepiece refuses two pieces with one name{_OTHER_FORMAT}")
    if list(ids.values()) != list(range(len(ids))):
        raise ValueError("the ids must have no gaps: give special tokens the next ids")
    if name := next((name for name in ids if "\0" in name), None):
        raise ValueError(f"sentencepiece refuses the NUL in the token {name!r}{_OTHER_FORMAT}")
    _check_bytes_are_only_a_fallback(model, alphabet)
    scores = _scores(model)

    message = model_message()()
    for name, id in ids.items():
        message.pieces.add(piece=name, score=scores.get(id, 0.0))
    for id, kind in _types(model, alphabet, list(ids), scores).items():
        message.pieces[id].type = kind
    trainer, spec, settings = message.trainer_spec, message.normalizer_spec, settings_of(model)
    trainer.model_type = BPE_MODEL if isinstance(model.algorithm, BPE) else UNIGRAM_MODEL
    trainer.vocab_size, trainer.byte_fallback = len(ids), bool(alphabet.byte_ids)
    trainer.unk_id, trainer.unk_piece = alphabet.unknown, message.pieces[alphabet.unknown].piece
    for role in ROLES:
        setattr(trainer, f"{role}_id", ids.get(name := settings.get(f"{role}_token", ""), -1))
        if name:
            setattr(trainer, f"{role}_piece", name)
    if isinstance(model.joining, JoinLikeSentencePiece):
        trainer.unk_surface = model.joining.unknown_text
    table, spec.add_dummy_prefix, spec.remove_extra_whitespaces = normalizing
    spec.name, spec.precompiled_charsmap = (
        ("user_defined", table.charsmap) if table else ("identity", b"")
    )
    return message


def _difference(model: Model, table: Precompiled | None) -> str | None:
    algorithm = model.algorithm
    if table and table.by_grapheme:
        return "sentencepiece normalizes some combining marks and rare whitespace in another way"
    is_double = isinstance(algorithm, Unigram) and not algorithm.float32
    if is_double and not are_rounded(_scores(model).values()):
        return "sentencepiece adds scores as float32, and so breaks near ties in another way"
    return None


def _check_pattern(model: Model) -> None:
    """sentencepiece splits nothing, so a split must be one that no token could cross."""
    pattern = model.pipeline.pattern
    crosses = any(b" " in token[1:] for token in model.vocab.values())
    if pattern is not None and (pattern != METASPACE.text or crosses):
        raise ValueError(f"the format has no place for a pattern{_OTHER_FORMAT}")


def _check_bytes_are_only_a_fallback(model: Model, alphabet: PieceAlphabet) -> None:
    """tokenizers may take the text `<0x41>` for that byte's token, and sentencepiece never does."""
    scored = model.algorithm.scores if isinstance(model.algorithm, Unigram) else {}
    if used := {*scored, *(joined for _, _, joined in model.merges)} & {*alphabet.byte_ids}:
        name = alphabet.name_of(model.vocab[min(used)])
        raise ValueError(
            f"sentencepiece would never find the token {name} in a text{_OTHER_FORMAT}"
        )


def _normalizing(pipeline: TextPipeline) -> _Normalizing:
    marks = (Replace(" ", SPACE_MARK), Replace(SPACE_MARK, " "))
    specs = pipeline.normalizers
    specs = specs[:-1] if specs and specs[-1] in marks else specs
    table = next((spec for spec in specs if isinstance(spec, Precompiled)), None)
    tables, spacing = (table,) if table else (), replace(pipeline.spacing, mark="")
    if spacing == Spacing("always", "one") and table and specs == tables:
        return _Normalizing(table, True, True)
    for prefix in (), (Prepend(" "),), (Prepend(SPACE_MARK),):
        if spacing == Spacing() and specs == (*prefix, *tables):
            return _Normalizing(table, bool(prefix), False)
        if spacing == Spacing() and specs == (*tables, Squeeze(), SPACES_ONLY, *prefix):
            return _Normalizing(table, bool(prefix), True)
    if spacing != Spacing():
        raise ValueError(
            "sentencepiece adds its dummy prefix even to a text that starts with a space, and this "
            f"tokenizer doesn't. Load the model's own .model file by its path, and not its "
            f"folder, or else{_OTHER_FORMAT[1:]}"
        )
    names = ", ".join(pipeline.normalizer_names)
    raise ValueError(f"the format has no place for the normalizers {names}{_OTHER_FORMAT}")


def _types(
    model: Model, alphabet: PieceAlphabet, names: list[str], scores: dict[int, float]
) -> dict[int, PieceType]:
    """The type of each piece that is not a normal one."""
    types = {id: PieceType.UNUSED for id in range(len(names)) if id not in scores}
    if isinstance(model.algorithm, Unigram):
        for id in model.algorithm.required:
            if scores.get(id) == user_defined_score(names[id]):
                types[id] = PieceType.USER_DEFINED
    if any(not names[id].startswith("<0x") for id in alphabet.byte_ids):
        raise ValueError(f"sentencepiece needs a token for each of the 256 bytes{_OTHER_FORMAT}")
    types |= dict.fromkeys(alphabet.byte_ids, PieceType.BYTE)
    for token in model.added_tokens:
        if not (token.special or token.user_defined):
            raise ValueError(
                f"the format has no place for the added token {token.text!r}{_OTHER_FORMAT}"
            )
        types[token.id] = PieceType.CONTROL if token.special else PieceType.USER_DEFINED
    assert alphabet.unknown is not None
    return types | {alphabet.unknown: PieceType.UNKNOWN}


def _scores(model: Model) -> dict[int, float]:
    if isinstance(model.algorithm, Unigram):
        return model.algorithm.scores
    assert isinstance(model.algorithm, BPE)
    scores = model.algorithm.scores
    if scores is None:
        reserved = {model.alphabet.unknown, *model.alphabet.byte_ids}
        reserved |= {token.id for token in model.added_tokens}
        order = dict.fromkeys([*(joined for _, _, joined in model.merges), *model.vocab])
        scores = {id: -float(rank) for rank, id in enumerate(order) if id not in reserved}
        if replace(model, algorithm=BPE([], scores=scores)).characters_only_in_pieces():
            raise ValueError(
                f"sentencepiece would join a character that is no token{_OTHER_FORMAT}"
            )
    _check_scores_suffice(model, scores)
    return scores


def _check_scores_suffice(model: Model, scores: dict[int, float]) -> None:
    """sentencepiece joins any neighbours that spell a piece, as tiktoken does."""
    pieces = [model.vocab[id] for id in sorted(scores, key=lambda id: -scores[id])]
    characters = [token for token in pieces if model.alphabet.is_symbol(token)]
    # Bytes and the beginnings of characters come first, so characters are whole before all else.
    parts = [*BYTES.symbols, *(token[:end] for token in characters for end in range(2, 5))]
    first_piece = len(set(parts))
    tokens = list(dict.fromkeys([*parts, *pieces]))
    implied = implied_by_ranks(dict(enumerate(tokens))).merges
    theirs = [
        (tokens[left], tokens[right]) for left, right, joined in implied if joined >= first_piece
    ]
    ours = [(model.vocab[left], model.vocab[right]) for left, right, _ in model.merges]
    needed = set(theirs)
    has_ties = len(set(scores.values())) < len(scores)  # Then the order among those means nothing.
    kept = [pair for pair in ours if pair in needed]
    if (set(kept) != needed) if has_ties else (kept != theirs):
        raise ValueError(
            f"sentencepiece would join other pairs of tokens than these merges do{_OTHER_FORMAT}"
        )
