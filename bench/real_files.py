"""Finds real tokenizer files by name, and opens each with the tool that judges it."""

import base64
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bench import peers
from bench.trials import CORES

AS_JSON = ".json"  # after the name of a .model file, it asks for transformers's conversion of it
_RANK_PATTERNS = {"llama3": "llama3", "llama4": "o200k", "qwen": "qwen2"}

Batch = Callable[[list[str]], list[list[int]]]


class Judge(NamedTuple):
    name: str
    encode: Batch
    special: str  # what tokkit's `special=` must be, to ask it the same
    decode: Callable[[list[int]], str] | None = None
    by_word: Callable[[str], list[int]] | None = None  # for sentencepiece's Unigram


def locate(name: str, folder: str) -> str:
    """A path, a file in $TOKKIT_MODELS, a model on the Hub, or `owner/model/file` on the Hub."""
    from huggingface_hub import hf_hub_download

    if name.endswith(".model" + AS_JSON):
        return _converted(locate(name.removesuffix(AS_JSON), folder), Path(folder, name))
    for path in Path(name), Path(os.environ.get("TOKKIT_MODELS", "."), name):
        if path.is_file():
            return str(path)
    if "/" not in name and "." in name:
        raise ValueError(f"{name} is no file, nor one in $TOKKIT_MODELS")
    repo, _, file = name.rpartition("/") if name.count("/") > 1 else (name, "", "tokenizer.json")
    return hf_hub_download(repo, file)


def _converted(model: str, path: Path) -> str:
    from transformers import LlamaTokenizer

    (folder := path.with_suffix("")).mkdir(parents=True)
    (folder / "tokenizer.model").write_bytes(Path(model).read_bytes())
    LlamaTokenizer.from_pretrained(folder).backend_tokenizer.save(str(path))
    return str(path)


def open_judge(file: str) -> Judge:
    if file.endswith(".model"):
        return _sentencepiece(file)
    if file.endswith(".tiktoken"):
        return _tiktoken(file)
    if Path(file).name == "tekken.json":
        from mistral_common.tokens.tokenizers.tekken import Tekkenizer

        tekken = Tekkenizer.from_file(file)
        return Judge(
            "mistral-common", lambda ts: [tekken.encode(t, False, False) for t in ts], "text"
        )
    import tokenizers

    if file.endswith("vocab.txt"):
        from transformers import BertTokenizer

        judge = BertTokenizer.from_pretrained(Path(file).parent).backend_tokenizer
    else:
        judge = tokenizers.Tokenizer.from_file(file)
    judge.no_padding()
    judge.no_truncation()
    return Judge(
        "tokenizers",
        lambda texts: [e.ids for e in judge.encode_batch_fast(texts, add_special_tokens=False)],
        "match",
        lambda ids: judge.decode(ids, skip_special_tokens=False),
    )


def open_tokenizers_1(file: str) -> Judge:
    """It is many times as fast as version 0.23, but refuses some files."""
    document = json.loads(Path(file).read_bytes()) | {"padding": None, "truncation": None}
    judge = peers.load(peers.TOKENIZERS_1).Tokenizer.from_str(json.dumps(document)).compile()
    return Judge(
        "tokenizers 1.0",
        lambda texts: [list(e.ids) for e in judge.encode_batch(texts, add_special_tokens=False)],
        "match",
        lambda ids: judge.decode(ids, skip_special_tokens=False),
    )


def _tiktoken(file: str) -> Judge:
    import tiktoken

    from tokkit._pretokenize.patterns.named import NAMED

    lines = map(bytes.split, Path(file).read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    pattern = NAMED[_RANK_PATTERNS[Path(file).stem]].text
    judge = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return Judge("tiktoken", lambda ts: judge.encode_ordinary_batch(ts, num_threads=CORES), "text")


def _sentencepiece(file: str) -> Judge:
    from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2

    judge = SentencePieceProcessor(model_file=file, num_threads=CORES)
    message = sentencepiece_model_pb2.ModelProto.FromString(Path(file).read_bytes())
    if message.trainer_spec.model_type != message.trainer_spec.UNIGRAM:
        return Judge("sentencepiece", judge.encode, "text")
    spec = message.normalizer_spec
    spec.precompiled_charsmap, spec.add_dummy_prefix, spec.remove_extra_whitespaces = (
        b"",
        False,
        False,
    )
    bare = SentencePieceProcessor(model_proto=message.SerializeToString())
    known: dict[str, list[int]] = {}

    def by_word(text: str) -> list[int]:
        words = re.findall("▁?[^▁]+|▁", judge.normalize(text))
        known.update({word: bare.encode(word) for word in set(words) if word not in known})
        return [id for word in words for id in known[word]]

    return Judge("sentencepiece", judge.encode, "text", by_word=by_word)
