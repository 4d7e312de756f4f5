"""Each library's fastest way to encode a batch and a line, given the same tokenizer."""

import base64
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bench import peers
from bench.texts import END
from bench.trials import CORES, Figures

PEERS = ("gigatoken", "fastokens", peers.TOKENIZERS_1, "tokie", "tiktoken", "tokenizers")


class Encoder(NamedTuple):
    batch: Callable[[list[str]], Any]
    line: Callable[[str], object]
    count: Callable[[Any], int]  # the ids in a batch's result


class Calls(NamedTuple):
    encode: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]


def export(source: str, folder: str) -> Figures:
    """Put a tokenizer's tokenizer.json in the folder, and what tiktoken needs beside it."""
    from huggingface_hub import hf_hub_download

    import tokkit

    file = source if Path(source).is_file() else hf_hub_download(source, "tokenizer.json")
    tokenizer = tokkit.Tokenizer.load(file)
    if file.endswith(".json"):
        Path(folder, "tokenizer.json").write_bytes(Path(file).read_bytes())
    else:
        tokenizer.save(Path(folder, "tokenizer.json"))
    tokenizer.save(Path(folder, "ranks.tiktoken"), "tiktoken")
    settings = {"pat_str": tokenizer.pattern, "special_tokens": tokenizer.special_tokens}
    if tokenizer.pattern == tokkit.GPT2_PATTERN:  # the possessive spelling that tiktoken ships
        settings["pat_str"] = (
            r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
        )
    Path(folder, "tiktoken.json").write_text(json.dumps(settings))
    return {}


def open_encoder(peer: str, folder: str) -> Encoder:
    library, file = peers.load(peer), f"{folder}/tokenizer.json"
    if peer == "tokkit":
        tokenizer = library.Tokenizer.load(file)
        return Encoder(tokenizer.encode_batch, tokenizer.encode, lambda flat: len(flat[0]))
    if peer == "gigatoken":
        tokenizer = library.Tokenizer(file)
        return Encoder(tokenizer.encode_batch, tokenizer.encode, _total_length)
    if peer == "fastokens":
        tokenizer = library.Tokenizer.from_file(file)
        return Encoder(
            tokenizer.encode_batch_flat, tokenizer.encode, lambda flat: len(flat[0]) // 4
        )
    if peer == "tokie":
        tokenizer = library.Tokenizer.from_json(file)
        return Encoder(tokenizer.encode_batch_flat, tokenizer.encode, lambda flat: len(flat[0]))
    if peer == "tiktoken":
        lines = map(bytes.split, Path(folder, "ranks.tiktoken").read_bytes().splitlines())
        ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
        settings = json.loads(Path(folder, "tiktoken.json").read_text())
        tokenizer = library.Encoding("measured", mergeable_ranks=ranks, **settings)
        batch = partial(tokenizer.encode_ordinary_batch, num_threads=CORES)
        return Encoder(batch, tokenizer.encode_ordinary, _total_length)
    tokenizer = library.Tokenizer.from_file(file)
    if peer == peers.TOKENIZERS_1:
        tokenizer = tokenizer.compile()
        return Encoder(tokenizer.encode_batch, tokenizer.encode, _total_length)
    return Encoder(tokenizer.encode_batch_fast, tokenizer.encode, _total_length)


def rank_file_loader(peer: str, path: str, pattern: str, pat_str: str) -> Callable[[], Calls]:
    """Import the library, and return a function that loads the rank file with one special token.

    For gigatoken, `path` may also be a tokenizer.json.
    """
    specials = {END: len(Path(path).read_bytes().splitlines())}
    if peer == "tokkit":
        from tokkit import Tokenizer

        def load() -> Calls:
            tokenizer = Tokenizer.load(path, pattern=pattern, special_tokens=specials)
            return Calls(tokenizer.encode, tokenizer.decode)

    elif peer == "tiktoken":
        from tiktoken import Encoding
        from tiktoken.load import load_tiktoken_bpe

        os.environ["TIKTOKEN_CACHE_DIR"] = ""  # or it would also copy the file into its cache

        def load() -> Calls:
            ranks = load_tiktoken_bpe(path)
            encoding = Encoding("", pat_str=pat_str, mergeable_ranks=ranks, special_tokens=specials)
            return Calls(encoding.encode_ordinary, encoding.decode)

    else:
        kind = peers.load(peer).Tokenizer
        import numpy  # noqa: F401  # gigatoken would import it in its first call

        def load() -> Calls:
            is_json = path.endswith(".json")
            backend = (
                kind(path) if is_json else kind.from_tiktoken(path, pattern, specials)
            ).backend
            to_array, to_bytes = backend.encode, backend.decode
            return Calls(
                lambda text: to_array(text).tolist(),
                lambda ids: to_bytes(ids).decode("utf-8", "replace"),
            )

    return load


def _total_length(rows: Any) -> int:
    return sum(map(len, rows))
