"""Writes a model as the keys of a GGUF file, or says why llama.cpp couldn't run it."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tokkit._formats.file_names import GGUF
from tokkit._formats.gguf.header import Keys, file_with
from tokkit._formats.gguf.pattern_names import MEANINGS
from tokkit._formats.gguf.reading import PREFIX, ROLE_KEYS, TEMPLATE
from tokkit._formats.sentencepiece import writing as sentencepiece
from tokkit._formats.sentencepiece.messages import PieceType
from tokkit._formats.shared.support import Rendered
from tokkit._formats.shared.vocabularies import SPACES_ONLY, ids_by_name, named_merges
from tokkit._formats.tiktoken import implied_by_ranks
from tokkit._model import BPE, Model, PieceAlphabet, Spacing, Unigram, WordPiece
from tokkit._model.model import Accepted
from tokkit._model.names import Names
from tokkit._model.normalizers import Bert, Prepend, Squeeze
from tokkit._model.pipeline import SPACE_MARK, JoinWords
from tokkit._model.settings import fallbacks, settings_of
from tokkit._pretokenize.patterns.named import DEEPSEEK3, KIMI, NAMED, O200K, TEKKEN, pattern_for
from tokkit._pretokenize.patterns.spaced import BERT

# `keys_of` checks the values of these fields.
ACCEPTED: Accepted = {
    **sentencepiece.ACCEPTED,
    BPE: ("merges", "ignore_merges", "scores"),
    WordPiece: (),
    PieceAlphabet: (*sentencepiece.ACCEPTED[PieceAlphabet], "prefix"),
    Bert: ("strip_accents", "lowercase"),
    JoinWords: ("prefix", "cleanup"),
}
_STORED = {"add_bos_token", "add_eos_token", "chat_template", *(f"{r}_token" for r in ROLE_KEYS)}


def render(model: Model) -> Rendered:
    keys, difference = keys_of(model)
    # llama.cpp opens no file without an architecture, though it needs none for a vocabulary.
    return Rendered({GGUF: file_with({"general.architecture": "llama"} | keys)}, None, difference)


def holds_template(model: Model) -> bool:
    """Whether the file alone would load with the model's template and settings."""
    settings, implied = settings_of(model), fallbacks(model)
    is_plain = not (model.template.truncation or model.template.padding or _other_ends(model))
    return is_plain and all(key in _STORED or implied.get(key) == settings[key] for key in settings)


def keys_of(model: Model) -> tuple[Keys, str | None]:
    """The keys, and why llama.cpp may give other ids, if it may."""
    if isinstance(model.algorithm, WordPiece):
        own = _wordpiece(model)
    else:
        own = _byte_level(model) if model.alphabet.is_byte_level else _pieces(model)
    settings, ids = settings_of(model), {token.text: token.id for token in model.added_tokens}
    for role, key in ROLE_KEYS.items():
        if (token := settings.get(f"{role}_token")) in ids:
            own[f"{key}_token_id"] = ids[token]
    with suppress(ValueError):  # The template can't be applied.
        processor = model.template.processor
        own |= {"add_bos_token": False, "add_eos_token": False}
        for end, tokens in ("bos", processor.before), ("eos", processor.after):
            if len(tokens) == 1:
                own |= {f"{end}_token_id": tokens[0], f"add_{end}_token": True}
    keys = {PREFIX + key: value for key, value in own.items()}
    templates = settings.get("chat_template") or {}
    for name, text in ({"default": templates} if isinstance(templates, str) else templates).items():
        keys[TEMPLATE if name == "default" else f"{TEMPLATE}.{name}"] = text
    if isinstance(templates, dict) and (named := sorted(templates.keys() - {"default"})):
        keys[f"{TEMPLATE}s"] = named
    place = next(_places_that_differ(model), None)
    return keys, place and f"llama.cpp gives other ids {place}"


def _listed(model: Model) -> Keys:
    """Each id's name and type. An id without a token gets a name that no text is encoded as."""
    names = {id: name for name, id in ids_by_name(model).items()}
    if model.vocab.keys() - names.keys():
        raise ValueError("llama.cpp refuses two tokens with one name")
    types = np.full(model.vocab_size, PieceType.UNUSED, np.int32)
    types[list(names)] = PieceType.NORMAL
    for token in model.added_tokens:
        kind = PieceType.CONTROL if token.special else PieceType.USER_DEFINED
        types[token.id] = kind if token.reachable else PieceType.UNUSED
    return {
        "tokens": [names.get(id, f"[PAD{id}]") for id in range(len(types))],
        "token_type": types,
    }


def _byte_level(model: Model) -> Keys:
    pipeline = model.pipeline
    if not isinstance(model.algorithm, BPE):
        raise ValueError("llama.cpp can't run byte-level Unigram: train BPE instead")
    if pipeline.normalizers not in ((), ("nfc",)) or pipeline.spacing != Spacing():
        raise ValueError("llama.cpp has no normalizer or dummy prefix for a byte-level tokenizer")
    keys = {"model": "gpt2", "pre": _pattern_name(model, model.algorithm), **_listed(model)}
    keys["merges"] = list(map(" ".join, named_merges(model)))
    return (
        keys | {"clean_spaces": False} | ({"normalizer.nfc": True} if pipeline.normalizers else {})
    )


def _pattern_name(model: Model, algorithm: BPE) -> str:
    pattern = pattern_for(model.pipeline.pattern).text
    if not (names := [name for name, meaning in MEANINGS.items() if meaning.pattern == pattern]):
        known = {meaning.pattern for meaning in MEANINGS.values()}
        usable = ", ".join(name for name, each in NAMED.items() if each.text in known)
        raise ValueError(
            "the format stores only the name of a pattern, and llama.cpp has none for this one. "
            f"Train without superwords, and with one of the patterns {usable}"
        )
    fitting = [name for name in names if MEANINGS[name].ignore_merges == algorithm.ignore_merges]
    if names[0] in fitting or _merges_make_every_token(model):
        return names[0]
    if not fitting:
        raise ValueError(
            f"llama.cpp's pattern {names[0]} turns ignore_merges "
            f"{'off' if algorithm.ignore_merges else 'on'}, which would change this tokenizer's ids"
        )
    return fitting[0]


def _merges_make_every_token(model: Model) -> bool:
    """Then `ignore_merges` changes nothing. This holds for a tokenizer that was trained."""
    vocab = model.vocab
    made = dict.fromkeys(joined for _, _, joined in model.merges)
    order = [*(id for id in vocab if id not in made), *made]
    implied = implied_by_ranks({rank: vocab[id] for rank, id in enumerate(order)})
    needed = [tuple(order[rank] for rank in merge) for merge in implied.merges]
    kept = set(needed)
    return not implied.ignore_merges and [m for m in model.merges if m in kept] == needed


def _pieces(model: Model) -> Keys:
    """llama.cpp runs these as sentencepiece does, so a `.model` file must be able to hold them."""
    pipeline, is_bpe = model.pipeline, isinstance(model.algorithm, BPE)
    if isinstance(model.algorithm, BPE) and model.algorithm.ignore_merges:
        raise ValueError("llama.cpp has ignore_merges only for a byte-level tokenizer")
    if pipeline.spacing.prefix != "never" and pipeline.spacing.whitespace == "keep":
        normalizers = (Prepend(" "), *pipeline.normalizers)
        if normalizers[-1] == Squeeze():  # as in Flan-T5
            normalizers = (*pipeline.normalizers, SPACES_ONLY, Prepend(" "))
        pipeline = replace(pipeline, normalizers=normalizers, spacing=Spacing(mark=SPACE_MARK))
    if isinstance(model.alphabet, PieceAlphabet) and model.alphabet.unknown is None:
        # transformers 5 leaves it out beside byte fallback.
        unknown = Names(model).id_of(settings_of(model).get("unk_token", "<unk>"))
        if unknown is None or not is_bpe:
            raise ValueError("llama.cpp needs an unknown token for a SentencePiece model")
        model = replace(model, alphabet=replace(model.alphabet, unknown=unknown))
    as_special = tuple(replace(token, special=True) for token in model.added_tokens)
    message = sentencepiece.message_of(
        replace(model, pipeline=pipeline).with_added_tokens(as_special)
    )
    spec, keys = message.normalizer_spec, _listed(model)
    if is_bpe != message.trainer_spec.byte_fallback:
        raise ValueError(
            "llama.cpp needs byte fallback for SentencePiece's BPE, and none for Unigram"
        )
    if is_bpe and (spec.precompiled_charsmap or spec.remove_extra_whitespaces):
        raise ValueError("llama.cpp has no normalizer for SentencePiece's BPE")
    for id, piece in enumerate(message.pieces):
        if piece.type != PieceType.CONTROL:
            keys["token_type"][id] = piece.type
    keys |= {"model": "llama" if is_bpe else "t5", "pre": "default"}
    keys["scores"] = np.array([piece.score for piece in message.pieces], np.float32)
    keys |= {"unknown_token_id": model.alphabet.unknown, "add_space_prefix": spec.add_dummy_prefix}
    keys["remove_extra_whitespaces"] = spec.remove_extra_whitespaces
    if spec.precompiled_charsmap:
        keys["precompiled_charsmap"] = np.frombuffer(spec.precompiled_charsmap, np.uint8)
    return keys


def _wordpiece(model: Model) -> Keys:
    normalizer, *others = model.pipeline.normalizers or (None,)
    is_bert = model.pipeline.pattern == BERT.text and model.alphabet.prefix == "##"
    if others or not (is_bert and isinstance(normalizer, Bert)):
        raise ValueError("llama.cpp runs only a WordPiece tokenizer that works as BERT's")
    keys = _listed(model)
    keys["tokens"] = [
        name
        if kind != PieceType.NORMAL
        else (name[2:] if name.startswith("##") and name[2:] else SPACE_MARK + name)
        for name, kind in zip(keys["tokens"], keys["token_type"].tolist(), strict=True)
    ]
    keys |= {"model": "bert", "pre": "default", "unknown_token_id": model.alphabet.unknown}
    keys["normalizer.lowercase"] = normalizer.lowercase
    return keys | {"normalizer.strip_accents": normalizer.strip_accents}


def _other_ends(model: Model) -> bool:
    """Whether the template does more than to add the BOS and the EOS of the settings."""
    try:
        processor = model.template.processor
    except ValueError:
        return True
    settings, ids = settings_of(model), {token.text: token.id for token in model.added_tokens}
    bos, eos = (ids.get(settings.get(f"{end}_token", "")) for end in ("bos", "eos"))
    return processor.before not in ([], [bos]) or processor.after not in ([], [eos])


def _places_that_differ(model: Model) -> Iterator[str]:
    pipeline = model.pipeline
    has_prefix = "prepend" in pipeline.normalizer_names
    if "nfc" in pipeline.normalizers:
        yield "for text that is not in Unicode's form NFC"
    if pipeline.spacing.prefix != "never" and pipeline.spacing.whitespace == "keep":
        yield "for text that starts or ends with a space, or follows a special token"
    if isinstance(model.algorithm, WordPiece):
        yield "for very long words and some letters beyond ASCII, and it may lowercase all text"
    if isinstance(model.algorithm, Unigram):
        yield "for some rare characters, and where two ways to cut a word score nearly alike"
    for token in model.added_tokens:
        is_moved = token.lstrip or token.rstrip or token.single_word
        if token.reachable and (is_moved or (token.normalized and has_prefix)):
            yield f"beside the token {token.text!r}"
    for text in _overlaps(sorted(token.text for token in model.added_tokens if token.reachable)):
        yield f"for {text!r}, in which two added tokens overlap"
    with suppress(ValueError):
        if max(len(model.template.processor.before), len(model.template.processor.after)) > 1:
            yield "around a text, where it adds at most one token on each side"
    if pattern_for(pipeline.pattern) in (O200K, TEKKEN, KIMI, DEEPSEEK3):
        yield "for some marks, symbols and capitals, since it only approximates this pattern"


def _overlaps(tokens: list[str]) -> Iterator[str]:
    """Texts in which we take the token that starts first, and llama.cpp one at least as long."""
    for first in tokens:
        for cut in range(1, len(first)):
            at = bisect_right(tokens, end := first[cut:])
            while at < len(tokens) and (second := tokens[at]).startswith(end):
                text, at = first[:cut] + second, at + 1
                if len(second.encode()) >= len(first.encode()) and not text.startswith(second):
                    yield text
