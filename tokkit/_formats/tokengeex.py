"""TokenGeeX's JSON: a Unigram model that splits no words, with its special tokens last."""

import base64
import binascii
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from tokkit._formats.file_names import TOKENGEEX
from tokkit._formats.shared.files import to_json
from tokkit._formats.shared.support import BASICS, Rendered, normalizer_entry, unicode_difference
from tokkit._model import AddedToken, Model, TextPipeline, Unigram
from tokkit._model.model import Accepted
from tokkit._pretokenize.patterns.named import pattern_name

VERSION = "2.0"
ACCEPTED: Accepted = {
    **BASICS,
    Unigram: ("scores", "required"),
    TextPipeline: ("pattern", "added_tokens", "normalizers"),
}

_PROCESSORS = {
    "crlf": {"type": "crlf"},
    **{form: {"type": "unicode", "form": form} for form in ("nfc", "nfd", "nfkc", "nfkd")},
}


class _Token(msgspec.Struct, omit_defaults=True):
    value: str
    score: float
    encoded: bool = False  # if set, the token is not UTF-8, and `value` is base64 without padding
    keep: bool = False


class _Document(msgspec.Struct, kw_only=True):
    version: str
    special_tokens: list[str] = []
    processors: list[dict[str, Any]] = []
    vocab: list[_Token]


def render(model: Model) -> Rendered:
    instead = 'use format="huggingface"'
    algorithm, pattern = model.algorithm, model.pipeline.pattern
    assert isinstance(algorithm, Unigram)
    if pattern is not None:
        raise ValueError(
            f"the format has no place for the pattern {pattern_name(pattern)!r}: train or "
            f"load the tokenizer with pattern=None (--pattern none), or {instead}"
        )
    added = sorted(model.added_tokens, key=lambda token: token.id)
    ids = [*sorted(model.vocab), *(token.id for token in added)]
    if ids != list(range(len(ids))):
        raise ValueError(f"its ids must have no gaps, and the special tokens last: {instead}")
    specials = [token.text for token in added]
    _check_order(specials)
    for text in specials:
        if re.search(r'["\\\x00-\x1f]', text):
            raise ValueError(f"TokenGeeX can't read the JSON escapes of {text!r}: {instead}")
    vocab = [
        _entry(token, algorithm.scores[id], id in algorithm.required)
        for id, token in sorted(model.vocab.items())
    ]
    processors = [normalizer_entry(name, _PROCESSORS) for name in model.pipeline.normalizers]
    document = _Document(
        version=VERSION, special_tokens=specials, processors=processors, vocab=vocab
    )
    difference = None if model.pipeline.recent_unicode else unicode_difference(model.pipeline)
    return Rendered({TOKENGEEX: to_json(document)}, difference=difference)


def parse(content: dict[str, Any]) -> Model:
    if content.get("version") != VERSION:
        raise ValueError(
            f"version {content.get('version')!r} of TokenGeeX's format is not supported"
        )
    document = msgspec.convert(content, _Document)
    names = []
    for processor in document.processors:
        names += [name for name, known in _PROCESSORS.items() if known == processor]
        if processor not in _PROCESSORS.values():
            raise ValueError(f"the processor {processor!r} is not supported")
    specials = list(dict.fromkeys(document.special_tokens))  # TokenGeeX ignores repeats
    _check_order(specials)
    vocab = dict(enumerate(map(_bytes_of, document.vocab)))
    scores = {id: token.score for id, token in enumerate(document.vocab)}
    required = frozenset(id for id, token in enumerate(document.vocab) if token.keep)
    added = tuple(AddedToken(text, id) for id, text in enumerate(specials, len(vocab)))
    pipeline = TextPipeline(None, added, tuple(names), recent_unicode=True)
    return Model(vocab, Unigram(scores, required), pipeline)


def _check_order(specials: Sequence[str]) -> None:
    """Where several special tokens match, TokenGeeX takes the first and tokkit the longest."""
    earlier: set[str] = set()
    for text in specials:
        for start in earlier.intersection(text[:end] for end in range(1, min(len(text), 1024))):
            raise ValueError(
                f"TokenGeeX would find the special token {start!r} in {text!r}, where tokkit "
                "takes the longer: list the longer first"
            )
        earlier.add(text)


def _entry(token: bytes, score: float, keep: bool) -> _Token:
    try:
        return _Token(token.decode(), score, False, keep)
    except UnicodeDecodeError:
        return _Token(base64.b64encode(token).decode().rstrip("="), score, True, keep)


def _bytes_of(token: _Token) -> bytes:
    if not token.encoded:
        return token.value.encode()
    try:
        return base64.b64decode(token.value + "=" * (-len(token.value) % 4), validate=True)
    except binascii.Error:
        raise ValueError(f"the token {token.value!r} is not valid base64") from None
