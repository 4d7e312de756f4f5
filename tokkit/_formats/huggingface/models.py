"""The `model` section of a tokenizer.json: the vocabulary, and the algorithm with its options.

There are three cases, each with a function to write it and one to read it: byte-level BPE,
byte-level Unigram, and any algorithm with an alphabet of pieces. `ours` is what tokkit stores under
the section's key `tokkit`.
"""

import codecs
from collections.abc import Callable, Set
from dataclasses import replace
from itertools import chain

import msgspec

from tokkit._formats.shared.support import unsupported
from tokkit._formats.shared.vocabularies import (
    byte_fallback_ids,
    ids_by_name,
    named_merges,
    names_by_id,
    names_in_order,
    parse_merges,
    parse_vocab,
    vocab_of,
)
from tokkit._model import (
    BPE,
    BYTES,
    AddedToken,
    Model,
    PieceAlphabet,
    TextPipeline,
    Unigram,
    WordPiece,
)
from tokkit._model.algorithms import Algorithm
from tokkit._model.template import Json
from tokkit._pretokenize.normalizers import Normalize
from tokkit._pretokenize.patterns.named import pattern_for

# A Unigram file has no way to say that words never use a token, so such a one gets this score.
_NEVER = -1e6


_Reader = Callable[[Json, dict[str, int], PieceAlphabet], tuple[PieceAlphabet, Algorithm]]


def render_bpe(model: Model, algorithm: BPE, ours: Json) -> Json:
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


def _bpe_ids(section: Json) -> dict[str, int]:
    for option in ("dropout", "continuing_subword_prefix"):
        if section.get(option):
            raise unsupported(f"BPE's {option}")
    return msgspec.convert(section["vocab"], dict[str, int])


def parse_bpe(section: Json, ids: dict[str, int], pipeline: TextPipeline) -> Model:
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


def render_unigram(model: Model, algorithm: Unigram, ours: Json) -> Json:
    ids = ids_by_name(model)
    if list(ids.values()) != list(range(len(ids))):
        raise ValueError(
            "a Unigram model's ids must have no gaps: give special tokens the next ids"
        )
    # tokenizers would use an added token in this list for ordinary text too. So those at the end
    # are left out, and it gives them the next ids by itself. The others have to stay.
    size = max(model.vocab, default=-1) + 1
    for token in model.added_tokens:
        if token.id < size and token.id not in model.vocab:
            _check_out_of_reach(token, model.pipeline)
    return {
        "type": "Unigram",
        "tokkit": ours | {"keep": sorted(algorithm.required & model.vocab.keys())},
        "unk_id": None,
        "byte_fallback": False,
        "vocab": [(name, algorithm.scores.get(id, 0.0)) for name, id in ids.items() if id < size],
    }


def unigram_ids(section: Json) -> dict[str, int]:
    ids: dict[str, int] = {}
    for id, (name, _) in enumerate(section["vocab"]):
        if ids.setdefault(name, id) != id:
            raise ValueError(f"the ids {ids[name]} and {id} are both spelt {name!r}")
    return ids


def parse_unigram(section: Json, ids: dict[str, int], pipeline: TextPipeline) -> Model:
    scores = [score for _, score in msgspec.convert(section["vocab"], list[tuple[str, float]])]
    only_added = set()
    for token in pipeline.added_tokens:
        if token.id < len(ids) and token.text not in BYTES.symbol_names:
            _check_out_of_reach(token, pipeline)
            only_added.add(token.id)
    names = {id: name for name, id in ids.items() if id not in only_added}
    # For tokkit a byte without a token is an error, so it never needs the unknown token. But if a
    # text spells that token twice in a row, tokenizers fuses the two into one, and tokkit doesn't.
    unknown = next((name for id, name in names.items() if id == section.get("unk_id")), None)
    if unknown is not None and _may_be_in_a_word(unknown, pipeline):
        raise unsupported(f"an unknown token ({unknown!r}) that is not an added token")
    vocab = {id: BYTES.token_named(name) for id, name in names.items()}
    required = msgspec.convert(section.get("tokkit", {}).get("keep", []), frozenset[int])
    return Model(vocab, Unigram({id: scores[id] for id in vocab}, required), pipeline)


def _check_out_of_reach(token: AddedToken, pipeline: TextPipeline) -> None:
    text = text_left_for(token, pipeline)
    if text is not None and _may_be_in_a_word(text, pipeline):
        raise unsupported(f"an added token ({token.text!r}) that is a Unigram token for other text")


def _may_be_in_a_word(text: str, pipeline: TextPipeline) -> bool:
    pattern = pattern_for(pipeline.pattern)
    return pattern.is_custom or len(pattern.words(text)) < 2


def text_left_for(token: AddedToken, pipeline: TextPipeline) -> str | None:
    """The text in which tokenizers could find an added token that a byte-level vocabulary lists.

    The token's own text has usually been cut out by then. But its text may be the name of other
    bytes, or normalizing may make its text out of other text, or make it look for other text.
    """
    try:
        named = BYTES.token_named(token.text).lstrip(bytes(range(0x80, 0xC0)))
        text = codecs.getincrementaldecoder("utf-8")().decode(named)
    except ValueError:  # no text has that name
        return None
    if token.normalized:
        is_missed = Normalize.of(pipeline).whole(text) != text
    else:
        is_missed = any(_can_make(name, text) for name in pipeline.normalizer_names)
    return text if is_missed or token.single_word or text != token.text else None


def _can_make(normalizer: str, text: str) -> bool:
    """Whether a normalizer could make this printable ASCII text out of other text."""
    if normalizer in ("nfc", "nfd"):
        return not set(text).isdisjoint("K;`")  # they make no other ASCII character
    return normalizer != "crlf"


def render_pieces(model: Model, alphabet: PieceAlphabet, ours: Json) -> Json:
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
    return _bpe_ids(section) if kind == "BPE" else msgspec.convert(section["vocab"], dict[str, int])


def parse_pieces(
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


_READERS: dict[str, _Reader] = {"BPE": _bpe, "Unigram": _unigram, "WordPiece": _wordpiece}
