"""Finds a tokenizer's files, tells their format from their content, and reads the model."""

import codecs
import errno
import io
import os
import re
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path

from tokkit._formats import tiktoken
from tokkit._formats.file_names import GPT2_MERGES, GPT2_VOCAB, HUGGINGFACE, IN_FOLDER
from tokkit._model import Model
from tokkit._model.building import SpecialTokens, with_special_tokens
from tokkit._model.validation import check_special_tokens, validated
from tokkit._pretokenize.patterns import PatternLike, resolve_pattern
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import DataError

MAX_FILE_BYTES = 1 << 28
_STDIN = Path("-")
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_SUFFIXES = (".json", ".tiktoken", ".txt", ".model", ".bpe")


def load(source: StrPath, pattern: PatternLike, special_tokens: SpecialTokens) -> Model:
    replacement = None if pattern == "auto" else resolve_pattern(pattern)
    if special_tokens is not None and not isinstance(special_tokens, Mapping):
        special_tokens = check_special_tokens(special_tokens)
    path = _locate(source)
    try:
        model = validated(_parse(path, pattern != "auto", special_tokens))
        model = with_special_tokens(model, special_tokens)
    except KeyError as error:
        raise DataError(f"can't load {path}: it lacks the key {error}") from None
    except RecursionError:
        raise DataError(f"can't load {path}: its JSON is nested too deeply") from None
    except (TypeError, AttributeError) as error:
        raise DataError(f"can't load {path}: a value has the wrong type ({error})") from None
    except ValueError as error:
        raise DataError(f"can't load {path}: {error}") from None
    return model if pattern == "auto" else model.with_pattern(replacement)


def _parse(path: Path, has_pattern: bool, special_tokens: SpecialTokens) -> Model:
    if path.name in (GPT2_VOCAB, GPT2_MERGES):
        vocab, merges = path.with_name(GPT2_VOCAB), path.with_name(GPT2_MERGES)
        if vocab.exists() and merges.exists():
            from tokkit._formats import json_files  # on first use, since rank files don't need it

            return json_files.parse_gpt2(_read(vocab), _read(merges), tuple(special_tokens or ()))
    data = _read(path)
    if re.match(rb"\s*\{", data):
        from tokkit._formats import json_files

        if model := json_files.parse(data):
            return model
    elif tiktoken.is_rank_file(data):
        return tiktoken.parse(data, has_pattern, special_tokens)
    raise ValueError(
        "it is not a tokenizer in UTF-8: expected a tokenizer.json, a tiktoken rank file, Tekken, "
        f"pairs or TokenGeeX JSON, or {GPT2_VOCAB} with {GPT2_MERGES} beside it"
    )


def _read(path: Path) -> bytes:
    data = io.BytesIO()
    with nullcontext(sys.stdin.buffer) if path == _STDIN else path.open("rb") as file:
        while data.write(file.read(1 << 20)):  # reading up to the limit at once would allocate it
            if data.tell() > MAX_FILE_BYTES:
                raise ValueError(f"a tokenizer file can have at most {MAX_FILE_BYTES:,} bytes")
    return data.getvalue().removeprefix(codecs.BOM_UTF8)


def _locate(source: StrPath) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        for name in IN_FOLDER:
            if (path / name).exists():
                return path / name
        reason = f"The folder holds none of {', '.join(IN_FOLDER)}"
        raise FileNotFoundError(errno.ENOENT, reason, os.fspath(source))
    if path.exists() or path == _STDIN:
        return path
    if isinstance(source, str) and _HUB_NAME.fullmatch(source) and path.suffix not in _SUFFIXES:
        return _download(source)
    raise FileNotFoundError(errno.ENOENT, "No such file or folder", os.fspath(source))


def _download(name: str) -> Path:
    """A cached copy is used without asking the Hub, so that a name keeps its ids."""
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(name, HUGGINGFACE)
    if isinstance(cached, str):
        return Path(cached)
    try:
        try:
            return Path(hub.hf_hub_download(name, HUGGINGFACE))
        except hub.errors.EntryNotFoundError:
            hub.hf_hub_download(name, GPT2_MERGES)
            return Path(hub.hf_hub_download(name, GPT2_VOCAB))
    except (OSError, ValueError, hub.errors.EntryNotFoundError) as error:
        cause = str(error).strip().partition("\n")[0]
        reason = f"No such file or folder, and the Hugging Face Hub gave no tokenizer ({cause})"
        raise FileNotFoundError(errno.ENOENT, reason, name) from None
