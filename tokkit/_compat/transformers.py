"""The subclass of a tokenizer of transformers 4 or 5.

It replaces only the private methods that call the backend, and so keeps all of transformers's own
handling of arguments. Its methods come just before those of the common base class. So the code of a
model's own class still runs first, as does that of a user's subclass.

Wherever tokkit raises an error, the parent's method runs instead. It gives a result or its own
error.
"""

import copy
import functools
import inspect
import sys
from importlib import import_module
from itertools import chain
from typing import TYPE_CHECKING, Any

from tokkit._compat.backends import Call, Current, Watcher, copy_of, copy_of_model, log_refusal
from tokkit._encoding.calling.caller import keys_for
from tokkit._encoding.calling.rows import Padding, Truncation
from tokkit._encoding.calling.texts import Sample, samples_of
from tokkit._model.settings import SIDES

if TYPE_CHECKING:
    _Parent = Any
else:
    _Parent = object

_transformers = import_module("transformers")
_BASE = _transformers.PreTrainedTokenizerFast
_VERSION = int(_transformers.__version__.partition(".")[0])
_LEFT_TO_THE_PARENT = (ValueError, TypeError, OverflowError)
# tokkit calls neither of these, so it can't serve a class that changes one.
_BYPASSED = ("_convert_encoding", "set_truncation_and_padding")
_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(["max_length", "pad_to_multiple_of", "padding_side", "return_tensors"]),
    **dict.fromkeys(["return_token_type_ids", "return_attention_mask"]),
    **dict.fromkeys(["return_overflowing_tokens", "return_special_tokens_mask"], False),
    **dict.fromkeys(["return_offsets_mapping", "return_length", "is_split_into_words"], False),
    "add_special_tokens": True,
    "padding_strategy": _transformers.utils.PaddingStrategy.DO_NOT_PAD,
    "truncation_strategy": _transformers.tokenization_utils_base.TruncationStrategy.DO_NOT_TRUNCATE,
    "stride": 0,
    "verbose": True,
    "split_special_tokens": None,
}
# These methods of the base class neither keep the backend nor change its ids. Programs use them
# between calls all the time, so they don't count as handing it out.
_READERS = {
    inspect.unwrap(getattr(method, "fget", method)).__code__
    for name in [
        *("__len__", "vocab_size", "get_vocab", "added_tokens_decoder", "get_added_vocab"),
        *("_convert_token_to_id_with_added_voc", "_convert_id_to_token", "convert_ids_to_tokens"),
        *("num_special_tokens_to_add", "_decode"),
    ]
    if (method := vars(_BASE).get(name))
}
_CLEANS_BPE_OPTION = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"


def accelerated(original: Any) -> Any:
    backend = getattr(original, "_tokenizer", None) if isinstance(original, _BASE) else None
    copies = {}
    if backend is not None:
        try:
            copies[id(backend)] = copy_of(backend, copy_of_model(backend.model))
        except Exception:  # What can't be copied, such as a step written in Python, is shared.
            copies[id(backend)] = backend
    return _converted(copy.deepcopy(_plain(original), copies))


def _plain(tokenizer: Any) -> Any:
    """An object of the original class, with the same attributes."""
    result = object.__new__(getattr(type(tokenizer), "_original_class", type(tokenizer)))
    vars(result).update(vars(tokenizer))
    return result


def _converted(plain: Any) -> Any:
    kind: Any = _subclass(plain.__class__)
    result = kind.__new__(kind)
    vars(result).update(vars(plain))
    vars(plain).clear()  # Its reference to the backend would look like the user's.
    if isinstance(result, _Accelerated):
        result._current()
        if not result._keeps_base_methods:
            log_refusal("its class has its own way to call the tokenizers library")
    else:
        log_refusal(
            "it is not backed by the tokenizers library"
            if _VERSION in (4, 5)
            else f"tokkit doesn't know version {_VERSION} of transformers"
        )
    return result


@functools.cache
def _subclass(kind: type) -> type:
    """It has the name of the original class, because `save_pretrained` writes that down."""
    bases: tuple[type, ...] = (kind,)
    if issubclass(kind, _BASE) and _VERSION in (4, 5):
        methods = _InVersion4 if _VERSION == 4 else _InVersion5
        between = type("Accelerated", (methods, _BASE), {"__slots__": ("_watcher",)})
        bases = (between,) if kind is _BASE else (kind, between)
    attributes: dict[str, Any] = {
        "__module__": kind.__module__,
        "__doc__": kind.__doc__,
        "_original_class": kind,
    }
    keeps = all(getattr(kind, name, None) is getattr(_BASE, name) for name in _BYPASSED)
    attributes |= {"__reduce_ex__": _reduce, "_keeps_base_methods": keeps}
    return type(kind.__name__, bases, attributes)


def _reduce(tokenizer: Any, protocol: int) -> tuple[Any, ...]:
    _ = getattr(tokenizer, "_tokenizer", None)  # The copy may share the backend, so that counts.
    return _converted, (_plain(tokenizer),)


class _Accelerated(_Parent):  # type: ignore[misc]
    """The watcher is in a slot, since libraries pickle and hash the other attributes."""

    _watcher: Watcher

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        tokenizer = object.__new__(cls)
        tokenizer._watcher = Watcher()
        return tokenizer

    @property
    def _tokenizer(self) -> Any:
        if (
            backend := self.__dict__.get("_tokenizer")
        ) is None and "_tokenizer" not in self.__dict__:
            raise AttributeError("_tokenizer")
        if sys._getframe(1).f_code not in _READERS:
            watcher = self._watcher
            watcher.was_handed_out, call, watcher.last_call = True, watcher.last_call, None
            if call:
                call.set_up(backend)
        return backend

    @_tokenizer.setter
    def _tokenizer(self, backend: Any) -> None:
        self.__dict__["_tokenizer"] = backend
        self._watcher.was_handed_out, self._watcher.last_call = True, None

    def _current(self) -> Current | None:
        return self._watcher.current(self.__dict__)

    def _encode_samples(self, items: Any, given: dict[str, Any], unbatch: bool = False) -> Any:
        """The `BatchEncoding` for the items of a batch, or None."""
        options = _DEFAULTS | given
        if len(options) > len(_DEFAULTS) or not self._keeps_base_methods:
            return None
        if (current := self._current()) is None or (call := self._call(items, options)) is None:
            return None
        keys = keys_for(
            self.model_input_names,
            options["return_token_type_ids"],
            options["return_attention_mask"],
            options["return_special_tokens_mask"],
            options["return_offsets_mapping"],
            options["return_length"],
            options["return_overflowing_tokens"],
        )
        try:
            inputs, encodings = current.run(call, keys)
        except _LEFT_TO_THE_PARENT:
            return None
        if self._watcher.was_handed_out:  # Other code may use the backend at any time.
            call.set_up(self.__dict__["_tokenizer"])
        else:
            self._watcher.last_call = call._replace(samples=[])
        if options["max_length"] is None:
            for ids in inputs["input_ids"]:
                if len(ids) > self.model_max_length:
                    self._eventual_warn_about_too_long_sequence(ids, None, options["verbose"])
        columns = dict(inputs)
        if (
            unbatch
            and options["return_tensors"] is None
            and not options["return_overflowing_tokens"]
        ):
            columns = {key: rows if key == "length" else rows[0] for key, rows in columns.items()}
        return _transformers.BatchEncoding(
            columns, encodings, options["return_tensors"], n_sequences=len(call.samples[0])
        )

    def _call(self, items: Any, options: dict[str, Any]) -> Call | None:
        """None for arguments that are rare, or that the backend might refuse."""
        samples = _samples(items, options["is_split_into_words"])
        length, stride = options["max_length"], options["stride"]
        multiple, splits_special = options["pad_to_multiple_of"], options["split_special_tokens"]
        if splits_special is None and _VERSION == 5:
            splits_special = self.split_special_tokens
        if not samples or splits_special is not False:
            return None
        if not all(
            type(options[key]) is bool for key in ("add_special_tokens", "is_split_into_words")
        ):
            return None
        cut = pad = None
        if (strategy := options["truncation_strategy"].value) != "do_not_truncate":
            if not (_is_size(length) and _is_size(stride) and self.truncation_side in SIDES):
                return None
            # The backend panics at a stride that is too long, whether or not it has an effect.
            if stride and (not options["return_overflowing_tokens"] or 2 * stride + 8 > length):
                return None
            cut = Truncation(strategy, length, stride, self.truncation_side == "left")
        if (strategy := options["padding_strategy"].value) == "do_not_pad":
            return Call(samples, options["add_special_tokens"], cut)
        side = self.padding_side if options["padding_side"] is None else options["padding_side"]
        is_usual = side in SIDES and (multiple is None or (_is_size(multiple) and multiple > 0))
        if (
            not is_usual
            or self.pad_token_type_id
            or not (strategy == "longest" or _is_size(length))
        ):
            return None
        pad = Padding(length if strategy == "max_length" else None, multiple or 1, side == "left")
        return Call(
            samples,
            options["add_special_tokens"],
            cut,
            pad,
            self.pad_token,
            self.pad_token_id,
            multiple,
        )

    def _decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **options: Any,
    ) -> Any:
        current, ids = self._current(), [token_ids] if type(token_ids) is int else token_ids
        decoder = current and current.engine.decoder
        if current and decoder and type(ids) is list and type(skip_special_tokens) is bool:
            try:
                text = decoder.decode_text(ids, skip_special_tokens)
            except _LEFT_TO_THE_PARENT:
                pass
            else:
                cleans_up = clean_up_tokenization_spaces
                if not (self.clean_up_tokenization_spaces if cleans_up is None else cleans_up):
                    return text
                # transformers 5 leaves the text of a BPE model alone, unless it is told not to.
                is_spared = current.engine.is_bpe and not getattr(self, _CLEANS_BPE_OPTION, True)
                return text if is_spared else self.clean_up_tokenization(text)
        arguments = token_ids, skip_special_tokens, clean_up_tokenization_spaces
        return super()._decode(*arguments, **options)

    # The parent's next two methods check the type of each id, which takes longer than decoding it.

    def decode(self, token_ids: Any, *args: Any, **options: Any) -> Any:
        if not args and _are_ids(token_ids):
            try:
                return self._decode(token_ids=token_ids, **options)
            except _LEFT_TO_THE_PARENT:
                pass
        return super().decode(token_ids, *args, **options)

    def batch_decode(self, sequences: Any, *args: Any, **options: Any) -> Any:
        if not args and type(self).decode is _Accelerated.decode:
            rows = sequences.tolist() if getattr(sequences, "ndim", None) == 2 else sequences
            if type(rows) is list and all(map(_are_ids, rows)):
                return [self.decode(row, **options) for row in rows]
        return super().batch_decode(sequences, *args, **options)


class _InVersion4(_Accelerated):
    def _batch_encode_plus(self, batch_text_or_text_pairs: Any, *args: Any, **options: Any) -> Any:
        items = batch_text_or_text_pairs
        given = {"split_special_tokens": False} | options
        if not args and (result := self._encode_samples(items, given)) is not None:
            return result
        return super()._batch_encode_plus(items, *args, **options)


class _InVersion5(_Accelerated):
    def _encode_plus(self, text: Any, text_pair: Any = None, *args: Any, **options: Any) -> Any:
        items, is_batch = None, isinstance(text, list | tuple)
        if is_batch and options.get("is_split_into_words"):
            is_batch = bool(text) and isinstance(text[0], list | tuple)
        if text_pair is None:
            items = text if is_batch else [text]
        elif not is_batch and isinstance(text_pair, str | list) and text_pair:
            items = [(text, text_pair)]
        elif is_batch and isinstance(text_pair, list | tuple) and len(text) == len(text_pair):
            items = list(zip(text, text_pair, strict=True))
        given = options.copy()
        if not given.get("sanitize_control_tokens"):  # `apply_chat_template` always passes it.
            given.pop("sanitize_control_tokens", None)
        if not args and (result := self._encode_samples(items, given, not is_batch)) is not None:
            return result
        return super()._encode_plus(text, text_pair, *args, **options)


def _is_size(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 31


def _are_ids(ids: Any) -> bool:
    return type(ids) is list and bool(ids) and type(ids[0]) is int


def _samples(items: Any, in_words: bool) -> list[Sample] | None:
    """Each item as one text or two. None if the backend would refuse one, as for a surrogate."""
    if not isinstance(items, list | tuple):
        return None
    try:
        samples = _in_words(items) if in_words else samples_of(items, None, False)[0]
        texts: Any = chain.from_iterable(samples)
        for text in map("".join, texts) if in_words else texts:
            if not text.isascii():
                text.encode()
    except (TypeError, ValueError):
        return None
    return samples


def _in_words(items: Any) -> list[Sample]:
    """tokkit itself would take any iterable of words, and would use up an iterator."""
    samples: list[Sample] = []
    for item in items:
        if not isinstance(item, list | tuple):
            raise TypeError("an item must be a list of words, or two")
        texts = item if len(item) == 2 and isinstance(item[0], list | tuple) else [item]
        if not all(isinstance(text, list | tuple) for text in texts):
            raise TypeError("a text must be a list of words")
        samples.append(tuple(map(tuple, texts)))
    return samples
