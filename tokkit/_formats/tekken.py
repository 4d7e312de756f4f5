"""Mistral's tekken.json, which tokkit reads but doesn't write.

The file holds ranks as tiktoken uses them, a pattern, and a number of special tokens. The special
tokens take the first ids, so an ordinary token's id is its rank plus that number. The file may list
more ranks than the model uses: the vocabulary ends at `default_vocab_size`.
"""

from binascii import a2b_base64
from typing import Any

import msgspec

from tokkit._formats.tiktoken import implied_by_ranks
from tokkit._model import AddedToken, Model, Template, TextPipeline
from tokkit._model.template import around, processor_as_json
from tokkit._pretokenize.patterns.named import pattern_for

MAX_SPECIAL_TOKENS = 100_000  # The file only gives their number, so its size is no bound on them.
_BOS = "<s>"
_ROLES = {"bos_token": _BOS, "eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"}

# A file of these versions need not list its special tokens, and then has `_EARLY_SPECIAL_TOKENS`.
_EARLY_VERSIONS = ("v1", "v2", "v3", "v7")
_VERSIONS = (*_EARLY_VERSIONS, "v11", "v13", "v15")
_EARLY_SPECIAL_TOKENS = """
<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS]
[TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT]
[/SYSTEM_PROMPT] [TOOL_CONTENT]
"""


class _Config(msgspec.Struct):
    pattern: str
    default_vocab_size: int
    default_num_special_tokens: int
    version: str


class _Token(msgspec.Struct):
    rank: int
    token_bytes: str  # in base64


class _SpecialToken(msgspec.Struct):
    rank: int
    token_str: str


class _File(msgspec.Struct):
    config: _Config
    vocab: list[_Token]
    special_tokens: list[_SpecialToken] | None = None


def parse(document: dict[str, Any]) -> Model:
    file = msgspec.convert(document, _File)
    if file.config.version not in _VERSIONS:
        raise ValueError(
            f"Tekken's version {file.config.version[:20]!r} is not supported, only "
            f"{', '.join(_VERSIONS)}: load the model's tokenizer.json instead"
        )
    if pattern_for(file.config.pattern).is_custom:
        # mistral-common would read it with another regex engine, and drop the text that it skips.
        raise ValueError(
            f"its pattern {file.config.pattern[:200]!r} is not a named one, and no other is "
            "supported in a Tekken file: load the model's tokenizer.json instead"
        )
    specials, vocab = _special_tokens(file), _vocab(file)
    added = tuple(AddedToken(text, id) for id, text in enumerate(specials))
    pipeline = TextPipeline(pattern_for(file.config.pattern).text, added)
    first = [specials.index(_BOS)] if _BOS in specials else []
    template = Template(
        processor_as_json(around(first, []), dict.fromkeys(first, _BOS)),
        {role: token for role, token in _ROLES.items() if token in specials},
    )
    return Model(vocab, implied_by_ranks(vocab), pipeline, template=template, special="text")


def _special_tokens(file: _File) -> list[str]:
    """The text of each special token, by id. Those that the file doesn't name are numbered."""
    version, count = file.config.version, file.config.default_num_special_tokens
    if file.special_tokens is not None:
        _check_ranks("special_tokens", [token.rank for token in file.special_tokens])
        named = [token.token_str for token in file.special_tokens]
    elif version in _EARLY_VERSIONS:
        named = _EARLY_SPECIAL_TOKENS.split()
    else:
        raise ValueError(f"a Tekken file of version {version} must list its special_tokens")
    if not len(named) <= count <= MAX_SPECIAL_TOKENS:
        raise ValueError(
            f"default_num_special_tokens must be from {len(named):,}, the number that have names, "
            f"to {MAX_SPECIAL_TOKENS:,}, and not {count:,}"
        )
    return named + [f"<SPECIAL_{id}>" for id in range(len(named), count)]


def _vocab(file: _File) -> dict[int, bytes]:
    first_id, size = file.config.default_num_special_tokens, file.config.default_vocab_size
    if not first_id < size <= first_id + len(file.vocab):
        raise ValueError(
            f"default_vocab_size is {size:,}, which doesn't fit its {first_id:,} special and "
            f"{len(file.vocab):,} ordinary tokens"
        )
    used = file.vocab[: size - first_id]
    _check_ranks("vocab", [token.rank for token in used])
    vocab = {}
    for token in used:
        try:
            vocab[first_id + token.rank] = a2b_base64(token.token_bytes, strict_mode=True)
        except ValueError:
            raise ValueError(f"the token_bytes of rank {token.rank} are not base64") from None
    return vocab


def _check_ranks(key: str, ranks: list[int]) -> None:
    for place, rank in enumerate(ranks):
        if rank != place:
            raise ValueError(f"entry {place} of {key} has the rank {rank}, and not {place}")
