"""A damaged file must give a result that works, or a `DataError` that names it."""

import base64
import bz2
import gzip
import io
import json
import lzma
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow
import pyarrow.parquet

import tokkit
from bench.formats import WRITERS
from fuzz.choices import Choices
from fuzz.damage import damaged, damaged_bytes, damaged_json
from tokkit import DataError, Tokenizer, WordCounts
from tokkit._counts import counts_file
from tokkit._formats.saving import FORMATS
from tokkit._runtime import limits
from tokkit.data import ShardLoader, Shards

STORED = Path(__file__).parents[1] / "tests" / "stored"
TEXT = "the other then, é中 12<|e|>\r\n thé's"
COMPRESSORS = {
    "": bytes,
    ".gz": lambda data: gzip.compress(data, mtime=0),
    ".bz2": bz2.compress,
    ".xz": lambda data: lzma.compress(data, preset=0),
    ".zst": lambda data: pyarrow.compress(data, "zstd", asbytes=True),
}


def check(choices: Choices) -> None:
    with tempfile.TemporaryDirectory() as folder:
        targets = [tokenizer, tokenizer, corpus, corpus, counts, shards, documents]
        choices.pick(targets)(choices, Path(folder))


@contextmanager
def may_refuse(folder: Path) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        assert str(folder) in str(error)


def tokenizer(choices: Choices, folder: Path) -> None:
    files = choices.pick(_tokenizer_files())
    victim = choices.pick(list(files))
    for name, data in files.items():
        damage = damaged if name.endswith(".json") else damaged_bytes
        (folder / name).write_bytes(damage(choices, data) if name == victim else data)
    with may_refuse(folder):
        pattern = "gpt2" if victim.endswith(".tiktoken") else "auto"
        specials = choices.pick([["<|e|>"], [], None, {"<|e|>": 300}, ["a", "th"]])
        loaded = Tokenizer.load(folder, pattern=pattern, special_tokens=specials)
        try:
            ids = loaded.encode(TEXT, special="match")
        except ValueError as error:
            assert "no token for byte" in str(error)
            return
        loaded.decode(ids)
        _check_saved(loaded, ids, folder / "saved", choices.pick(list(FORMATS)))


def _check_saved(loaded: Tokenizer, ids: list[int], folder: Path, format: str) -> None:
    try:
        loaded.save(folder, format)
    except ValueError as error:
        assert "can't save" in str(error)
        return
    if format in (
        "huggingface",
        "pairs",
        "tokengeex",
        "wordpiece",
    ):  # these hold all that decides the ids
        try:
            assert Tokenizer.load(folder).encode(TEXT, special="match") == ids
        except DataError as error:
            raise AssertionError("what was saved can't be loaded") from error


@cache
def _tokenizer_files() -> list[dict[str, bytes]]:
    def saved(tokenizer: Tokenizer, format: str) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory() as folder:
            tokenizer.save(folder, format, allow_differences=True)
            paths = sorted(Path(folder).iterdir())
            return {path.name: path.read_bytes() for path in paths if "config" not in path.name}

    def bpe(**options: Any) -> Tokenizer:
        return tokkit.bpe.train(iter([TEXT]), 262, special_tokens=["<|e|>"], **options)

    unigram = Tokenizer.load(STORED / "unigram-v1.json", pattern=None, special_tokens=["<|e|>"])
    custom = Tokenizer(bpe().vocab, bpe().merges, None, r"(?:\w+)|[^a]", normalize=["crlf", "nfc"])
    paths = sorted([*STORED.glob("pieces-*"), *STORED.glob("wordpiece-*")])
    families = {path: Tokenizer.load(path) for path in paths}
    return [
        *(saved(bpe(), format) for format in ("huggingface", "tiktoken", "gpt2", "pairs")),
        *(saved(custom, format) for format in ("huggingface", "pairs")),
        *(saved(unigram, format) for format in ("huggingface", "tokengeex")),
        saved(bpe(pattern="cl100k", specials_at="first"), "huggingface"),
        *(saved(each, "huggingface") for each in families.values()),
        *({"tokenizer.model": path.read_bytes()} for path in families if path.suffix == ".model"),
        saved(bpe(), "gguf"),
        saved(families[STORED / "wordpiece-v1.txt"], "gguf"),
        {"vocab.txt": (STORED / "wordpiece-v1.txt").read_bytes()},
        {"tekken.json": _tekken_file(tokkit.bpe.train(iter([TEXT]), 262, pattern="tekken"))},
    ]


def _tekken_file(tokenizer: Tokenizer) -> bytes:
    """tokkit doesn't write this format."""
    sizes = {"default_vocab_size": tokenizer.vocab_size + 2, "default_num_special_tokens": 3}
    document = {
        "config": {"pattern": tokenizer.pattern, "version": "v13", **sizes},
        "vocab": [
            {"rank": rank, "token_bytes": base64.b64encode(token).decode()}
            for rank, token in tokenizer.vocab.items()
        ],
        "special_tokens": [{"rank": 0, "token_str": "<s>"}],
    }
    return json.dumps(document).encode()


def corpus(choices: Choices, folder: Path) -> None:
    records = json.dumps([{"text": TEXT, "id": 1}, {"text": "a\nb", "meta": {"x": []}}, "bare"])
    suffix = choices.pick([".txt", ".jsonl", ".json", *_whole_files()])
    compression = ""
    if suffix in _whole_files():
        data = choices.pick(_whole_files()[suffix])
    else:
        data = TEXT.encode() if suffix == ".txt" else damaged_json(choices, records.encode())
        if suffix == ".jsonl" and isinstance(lines := json.loads(data), list):
            data = "\n".join(map(json.dumps, lines)).encode()
        compression = choices.pick(list(COMPRESSORS))
        data = COMPRESSORS[compression](damaged_bytes(choices, data))
    path = folder / f"corpus{suffix}{compression}"
    path.write_bytes(damaged_bytes(choices, data))
    options = {
        "separator": choices.pick([None, "\n", "<|e|>"])
        if suffix in (".txt", ".tar", ".zip")
        else None,
        "skip_first": choices.pick([0, 0, 1]),
        "encoding": choices.pick(["utf-8"] * 6 + ["utf-16", "latin-1", "shift_jis", "utf-7"]),
        "errors": choices.pick(["strict", "replace", "ignore"]),
        "on_bad": choices.pick(["raise", "skip"]),
    }
    with may_refuse(folder):
        source = tokkit.Corpus(path, **options)
        documents = list(source)
        with patch.object(limits, "BLOCK_SIZE", choices.pick([3, 16, 50])):
            assert list(source) == documents


@cache
def _whole_files() -> dict[str, list[bytes]]:
    """The formats that are damaged only as bytes, by their suffixes."""
    texts = [TEXT, 'a "b"', "a"]

    def parquet(kind: str, **options: Any) -> bytes:
        table = pyarrow.table({"text": pyarrow.array(texts, kind), "id": [1, 2, 3]})
        pyarrow.parquet.write_table(table, file := io.BytesIO(), row_group_size=2, **options)
        return file.getvalue()

    files = {".parquet": [parquet("string"), parquet("string", compression="none")]}
    files[".parquet"].append(parquet("binary", compression="none", use_dictionary=False))
    with tempfile.TemporaryDirectory() as folder:
        for suffix in "csv", "tsv", "arrow", "wet", "tar", "zip":
            WRITERS[suffix](path := Path(folder, f"corpus.{suffix}"), texts)
            files[f".{suffix}"] = [path.read_bytes()]
    return files


def counts(choices: Choices, folder: Path) -> None:
    if choices.one_in(4):  # The checksum of version 2 covers all of the file.
        whole, path = STORED / "words-v2.counts", folder / "words.counts"
        path.write_bytes(damaged_bytes(choices, whole.read_bytes()))
        with may_refuse(folder):
            assert WordCounts.load(path) == WordCounts.load(whole)
        return
    stored = (STORED / "words-v1.counts").read_bytes().removeprefix(counts_file.SIGNATURE)
    line, _, body = stored.partition(b"\n")
    body = damaged_bytes(choices, body)
    line = json.dumps(json.loads(line) | {"crc32": zlib.crc32(body)}).encode()
    path = folder / "words.counts"
    path.write_bytes(counts_file.SIGNATURE + damaged(choices, line) + b"\n" + body)
    with may_refuse(folder):
        loaded = WordCounts.load(path)
        assert all(count > 0 for count in loaded.values())
        with suppress(OverflowError):  # a stated limit
            tokkit.bpe.train(loaded, 270, pattern=loaded.pattern, normalize=loaded.normalize)


def shards(choices: Choices, folder: Path) -> None:
    for path in (STORED / "shards-v1").iterdir():
        data = path.read_bytes()
        (folder / path.name).write_bytes(damaged(choices, data) if path.suffix == ".json" else data)
    state = json.loads(damaged_json(choices, (STORED / "loader-state-v1.json").read_bytes()))
    with may_refuse(folder):
        try:
            loader = ShardLoader(folder, 2, 3)
        except ValueError as error:
            if "one batch for each rank needs" in str(error):
                return
            raise
        try:
            loader.load_state_dict(state)
        except (ValueError, TypeError) as error:
            assert any(word in str(error) for word in ("state", "epoch", "batch"))
        assert {x.shape for x, _ in loader} == {(2, 3)}


def documents(choices: Choices, folder: Path) -> None:
    """Shards of version 2, which record where their documents end."""
    paths = sorted((STORED / "shards-v2").iterdir())
    victim = choices.pick([path for path in paths if path.suffix != ".bin"])
    damage = damaged if victim.suffix == ".json" else damaged_bytes
    for path in paths:
        data = path.read_bytes()
        (folder / path.name).write_bytes(damage(choices, data) if path == victim else data)
    with may_refuse(folder):
        stored = Shards(folder)
        assert sum(map(len, stored)) == sum(map(len, Shards(victim.parent)))
        assert stored.token_bytes.tolist() == Shards(victim.parent).token_bytes.tolist()
        loader = ShardLoader(folder, 2, 3, packing=choices.pick(["best_fit", "stream"]))
        assert {x.shape for x, _ in loader} == {(2, 3)}
