"""Reads the formats that are written in JSON. A rank file loads without importing any of them."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from tokkit._formats import gpt2, huggingface, pairs, tekken, tokengeex
from tokkit._formats.side_files import SideFiles
from tokkit._model import Model
from tokkit._runtime.collector import collector_paused


def parse(data: bytes) -> Model | None:
    """The model, or None if the JSON object is in none of the formats."""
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


def parse_gpt2(
    vocab_json: bytes,
    merges_text: bytes,
    has_pattern: bool,
    special_tokens: tuple[str, ...],
    side: SideFiles | None,
) -> Model:
    with _as_builtin_errors(), collector_paused():
        return gpt2.parse(vocab_json, merges_text, has_pattern, special_tokens, side or SideFiles())


@contextmanager
def _as_builtin_errors() -> Iterator[None]:
    try:
        yield
    except msgspec.ValidationError as error:
        raise TypeError(str(error)) from None
    except msgspec.DecodeError as error:
        raise ValueError(f"it is cut off or damaged ({error})") from None
