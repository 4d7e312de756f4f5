"""Builds a model from the keys of a GGUF file, so that it gives llama.cpp's ids."""

import re
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from tokkit._formats.gguf.header import Keys, read_keys
from tokkit._formats.gguf.pattern_names import MEANINGS, Meaning
from tokkit._formats.huggingface.models import parse_bpe, parse_pieces
from tokkit._formats.sentencepiece import reading as sentencepiece
from tokkit._formats.sentencepiece.messages import PieceType
from tokkit._formats.shared.support import unsupported
from tokkit._formats.shared.vocabularies import byte_fallback_ids
from tokkit._formats.transformers.rebuilding import bert_model
from tokkit._model import AddedToken, Model, PieceAlphabet, Spacing, Template, TextPipeline
from tokkit._model.names import Names
from tokkit._model.normalizers import Bert
from tokkit._model.pipeline import SPACE_MARK, JoinPieces
from tokkit._model.settings import with_settings
from tokkit._runtime.allocation import collector_paused

PREFIX, TEMPLATE = "tokenizer.ggml.", "tokenizer.chat_template"
# The key of each token's id. llama.cpp does spell it "seperator".
ROLE_KEYS = {"bos": "bos", "eos": "eos", "unk": "unknown", "sep": "seperator", "pad": "padding"}
ROLE_KEYS |= {"cls": "cls", "mask": "mask"}
_CUT_OUT = (PieceType.UNKNOWN, PieceType.CONTROL, PieceType.USER_DEFINED)
# The ids that llama.cpp assumes for each kind of tokenizer.
_USUAL_IDS = {
    "llama": {"unk": 0, "bos": 1, "eos": 2},
    "t5": {"pad": 0, "eos": 1, "unk": 2},
    "bert": {"pad": 0, "unk": 100, "cls": 101, "sep": 102, "mask": 103},
}


class _File:
    """The tokenizer's keys, each of which is checked as it is read."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self.kind = self.get("model", "")
        if self.kind in ("", "none", "no_vocab"):
            raise ValueError(
                "it has no tokenizer: give the model's main file, or the first of its parts"
            )
        self.names = self.strings("tokens")
        self.names = [name or f"[EMPTY_{id}]" for id, name in enumerate(self.names)]
        self.types: list[int] = self.numbers("token_type", PieceType.NORMAL)
        self.ids = dict(zip(self.names, range(len(self.names)), strict=True))
        if len(self.ids) < len(self.names):
            twice = next(name for id, name in enumerate(self.names) if self.ids[name] != id)
            raise ValueError(f"it has the token {twice!r} twice, so llama.cpp refuses it too")

    def get(self, key: str, default: Any, prefix: str = PREFIX) -> Any:
        value = self.keys.get(prefix + key, default)
        value = value.decode() if isinstance(value, bytes) else value
        if type(value) is not type(default):
            raise TypeError(f"{prefix}{key} must be of type {type(default).__name__}")
        return value

    def strings(self, key: str) -> list[str]:
        if not isinstance(values := self.keys[PREFIX + key], list):
            raise TypeError(f"{PREFIX}{key} must be a list of strings")
        try:
            return list(map(bytes.decode, values))
        except UnicodeDecodeError as error:
            raise ValueError(f"{error.object[:40]!r}, among its {key}, is not UTF-8") from None

    def numbers(self, key: str, default: float) -> list[Any]:
        values = self.keys.get(PREFIX + key, np.full(len(self.names), default))
        if not isinstance(values, np.ndarray) or len(values) < len(self.names):
            raise ValueError(f"{PREFIX}{key} must have a number for each token")
        return list(values[: len(self.names)].tolist())

    def role(self, role: str) -> int | None:
        usual = _USUAL_IDS.get(self.kind, {}).get(role, -1)
        if role == "cls" and self.kind == "bert":
            usual = self.get("bos_token_id", usual)
        id: int = self.get(f"{ROLE_KEYS[role]}_token_id", usual)
        return id if 0 <= id < len(self.names) else None

    def added_tokens(self) -> tuple[AddedToken, ...]:
        """An unused token only fills a spare row of the model."""
        # The format has no place for these flags, so llama.cpp goes by the model's name.
        is_phi3 = re.search("phi-?3", self.get("general.name", "", "").lower())
        return tuple(
            AddedToken(
                name,
                id,
                special=kind in _CUT_OUT[:2],
                rstrip=bool(is_phi3) and kind in _CUT_OUT and name not in _UNSTRIPPED,
                reachable=kind in _CUT_OUT,
            )
            for id, (name, kind) in enumerate(zip(self.names, self.types, strict=True))
            if kind not in (PieceType.NORMAL, PieceType.BYTE)
        )


_UNSTRIPPED = ("<unk>", "<s>", "<|endoftext|>")


@collector_paused()
def parse(stream: BinaryIO, has_pattern: bool) -> Model:
    """With `has_pattern`, the user gives the pattern, so its name need not be known."""
    file = _File(read_keys(stream))
    if file.kind in ("gpt2", "gemma4") and file.get("metaspace.prepend_scheme", "never") != "never":
        raise unsupported("a prepend_scheme for this kind of tokenizer")  # Other kinds ignore it.
    adds_bos = file.kind in ("llama", "gemma4")
    if file.kind == "gpt2":
        meaning = _meaning(file.get("pre", ""), has_pattern)
        model, adds_bos = _byte_level(file, meaning), meaning.adds_bos
    elif file.kind in _READERS:
        model = _READERS[file.kind](file)
    else:
        raise unsupported(f"the kind of tokenizer {file.kind[:40]!r}")
    return _with_settings(model, file, adds_bos)


def _meaning(name: str, has_pattern: bool) -> Meaning:
    if name in MEANINGS or has_pattern:
        return MEANINGS.get(name, Meaning(None))
    fault = f"tokkit doesn't know its pattern {name[:40]!r}"
    if name in ("", "default"):
        fault = "it doesn't name its pattern, as early GGUF files didn't"
    raise ValueError(
        f"{fault}: load the model's tokenizer.json, or give the pattern with pattern= (--pattern)"
    )


def _byte_level(file: _File, meaning: Meaning) -> Model:
    normalizers = ("nfc",) * file.get("normalizer.nfc", False)
    pipeline = TextPipeline(meaning.pattern, file.added_tokens(), normalizers)
    section = {"merges": file.strings("merges"), "ignore_merges": meaning.ignore_merges}
    return parse_bpe(section, file.ids, pipeline)


def _gemma4(file: _File) -> Model:
    pipeline = TextPipeline(None, file.added_tokens(), (), Spacing(mark=SPACE_MARK))
    section: dict[str, Any] = {"merges": file.strings("merges"), "byte_fallback": True}
    if (unknown := file.role("unk")) is not None:
        section["unk_token"] = file.names[unknown]
    model = parse_pieces("BPE", section, file.ids, pipeline, of_bytes=False)
    return replace(model, joining=JoinPieces(byte_fallback=True))


def _sentencepiece(file: _File) -> Model:
    """Unlike sentencepiece, llama.cpp cuts out a user-defined piece as it does a special token."""
    is_bpe, unknown = file.kind == "llama", file.role("unk")
    kinds = [kind if kind == PieceType.NORMAL else PieceType.BYTE for kind in file.types]
    pieces = list(zip(file.names, file.numbers("scores", 0.0), kinds, strict=True))
    table = file.keys.get(PREFIX + "precompiled_charsmap", np.zeros(0, np.uint8)).tobytes()
    has_prefix = file.get("add_space_prefix", is_bpe)
    normalizing = sentencepiece.Normalizing(b"", has_prefix, False)
    if not is_bpe:
        squeezes = file.get("remove_extra_whitespaces", False)
        normalizing = sentencepiece.Normalizing(table, has_prefix, squeezes)
    byte_ids = byte_fallback_ids(file.ids, SPACE_MARK) if is_bpe else ()
    alphabet = PieceAlphabet(SPACE_MARK, unknown=unknown, fuse_unknown=True, byte_ids=byte_ids)
    model = sentencepiece.model_of(pieces, file.ids, alphabet, is_bpe, normalizing)
    joining = JoinPieces(byte_fallback=is_bpe, start="space" if has_prefix else "keep")
    return replace(model.with_added_tokens(file.added_tokens()), joining=joining)


def _wordpiece(file: _File) -> Model:
    """The file marks the tokens that start a word, and not those that go on with one."""
    names = [
        name if kind != PieceType.NORMAL and name[0] != SPACE_MARK else _bert_name(name)
        for name, kind in zip(file.names, file.types, strict=True)
    ]
    if (unknown := file.role("unk")) is None:
        raise ValueError("it has no unknown token")
    lowercase = file.get("normalizer.lowercase", True)
    normalizer = Bert(True, True, file.get("normalizer.strip_accents", lowercase), lowercase)
    added = tuple(replace(token, text=names[token.id]) for token in file.added_tokens())
    file.names = names
    return bert_model(names, names[unknown], normalizer).with_added_tokens(added)


def _bert_name(name: str) -> str:
    return name[1:] if name[0] == SPACE_MARK else f"##{name}"


_READERS = {"llama": _sentencepiece, "t5": _sentencepiece, "bert": _wordpiece, "gemma4": _gemma4}


def _with_settings(model: Model, file: _File, adds_bos: bool) -> Model:
    """Some files give a role to an ordinary token, such as a comma, which must stay ordinary."""
    special = {token.id for token in model.added_tokens if token.reachable}
    settings: dict[str, Any] = {
        f"{role}_token": file.names[id]
        for role in ROLE_KEYS
        if (id := file.role(role)) is not None
        if id in special or re.fullmatch(r"<.{1,40}>", file.names[id])
    }
    if file.kind == "bert":
        settings.pop("bos_token", None)
        ends = {role: [settings[f"{role}_token"], file.role(role)] for role in ("cls", "sep")}
        model = replace(model, template=Template({"type": "BertProcessing", **ends}))
        settings["model_input_names"] = ["input_ids", "token_type_ids", "attention_mask"]
    else:
        defaults = {"add_bos_token": adds_bos, "add_eos_token": file.kind == "t5"}
        settings |= {key: True for key, default in defaults.items() if file.get(key, default)}
    templates = {
        key.removeprefix(TEMPLATE)[1:] or "default": file.get(key, "", "")
        for key in file.keys
        if key == TEMPLATE or key.startswith(f"{TEMPLATE}.")
    }
    if templates:
        settings["chat_template"] = (
            templates["default"] if [*templates] == ["default"] else templates
        )
    return with_settings(model, settings, Names(model).id_of)
