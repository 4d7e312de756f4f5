"""Runs a call of a tokenizer: encodes the texts, cuts them into rows, and fills in each key."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from importlib import import_module
from typing import Any

import numpy as np

from tokkit._encoding.calling.inputs import ModelInputs
from tokkit._encoding.calling.rows import Padding, Rows, Truncation, fitting, rows_for
from tokkit._encoding.calling.texts import EncodedTexts, Sample, Trimmer, samples_of
from tokkit._encoding.encoding import Encodings
from tokkit._encoding.truncation import shortened
from tokkit._model import Model
from tokkit._model.names import Names
from tokkit._model.settings import settings_of
from tokkit._runtime.allocation import collector_paused

_AS_IT_IS = nullcontext()


class Caller:
    """What all calls of one tokenizer have in common. Threads may share it."""

    def __init__(self, model: Model, encodings: Encodings, names: Names) -> None:
        self._encodings = encodings
        self._settings = settings_of(model)
        self._processor = model.template.processor
        self._trimmer = Trimmer(model, names, self._processor.trims)
        pad = self._settings.get("pad_token")
        self._pad_id = None if pad is None else names.id_of(pad)

    def call(
        self,
        texts: object,
        text_pair: object,
        *,
        add_special_tokens: bool,
        padding: bool | str,
        truncation: bool | str | None,
        max_length: int | None,
        stride: int,
        return_overflowing_tokens: bool,
        pad_to_multiple_of: int | None,
        return_offsets_mapping: bool,
        return_tensors: str | None,
        padding_side: str | None,
        is_split_into_words: bool,
        split_special_tokens: bool | None,
        return_token_type_ids: bool | None,
        return_attention_mask: bool | None,
        return_special_tokens_mask: bool,
        return_length: bool,
    ) -> ModelInputs:
        settings, overflow = self._settings, return_overflowing_tokens
        if return_tensors not in (None, "np", "pt"):
            raise ValueError(f'return_tensors must be None, "np" or "pt", not {return_tensors!r}')
        cut, pad = fitting(
            settings, padding, truncation, max_length, stride, pad_to_multiple_of, padding_side
        )
        if split_special_tokens is None:
            split_special_tokens = settings.get("split_special_tokens")
        samples, is_batch = samples_of(texts, text_pair, is_split_into_words)
        keys = keys_for(
            settings["model_input_names"],
            return_token_type_ids,
            return_attention_mask,
            return_special_tokens_mask,
            return_offsets_mapping,
            return_length,
            overflow,
        )
        special = "text" if split_special_tokens else "match"
        inputs = self.run(samples, special, add_special_tokens, cut, pad, self._pad_id, keys)
        if return_tensors:
            convert = _as_tensor if return_tensors == "pt" else _as_array
            inputs.update({key: convert(values) for key, values in inputs.items()})
        elif not (is_batch or overflow):
            inputs.update({key: values[0] for key, values in inputs.items() if key != "length"})
        return inputs

    def run(
        self,
        samples: list[Sample],
        special: str,
        add_special_tokens: bool,
        cut: Truncation | None,
        pad: Padding | None,
        pad_id: int | None,
        keys: Collection[str],
    ) -> ModelInputs:
        """The ids and the other `keys`, each with a list that has an item for each row."""
        encoding, overflow = self._encodings.get(special), "overflow_to_sample_mapping" in keys
        flat = [text for sample in samples for text in sample]
        # How a pair is truncated depends on the whole length of each text.
        if cut and not (cut.from_left or overflow) and len(flat) == len(samples):
            flat = [
                shortened(encoding, text, cut.max_length) if isinstance(text, str) else text
                for text in flat
            ]
        texts = EncodedTexts(encoding, flat, self._trimmer, "offset_mapping" in keys)
        unread = iter(texts.lengths)
        lengths = ([next(unread) for _ in sample] for sample in samples)
        rows = Rows(rows_for(lengths, self._processor, add_special_tokens, cut, overflow), pad)

        def column(of_text: Callable[..., Any], of_token: Callable[..., Any], pad: Any) -> Any:
            return [rows.fill(row, of_text, of_token, pad) for row in rows.rows]

        with collector_paused() if len(samples) > 1 else _AS_IT_IS:
            result = {"input_ids": column(texts.ids, lambda slot: slot.id, pad_id)}
            if "token_type_ids" in keys:
                result["token_type_ids"] = column(
                    lambda _, w, slot: [slot.type_id] * (w.stop - w.start), lambda s: s.type_id, 0
                )
            if "attention_mask" in keys:
                result["attention_mask"] = [rows.padded([1] * row.length, 0) for row in rows.rows]
            if "special_tokens_mask" in keys:
                result["special_tokens_mask"] = column(
                    lambda _, w, slot: [0] * (w.stop - w.start), lambda _: 1, 1
                )
            if "offset_mapping" in keys:
                result["offset_mapping"] = column(texts.offsets, lambda _: (0, 0), (0, 0))
        if "length" in keys:
            result["length"] = list(map(len, result["input_ids"]))
        if overflow:
            result["overflow_to_sample_mapping"] = [row.sample for row in rows.rows]
        return ModelInputs(result, rows, texts)


def keys_for(
    input_names: Collection[str],
    token_type_ids: bool | None,
    attention_mask: bool | None,
    special_tokens_mask: bool,
    offsets: bool,
    length: bool,
    overflow: bool,
) -> list[str]:
    """The keys beside `input_ids`, for a call's arguments that start with `return_`."""
    wanted = {
        "token_type_ids": token_type_ids,
        "attention_mask": attention_mask,
        "special_tokens_mask": bool(special_tokens_mask),
        "offset_mapping": bool(offsets),
        "length": bool(length),
        "overflow_to_sample_mapping": bool(overflow),
    }
    return [
        key for key, asked in wanted.items() if (key in input_names if asked is None else asked)
    ]


def _as_array(rows: list[Any]) -> Any:
    """Rows of unequal length become an array of arrays, as in transformers."""
    if not rows or isinstance(rows[0], int) or len(set(map(len, rows))) == 1:
        return np.array(rows, np.int64)
    ragged = np.empty(len(rows), object)
    for index, row in enumerate(rows):
        ragged[index] = np.array(row, np.int64)
    return ragged


def _as_tensor(rows: list[Any]) -> Any:
    if (array := _as_array(rows)).dtype == object:
        raise ValueError("the rows differ in length, so they make no tensor: add padding=True")
    try:
        return import_module("torch").from_numpy(array)
    except ModuleNotFoundError:
        raise ImportError('return_tensors="pt" needs PyTorch: run `pip install torch`') from None
