"""Loads a tokenizer from a file, a folder or a name on the Hub.

`load` locates the main file, and reads the side files beside it. It then tells the format from the
main file's content, parses it, and adds what only the side files say. Each format is imported when
a file needs it, so a rank file loads without a JSON parser.
"""

import codecs
import errno
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tokkit._formats import objects, tiktoken
from tokkit._formats.file_names import (
    CONFIG,
    GGUF_MAGIC,
    GPT2_MERGES,
    GPT2_VOCAB,
    HUGGINGFACE,
    MAIN_FILES,
    MODEL,
    SENTENCEPIECE,
    SIDE_FILES,
    TEKKEN,
    Location,
    kind_of,
)
from tokkit._formats.shared.files import (
    STDIN,
    check_finished,
    errors_naming,
    opened,
    read_all,
    read_file,
)
from tokkit._formats.shared.templates import with_settings_file
from tokkit._formats.transformers.side_files import SideFiles, read_folder
from tokkit._model import Model, WordPiece
from tokkit._model.building import (
    SpecialTokens,
    check_special_tokens,
    validated,
    with_special_tokens,
)
from tokkit._pretokenize.patterns.named import PatternLike, resolve_pattern
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime.allocation import collector_paused
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import DataError, import_extra

_BERT = SideFiles(family="Bert")  # for a list of tokens under another name than vocab.txt

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_SAY_ALL = (HUGGINGFACE, TEKKEN, *SENTENCEPIECE)
_SUFFIXES = (".json", ".tiktoken", ".txt", ".model", ".bpe", ".gguf")


def load(
    source: StrPath | object,
    pattern: PatternLike,
    special_tokens: SpecialTokens,
    revision: str | None = None,
    subfolder: str | None = None,
) -> Model:
    replacement = None if pattern == "auto" else resolve_pattern(pattern)
    if special_tokens is not None and not isinstance(special_tokens, Mapping):
        special_tokens = check_special_tokens(special_tokens)
    if isinstance(source, str) and source in objects.TIKTOKEN_NAMES and not Path(source).exists():
        source = import_extra("tiktoken", "tiktoken", f"Names such as {source}").get_encoding(
            source
        )
    if isinstance(source, str | os.PathLike):
        model = _load_files(locate(source, revision, subfolder), pattern != "auto", special_tokens)
    elif revision is not None or subfolder is not None:
        raise ValueError("revision and subfolder are for a name on the Hub: leave them out")
    else:
        model = _load_object(source, pattern != "auto", special_tokens)
    if pattern == "auto":
        return model
    if not model.alphabet.is_byte_level:
        raise DataError("pattern= (--pattern) is only for a byte-level tokenizer: leave it out")
    return model.with_pattern(replacement)


def _load_files(location: Location, has_pattern: bool, special_tokens: SpecialTokens) -> Model:
    side = read_side_files(location)
    with errors_naming(location.path):
        model = validated(_parse(location, has_pattern, special_tokens, side))
        if side is None and isinstance(model.algorithm, WordPiece) and not model.added_tokens:
            side = _BERT if location.path.suffix.lower() == ".txt" else None
        if side is not None:
            from tokkit._formats.transformers.settings import completed  # on first use

            model = completed(model, side, location)
        model = with_special_tokens(model, special_tokens)
        model = with_settings_file(model, location.path)
        if model.pipeline.normalizers or model.pipeline.splits:
            Splitter(model.pipeline)  # It refuses a normalizer or a token that it can't follow.
    return model


def _load_object(source: Any, has_pattern: bool, special_tokens: SpecialTokens) -> Model:
    if objects.is_instance(source, "tiktoken", "Encoding"):
        read = partial(objects.model_of_encoding, source, has_pattern)
    elif objects.is_instance(source, "tokenizers", "Tokenizer"):
        read = partial(objects.model_of_backend, source)
    elif objects.is_instance(source, "transformers", "PreTrainedTokenizerBase"):
        from tempfile import TemporaryDirectory

        with TemporaryDirectory() as folder:
            objects.save_transformers(source, Path(folder))
            return _load_files(_in_folder(Path(folder)), has_pattern, special_tokens)
    else:
        raise TypeError(
            "source must be a path, a name, or a tokenizer of transformers, tokenizers or "
            f"tiktoken, not {type(source).__name__}"
        )
    try:
        return with_special_tokens(read(), special_tokens)
    except ValueError as error:
        raise DataError(f"can't load this {type(source).__name__}: {error}") from None


def load_main_file(path: Path, like: Model) -> Model:
    """Read a file without its side files. The special tokens that it needs are those of `like`."""
    with errors_naming(path):
        return validated(
            _parse(Location(path, None), True, {t.text: t.id for t in like.added_tokens}, None)
        )


def _parse(
    location: Location, has_pattern: bool, special_tokens: SpecialTokens, side: SideFiles | None
) -> Model:
    path = location.path
    if path.name in (GPT2_VOCAB, GPT2_MERGES):
        vocab, merges = path.with_name(GPT2_VOCAB), path.with_name(GPT2_MERGES)
        if vocab.exists() and merges.exists():
            specials = tuple(special_tokens or ())
            return _parse_gpt2(read_file(vocab), read_file(merges), has_pattern, specials, side)
        if path.name == GPT2_VOCAB and not re.search(
            rb'"(model|merges|vocab)"\s*:\s*[{\[]', read_file(path)
        ):
            raise ValueError(
                f"it has no {GPT2_MERGES} beside it. If the model has such a file, put it there. "
                "A vocabulary without merges, such as wav2vec2's, is not supported"
            )
    with opened(path) as file:
        if file.peek(len(GGUF_MAGIC)).startswith(GGUF_MAGIC):  # It may have many gigabytes.
            from tokkit._formats import gguf

            return gguf.parse(file, has_pattern)
        data = read_all(file)
    is_text_file = path.suffix.lower() == ".txt"
    if re.match(rb"\s*\{", data):
        if model := _parse_json(data):
            return model
    elif tiktoken.is_rank_file(data):
        return tiktoken.parse(data, has_pattern, special_tokens)
    elif data.startswith(b"\n") and not is_text_file:  # the tag of a model's first piece
        from tokkit._formats import sentencepiece

        if model := sentencepiece.parse(data, None if location.stands_alone else side):
            return model
        raise ValueError("it is cut off or damaged, if it is a SentencePiece model")
    elif is_text_file:
        from tokkit._formats import wordpiece

        if model := wordpiece.parse(data, side or _BERT):
            return model
    if path.name in SIDE_FILES:
        raise ValueError("it holds only a tokenizer's settings: load its folder")
    raise ValueError(f"it is not a tokenizer: {_what_it_is(data)}")


def _what_it_is(data: bytes) -> str:
    if not data.strip():
        return "it is empty, so fetch it again"
    if data.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, so run `git lfs pull` in its repository"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "it is in UTF-16, so save it as UTF-8"
    return (
        "expected a GGUF file, a SentencePiece model, or in UTF-8 a tokenizer.json, a tiktoken "
        "rank file, "
        f"Tekken, pairs or TokenGeeX JSON, {GPT2_VOCAB} with {GPT2_MERGES} beside it, or a .txt "
        "file with a WordPiece token on each line, [UNK] among them"
    )


def _parse_json(data: bytes) -> Model | None:
    """The model, or None if the JSON object is in none of the formats."""
    import msgspec

    from tokkit._formats import huggingface, pairs, tekken, tokengeex

    with _as_builtin_errors(), collector_paused():
        document = msgspec.json.decode(data)
        if isinstance(document.get("model"), dict):
            return huggingface.parse(document)
        if isinstance(document.get("merges"), dict):
            return pairs.parse(document)
        if isinstance(document.get("config"), dict) and "vocab" in document:
            return tekken.parse(document)
        if isinstance(document.get("vocab"), list):
            return tokengeex.parse(document)
    return None


def _parse_gpt2(
    vocab_json: bytes,
    merges_text: bytes,
    has_pattern: bool,
    special_tokens: tuple[str, ...],
    side: SideFiles | None,
) -> Model:
    from tokkit._formats import gpt2

    with _as_builtin_errors(), collector_paused():
        return gpt2.parse(vocab_json, merges_text, has_pattern, special_tokens, side or SideFiles())


@contextmanager
def _as_builtin_errors() -> Iterator[None]:
    import msgspec

    try:
        yield
    except msgspec.ValidationError as error:
        raise TypeError(str(error)) from None
    except msgspec.DecodeError as error:
        raise ValueError(f"it is cut off or damaged ({error})") from None


def locate(source: StrPath, revision: str | None, subfolder: str | None) -> Location:
    path = Path(source).expanduser()
    if not path.exists() and path != STDIN:
        is_name = isinstance(source, str) and _HUB_NAME.fullmatch(source)
        if not is_name or path.suffix in _SUFFIXES:
            raise FileNotFoundError(errno.ENOENT, "No such file or folder", os.fspath(source))
        from tokkit._formats.hub import download  # on first use, since its imports are slow

        path = download(os.fspath(source), revision, subfolder)
        return Location(path, kind_of(path.name))
    if revision is not None:
        raise ValueError(f"revision is for a name on the Hub, but {path} is on this machine")
    if path.is_dir():
        return _in_folder(path / (subfolder or ""))
    if subfolder:
        raise ValueError(f"subfolder is for a folder or a name on the Hub, but {path} is a file")
    if path.suffix == ".model" and not any(path.with_name(k.name).exists() for k in MAIN_FILES):
        return Location(path, kind_of(MODEL), True)  # Side files can then only be its own.
    return Location(path, kind_of(path.name), stands_alone=path.name in _SAY_ALL)


def _in_folder(folder: Path) -> Location:
    present = [kind for kind in MAIN_FILES if (folder / kind.name).exists()]
    whole = [kind for kind in present if all((folder / name).exists() for name in kind.needs)]
    if kind := next(iter(whole or present), None):
        return Location(folder / kind.name, kind)
    names = ", ".join(kind.name for kind in MAIN_FILES)
    reason = f"The folder holds none of {names}" if folder.is_dir() else "No such folder"
    raise FileNotFoundError(errno.ENOENT, reason, os.fspath(folder))


def read_side_files(location: Location) -> SideFiles | None:
    """None if there is nothing to add to the main file."""
    if location.kind is None or not location.kind.of_transformers:
        return None
    check_finished(location.path.parent / CONFIG)
    side = read_folder(location.path.parent)
    if side.class_name is None:
        side = replace(side, family=location.kind.default_class)
    return None if side == SideFiles() else side
