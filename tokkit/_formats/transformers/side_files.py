"""Reads the files in which transformers keeps a tokenizer's settings and added tokens.

They are read before the main file, because some vocabularies can't be parsed without them. They
are only ever data: a class's name picks defaults from a table, and `auto_map` is dropped.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tokkit._formats import file_names as names
from tokkit._formats.shared.files import (
    errors_naming,
    read_file,
    read_object,
)
from tokkit._formats.transformers.classes import CLASSES, family_of
from tokkit._model import AddedToken
from tokkit._model.settings import (
    EXTRA_TOKENS,
    LISTED_TOKENS,
    NO_LIMIT,
    checked_settings,
    is_token_key,
    named_tokens,
)
from tokkit._model.template import Json
from tokkit._runtime.errors import DataError

_ADVICE = ". Correct the file, or remove it"
# These keys describe the files, or the program that wrote them, and not the tokenizer. So does any
# key that ends in `_file`.
_NOT_SETTINGS = {
    *("added_tokens_decoder", "auto_map", "backend", "fast_tokenizer_files", "files_loaded"),
    *("from_slow", "init_inputs", "is_local", "local_files_only", "max_len", "name_or_path"),
    *("model_specific_special_tokens", "token", "tokenizer_class", "trust_remote_code"),
    *("special_tokens_pattern", "use_auth_token", "vocab_size"),
}


@dataclass(frozen=True)
class SideFiles:
    given: Json = field(default_factory=dict)  # the settings that the files state
    family: str | None = None  # the key in `CLASSES`
    numbered: tuple[AddedToken, ...] = ()  # the added tokens that they list, in the order of ids
    flagged: tuple[AddedToken, ...] = ()  # the tokens that a setting writes out with their flags
    class_name: str | None = None  # the tokenizer's class or the model's type, as they name it
    model_vocab_size: int | None = field(default=None, compare=False)  # from config.json

    @property
    def settings(self) -> Json:
        """The class's defaults, overruled by the files."""
        return (CLASSES[self.family].defaults if self.family else {}) | self.given

    @property
    def tokenizer_class(self) -> str | None:
        """The name of the class, if it is one whose ways are known."""
        if self.family is None or self.class_name is None:
            return None
        return self.class_name if "Tokenizer" in self.class_name else f"{self.family}Tokenizer"

    @property
    def tokens(self) -> list[AddedToken]:
        """All tokens that are listed or named. Those that are only named have the id -1."""
        named = named_tokens(self.settings)
        roles = {value for key, value in self.settings.items() if _is_role(key, value)}
        tokens = {t.text: replace(t, special=t.special or t.text in roles) for t in self.numbered}
        flagged = {token.text: token for token in self.flagged}
        takes_space = self.family in ("MPNet", "Roberta", "XLMRoberta")
        for text in named:
            lstrip = takes_space and text == self.settings["mask_token"]
            tokens.setdefault(text, flagged.get(text, AddedToken(text, -1, lstrip=lstrip)))
        return list(tokens.values())


def _is_role(key: str, value: Any) -> bool:
    return is_token_key(key) and isinstance(value, str)


def read_folder(folder: Path) -> SideFiles:
    with errors_naming(folder / names.CONFIG, _ADVICE):
        config = read_object(folder / names.CONFIG)
        settings, named = settings_in(config), _token_objects(config)
        listed = config.get("added_tokens_decoder") or {}
        numbered = [_token(entry, int(id), special=False) for id, entry in listed.items()]
    if "added_tokens_decoder" not in config:  # With that key, transformers ignores the older files.
        with errors_naming(folder / names.SPECIAL_TOKENS_MAP, _ADVICE):
            older = read_object(folder / names.SPECIAL_TOKENS_MAP)
            settings, named = _joined(settings, settings_in(older)), named + _token_objects(older)
    if templates := _chat_templates(folder):
        settings["chat_template"] = (
            templates["default"] if [*templates] == ["default"] else templates
        )
    flagged = tuple(_token(entry | {"special": True}, -1, special=True) for entry in named)
    model = _model_config(folder)
    name = config.get("tokenizer_class") or model.get("tokenizer_class") or model.get("model_type")
    name = name if isinstance(name, str) else None
    size = size if type(size := model.get("vocab_size")) is int else None
    side = SideFiles(settings, name and family_of(name), (), flagged, name, size)
    if "added_tokens_decoder" not in config:
        with errors_naming(folder / names.ADDED_TOKENS, _ADVICE):
            specials = set(named_tokens(side.settings))
            for text, id in read_object(folder / names.ADDED_TOKENS).items():
                numbered.append(_token({"content": text}, id, text in specials))
    return replace(side, numbered=tuple(sorted(numbered, key=lambda token: token.id)))


def settings_in(config: Json) -> Json:
    kept = {k: v for k, v in config.items() if k not in _NOT_SETTINGS and not k.endswith("_file")}
    length = kept.pop("model_max_length", config.get("max_len"))
    if not (isinstance(length, int | float) and length > NO_LIMIT):
        kept["model_max_length"] = length
    return {
        key: None if is_token_key(key) and value == "" else value
        for key, value in checked_settings(kept).items()
        if is_token_key(key) or value not in (None, [], {})
    }


def _joined(settings: Json, older: Json) -> Json:
    """special_tokens_map.json wins, except that the two lists of tokens are joined."""
    listed = list(dict.fromkeys([*settings.get(LISTED_TOKENS, ()), *older.get(LISTED_TOKENS, ())]))
    return settings | older | ({LISTED_TOKENS: listed} if listed else {})


def _token_objects(config: Json) -> list[Json]:
    """The tokens that are written as objects. `settings_in` has checked that each has a text."""
    entries = [value for key, value in config.items() if is_token_key(key)]
    for key, value in config.items():
        entries += value if key in (LISTED_TOKENS, EXTRA_TOKENS) and isinstance(value, list) else []
    return [entry for entry in entries if isinstance(entry, dict)]


def _token(entry: Json, id: int, special: bool) -> AddedToken:
    text, special = entry["content"], bool(entry.get("special", special))
    if not isinstance(text, str) or type(id) is not int:
        raise TypeError(f"an added token needs a text and an id, not {text!r} and {id!r}")
    for key in "lstrip", "normalized", "rstrip", "single_word", "special":
        if not isinstance(entry.get(key) or False, int):
            raise TypeError(f"{key} must be true or false, not {entry[key]!r:.60}")
    strips = bool(entry.get("lstrip")), bool(entry.get("rstrip"))
    normalized, single_word = entry.get("normalized", not special), entry.get("single_word")
    return AddedToken(text, id, special, *strips, bool(normalized), single_word=bool(single_word))


def chat_template_files(folder: Path) -> dict[str, Path]:
    files = {"default": folder / names.CHAT_TEMPLATE}
    files |= {path.stem: path for path in sorted((folder / names.CHAT_TEMPLATES).glob("*.jinja"))}
    return {name: path for name, path in files.items() if path.is_file()}


def _chat_templates(folder: Path) -> dict[str, str]:
    templates = {}
    for name, path in chat_template_files(folder).items():
        with errors_naming(path, _ADVICE):
            templates[name] = read_file(path).decode().replace("\r\n", "\n")
    return templates


def _model_config(folder: Path) -> Json:
    try:
        with errors_naming(folder / names.MODEL_CONFIG, _ADVICE):
            return read_object(folder / names.MODEL_CONFIG)
    except DataError:
        # It may be another program's file. Beside a tokenizer.json, no id depends on it.
        others = (folder / kind.name for kind in names.MAIN_FILES if kind.of_transformers)
        if (folder / names.HUGGINGFACE).exists() or not any(map(Path.exists, others)):
            return {}
        raise
