"""The subclass of a `tiktoken.Encoding`."""

import copy
import functools
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from tokkit._encoding.decoding import ByteDecoder
from tokkit._encoding.encoding import Encodings
from tokkit._formats.objects import model_of_encoding
from tokkit._model import Model
from tokkit._pretokenize.literals import Literals
from tokkit._runtime.errors import log_from_main_process

if TYPE_CHECKING:
    from tiktoken import Encoding as _Parent
else:
    _Parent = object

_NO_TOKENS: frozenset[str] = frozenset()
_LEFT_TO_THE_PARENT = (ValueError, TypeError, OverflowError)  # It then raises its own error.


def accelerated(original: Any, model: Model | None = None) -> Any:
    """`model` must give the same ids. Without it, it is read from the original."""
    if isinstance(original, _Accelerated):
        return copy.copy(original)
    result: Any = object.__new__(_subclass(original.__class__))
    vars(result).update(vars(original), _original=original, _engine=None)
    try:
        result._engine = _Engine(model or model_of_encoding(original))
    except ValueError as error:
        log_from_main_process(f"tiktoken itself runs {original.name}, since {error}")
    return result


@functools.cache
def _subclass(kind: type) -> type:
    """Our methods come just before tiktoken's, so that a user's own subclass still counts."""
    from tiktoken import Encoding

    between = type("AcceleratedEncoding", (_Accelerated, Encoding), {})
    return between if kind is Encoding else type(kind.__name__, (kind, between), {})


class _Engine:
    def __init__(self, model: Model) -> None:
        encodings = Encodings(model)
        self.ordinary, self.with_special = encodings.get("text"), encodings.get("match")
        self.decoder = ByteDecoder(model)
        texts = sorted(token.text for token in model.added_tokens)
        self.split = Literals(texts).split
        # Where two special tokens match at one place, tiktoken doesn't always take the longer.
        self.has_one_reading = not any(b.startswith(a) for a, b in pairwise(texts))

    def encoder_for(
        self, text: str, allowed: Any, disallowed: Any
    ) -> Callable[[str], list[int]] | None:
        """None if the parent has to decide, or to raise an error."""
        if not (allowed == "all" or isinstance(allowed, set | frozenset)):
            return None
        if not (disallowed == "all" or disallowed in ((), _NO_TOKENS, [])):
            return None
        if not text.isascii():
            text.encode()  # A pair of surrogates might be part of a special token.
        if allowed == "all":
            return self.with_special.encode if self.has_one_reading else None
        if disallowed != "all" and not allowed:
            return self.ordinary.encode
        return self.ordinary.encode if len(self.split(text)) == 1 else None


class _Accelerated(_Parent):
    _engine: _Engine | None
    _original: Any

    def encode_ordinary(self, text: str) -> list[int]:
        if self._engine and type(text) is str:
            try:
                return self._engine.ordinary.encode(text)
            except _LEFT_TO_THE_PARENT:
                pass
        return super().encode_ordinary(text)

    def encode(
        self, text: str, *, allowed_special: Any = _NO_TOKENS, disallowed_special: Any = "all"
    ) -> list[int]:
        if self._engine and type(text) is str:
            try:
                if encode := self._engine.encoder_for(text, allowed_special, disallowed_special):
                    return encode(text)
            except _LEFT_TO_THE_PARENT:
                pass
        options = {"allowed_special": allowed_special, "disallowed_special": disallowed_special}
        return super().encode(text, **options)

    # The parent's batch methods call the others from a new pool of threads. That would be slower
    # than a loop, since ours hold the GIL.

    def encode_ordinary_batch(self, text: list[str], *, num_threads: int = 8) -> list[list[int]]:
        if self._engine and num_threads > 0:
            return list(map(self.encode_ordinary, text))
        return super().encode_ordinary_batch(text, num_threads=num_threads)

    def encode_batch(self, text: list[str], *, num_threads: int = 8, **options: Any) -> Any:
        if self._engine and num_threads > 0:
            return [self.encode(each, **options) for each in text]
        return super().encode_batch(text, num_threads=num_threads, **options)

    def decode_batch(self, batch: Any, *, errors: str = "replace", num_threads: int = 8) -> Any:
        if self._engine and num_threads > 0:
            return [self.decode(tokens, errors) for tokens in batch]
        return super().decode_batch(batch, errors=errors, num_threads=num_threads)

    def decode(self, tokens: Any, errors: str = "replace") -> str:
        if self._engine and type(tokens) is list:
            try:
                return self._engine.decoder.decode(tokens).decode("utf-8", errors)
            except _LEFT_TO_THE_PARENT:
                pass
        return super().decode(tokens, errors)

    def __copy__(self) -> Any:
        result = object.__new__(type(self))
        vars(result).update(vars(self))
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return accelerated, (self._original,)
