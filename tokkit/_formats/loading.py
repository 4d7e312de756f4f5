"""Tells the format of a tokenizer's files from their content, and reads the model."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path

from tokkit._formats import settings_file, tiktoken
from tokkit._formats.file_names import GPT2_MERGES, GPT2_VOCAB, SIDE_FILES
from tokkit._formats.locating import Location, locate
from tokkit._formats.reading import errors_naming, read_file
from tokkit._formats.side_files import SideFiles, read_side_files
from tokkit._model import Model, WordPiece
from tokkit._model.building import SpecialTokens, with_special_tokens
from tokkit._model.validation import check_special_tokens, validated
from tokkit._pretokenize.patterns import PatternLike, resolve_pattern
from tokkit._pretokenize.splitter import Splitter
from tokkit._runtime.atomic_files import StrPath

_BERT = SideFiles(family="Bert")  # for a list of tokens under another name than vocab.txt


def load(
    source: StrPath,
    pattern: PatternLike,
    special_tokens: SpecialTokens,
    revision: str | None = None,
    subfolder: str | None = None,
) -> Model:
    replacement = None if pattern == "auto" else resolve_pattern(pattern)
    if special_tokens is not None and not isinstance(special_tokens, Mapping):
        special_tokens = check_special_tokens(special_tokens)
    location = locate(source, revision, subfolder)
    side = read_side_files(location)
    with errors_naming(location.path):
        model = validated(_parse(location, pattern != "auto", special_tokens, side))
        if side is None and isinstance(model.algorithm, WordPiece) and not model.added_tokens:
            side = _BERT if location.path.suffix.lower() == ".txt" else None
        if side is not None:
            from tokkit._formats.huggingface.completing import completed  # on first use

            model = completed(model, side, location)
        model = with_special_tokens(model, special_tokens)
        model = settings_file.applied(model, location.path)
        if pattern != "auto" and not model.alphabet.is_byte_level:
            raise ValueError(
                "pattern= (--pattern) is only for a byte-level tokenizer: leave it out"
            )
        if model.pipeline.normalizers or model.pipeline.splits:
            Splitter(model.pipeline)  # It refuses a normalizer or a token that it can't follow.
    return model if pattern == "auto" else model.with_pattern(replacement)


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
            from tokkit._formats import json_files  # on first use, since rank files don't need it

            specials = tuple(special_tokens or ())
            return json_files.parse_gpt2(
                read_file(vocab), read_file(merges), has_pattern, specials, side
            )
        if path.name == GPT2_VOCAB and not re.search(
            rb'"(model|merges|vocab)"\s*:\s*[{\[]', read_file(path)
        ):
            raise ValueError(
                f"it has no {GPT2_MERGES} beside it. If the model has such a file, put it there. "
                "A vocabulary without merges, such as wav2vec2's, is not supported"
            )
    data, is_text_file = read_file(path), path.suffix.lower() == ".txt"
    if re.match(rb"\s*\{", data):
        from tokkit._formats import json_files

        if model := json_files.parse(data):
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
        "expected a SentencePiece model, or in UTF-8 a tokenizer.json, a tiktoken rank file, "
        f"Tekken, pairs or TokenGeeX JSON, {GPT2_VOCAB} with {GPT2_MERGES} beside it, or a .txt "
        "file with a WordPiece token on each line, [UNK] among them"
    )
