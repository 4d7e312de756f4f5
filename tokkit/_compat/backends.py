"""Stands in for a *backend*: the `tokenizers.Tokenizer` inside a tokenizer of transformers.

A backend can be changed in place, by transformers or by the user, and tells nobody. So `Watcher`
compares its state with the one that tokkit's `Engine` was built from, whenever it may have changed.
"""

import copy
import ctypes
import json
import sys
import time
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from tokkit._encoding.calling.caller import Caller
from tokkit._encoding.calling.inputs import ModelInputs
from tokkit._encoding.calling.rows import Padding, Truncation
from tokkit._encoding.calling.texts import Sample
from tokkit._encoding.decoding import Decoder
from tokkit._encoding.encoding import Encodings
from tokkit._encoding.piece_decoding import decoder_for
from tokkit._formats.objects import model_of_backend
from tokkit._model import Template, Unigram
from tokkit._model.names import Names
from tokkit._runtime.errors import log_from_main_process
from tokkit._runtime.forks import LockPerProcess, cached_property

_STEPS = ("normalizer", "pre_tokenizer", "decoder")
_SAMPLING = ["alpha", "nbest_size"]  # Unigram's, which tokenizers leaves out of its JSON
_MODEL_OPTIONS = [
    *_SAMPLING,
    "dropout",
    "unk_token",
    "continuing_subword_prefix",
    "end_of_word_suffix",
]
_MODEL_OPTIONS += ["fuse_unk", "byte_fallback", "ignore_merges", "max_input_chars_per_word"]
_SAMPLED_IDS = 16
# A program may add a token before each call. So after a few builds, each must be this many times
# its own duration after the one before, and the parent class does the work in between.
_FREE_BUILDS, _PAUSE_FACTOR = 4, 10
_PAUSE_IF_REFUSED = 0.1  # seconds


def copy_of_model(model: Any) -> Any:
    if type(model).__name__ != "Unigram":
        return copy.copy(model)
    state = json.loads(_state(model))  # tokenizers's own parser would round the scores.
    result = type(model)(list(map(tuple, state["vocab"])), state["unk_id"], state["byte_fallback"])
    for option in _SAMPLING:
        if hasattr(model, option):
            setattr(result, option, getattr(model, option))
    return result


def copy_of(backend: Any, model: Any) -> Any:
    """A copy that has this model. Going through JSON would round its scores, and change ids."""
    steps = {step: _state(getattr(backend, step)) for step in (*_STEPS, "post_processor")}
    result = _without_vocabulary(backend, steps)
    result.model = model
    added = backend.get_added_tokens_decoder()
    result.add_tokens([added[id] for id in sorted(added)])
    if _added_tokens(result) != _added_tokens(backend):
        result = copy.copy(backend)
        result.model = model
    if backend.truncation:
        result.enable_truncation(**backend.truncation)
    if backend.padding:
        result.enable_padding(**backend.padding)
    result.encode_special_tokens = backend.encode_special_tokens
    # A backend may go on looking for a token in the form that an earlier normalizer gave it.
    for text in (token.content for token in added.values() if token.normalized):
        ids = (each.encode(text, add_special_tokens=False).ids for each in (backend, result))
        if next(ids) != next(ids):
            raise ValueError(f"its normalizer has changed since the token {text!r} was added")
    return result


def _without_vocabulary(like: Any, steps: dict[str, bytes]) -> Any:
    """A backend with steps of its own, since not every step can be copied alone."""
    document = {step: json.loads(state) for step, state in steps.items()}
    document["model"] = {"type": "BPE", "vocab": {}, "merges": []}
    return type(like).from_str(json.dumps(document))


def _state(step: Any) -> bytes:
    return b"null" if step is None else bytes(step.__getstate__())


def _added_tokens(backend: Any) -> dict[int, Any]:
    return {id: token.__getstate__() for id, token in backend.get_added_tokens_decoder().items()}


def _identity(model: Any) -> bytes:
    """Tells a model from any other that is alive, without reading its vocabulary.

    Each use of `backend.model` makes a new Python object, which holds only the model's address.
    """
    header = object.__basicsize__
    return ctypes.string_at(id(model) + header, type(model).__basicsize__ - header)


def _fingerprint(backend: Any) -> object:
    """All that decides the ids, but for the post-processor.

    Only training changes a vocabulary in place, and a sample of the tokens shows that.
    """
    model, size = backend.model, backend.get_vocab_size(with_added_tokens=False)
    return (
        [_state(getattr(backend, step)) for step in _STEPS],
        _added_tokens(backend),
        [_identity(model), size, *(getattr(model, option, None) for option in _MODEL_OPTIONS)],
        list(map(model.id_to_token, range(0, size, size // _SAMPLED_IDS + 1))),
    )


class Call(NamedTuple):
    """What transformers would ask of its backend."""

    samples: list[Sample]
    add_special_tokens: bool
    truncation: Truncation | None
    padding: Padding | None = None
    pad_token: str | None = None
    pad_id: int | None = None
    pad_to_multiple_of: int | None = None

    def set_up(self, backend: Any) -> None:
        """Give the backend this call's settings. A needless change would fail if it is in use."""
        if backend.encode_special_tokens:
            backend.encode_special_tokens = False
        truncation = padding = None
        if cut := self.truncation:
            truncation = {
                "max_length": cut.max_length,
                "stride": cut.stride,
                "strategy": cut.strategy,
                "direction": "left" if cut.from_left else "right",
            }
        if self.padding:
            padding = {
                "length": self.padding.length,
                "pad_to_multiple_of": self.pad_to_multiple_of,
                "pad_id": self.pad_id,
                "pad_token": self.pad_token,
                "pad_type_id": 0,
                "direction": "left" if self.padding.on_left else "right",
            }
        if backend.truncation != truncation:
            backend.enable_truncation(**truncation) if truncation else backend.no_truncation()
        if backend.padding != padding:
            backend.enable_padding(**padding) if padding else backend.no_padding()


class Engine:
    """What tokkit makes of a backend at one moment. A ValueError says why it can't."""

    def __init__(self, backend: Any) -> None:
        if getattr(backend.model, "alpha", None):
            raise ValueError("its model samples at random")
        model = model_of_backend(backend)
        if isinstance(model.algorithm, Unigram):
            model = replace(model, algorithm=replace(model.algorithm, exact=True))
        self._model, self._encodings, self._names = model, Encodings(model), Names(model)
        self._backend, self._lock = copy_of(backend, backend.model), LockPerProcess()
        self.is_bpe = type(backend.model).__name__ == "BPE"
        # A translation model changes its post-processor for each call.
        self.caller_for = lru_cache(64)(self._caller)

    def _caller(self, processor: bytes) -> Caller:
        model = replace(self._model, template=Template(json.loads(processor)))
        return Caller(model, self._encodings, self._names)

    @cached_property
    def decoder(self) -> Decoder | None:
        """None if the backend decodes in another way, as it may an added token such as `é`."""
        decoder, backend = decoder_for(self._model), self._backend
        if self._model.alphabet.is_byte_level and type(backend.decoder).__name__ != "ByteLevel":
            return None
        ordinary = next(reversed(self._model.vocab), 0)
        rows = [[token.id, ordinary, token.id] for token in self._model.added_tokens]
        with self._lock():
            is_same = all(
                decoder.decode_text(row, skip) == backend.decode(row, skip)
                for row in rows
                for skip in (False, True)
            )
        return decoder if is_same else None

    def real_encodings(self, call: Call, processor: bytes, overflow: bool) -> list[Any]:
        """The `tokenizers.Encoding` of each row, as the backend would have made it."""
        in_words = not isinstance(call.samples[0][0], str)
        inputs = [sample if len(sample) == 2 else sample[0] for sample in call.samples]
        with self._lock():
            holder = _without_vocabulary(self._backend, {"post_processor": processor})
            self._backend.post_processor = holder.post_processor
            call.set_up(self._backend)
            results = self._backend.encode_batch(inputs, in_words, call.add_special_tokens)
        return [row for each in results for row in (each, *(each.overflowing if overflow else ()))]


class Current(NamedTuple):
    engine: Engine
    caller: Caller
    processor: bytes  # the state of the backend's post-processor

    def run(self, call: Call, keys: list[str]) -> tuple[ModelInputs, list["LazyEncoding"]]:
        samples, add_special_tokens, cut, pad, _, pad_id, _ = call
        inputs = self.caller.run(samples, "match", add_special_tokens, cut, pad, pad_id, keys)
        shared = _Shared(self, call, inputs, "overflow_to_sample_mapping" in keys)
        return inputs, [LazyEncoding(shared, row) for row in range(len(inputs["input_ids"]))]


class _Shared:
    def __init__(self, current: Current, call: Call, inputs: ModelInputs, overflow: bool) -> None:
        self._current, self._call, self.inputs, self._overflow = current, call, inputs, overflow

    @cached_property
    def real(self) -> list[Any]:
        engine, _, processor = self._current
        return engine.real_encodings(self._call, processor, self._overflow)


class LazyEncoding:
    """Stands for the `tokenizers.Encoding` of one row, which is made only if it is needed."""

    __slots__ = ("_row", "_shared")

    def __init__(self, shared: _Shared, row: int) -> None:
        self._shared, self._row = shared, row

    @property
    def word_ids(self) -> list[int | None]:
        if "real" in vars(self._shared):  # The user may have padded or truncated it since.
            return list(self._real().word_ids)
        return self._shared.inputs.word_ids(self._row)

    def _real(self) -> Any:
        return self._shared.real[self._row]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)

    def __len__(self) -> int:
        return len(self._real())

    def __repr__(self) -> str:
        return repr(self._real())

    def __reduce__(self) -> tuple[Any, ...]:
        return copy.copy, (self._real(),)


def _references(holder: dict[str, Any]) -> int:
    return sys.getrefcount(holder["_tokenizer"])


_ONLY_THE_HOLDER = _references({"_tokenizer": object()})


def log_refusal(reason: str) -> None:
    log_from_main_process(f"transformers itself runs this tokenizer, since {reason}")


class Watcher:
    """Keeps an `Engine` up to date with the backend in a tokenizer's attributes.

    Set `was_handed_out` whenever other code gets the backend. A comparison takes too long for every
    call, so it is made only after that, and for as long as other code holds on to the backend.
    """

    def __init__(self) -> None:
        self.was_handed_out = True
        # transformers leaves a call's settings on the backend, where `save_pretrained` finds them.
        self.last_call: Call | None = None
        self._engine: Engine | None = None
        self._current: Current | None = None
        self._fingerprint: object = None
        self._builds, self._not_before, self._has_logged = 0, 0.0, False
        self._lock = LockPerProcess()

    def current(self, holder: dict[str, Any]) -> Current | None:
        """None if the parent class has to do the work."""
        if self.was_handed_out:
            with self._lock():
                return self._update(holder)
        return self._current

    def _update(self, holder: dict[str, Any]) -> Current | None:
        if self._current is None and time.monotonic() < self._not_before:
            return None
        is_held, backend = _references(holder) > _ONLY_THE_HOLDER, holder["_tokenizer"]
        try:
            if (fingerprint := _fingerprint(backend)) != self._fingerprint:
                self._current = None
                if time.monotonic() < self._not_before:
                    return None
                self._fingerprint, self._engine = fingerprint, None
                self._engine = self._build(backend)
            if self._engine:
                processor = _state(backend.post_processor)
                self._current = Current(self._engine, self._engine.caller_for(processor), processor)
        except Exception as error:  # tokenizers has no narrower class for a step written in Python.
            self._current = None
            if not self._has_logged:
                self._has_logged = True
                log_refusal(str(error))
        if self._current is None:  # The comparisons must not slow the parent class down.
            self._not_before = max(self._not_before, time.monotonic() + _PAUSE_IF_REFUSED)
        self.was_handed_out = is_held
        return self._current

    def _build(self, backend: Any) -> Engine:
        self._builds, started = self._builds + 1, time.monotonic()
        try:
            return Engine(backend)
        finally:
            if self._builds >= _FREE_BUILDS:
                self._not_before = started + (1 + _PAUSE_FACTOR) * (time.monotonic() - started)
