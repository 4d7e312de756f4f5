"""Runs a call of a tokenizer: encodes the texts, cuts them into rows, and fills in each key."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tokkit._encoding.calling.inputs import ModelInputs
from tokkit._encoding.calling.rows import Rows, fitting, rows_for
from tokkit._encoding.calling.texts import Trimmer, align, encode_all, samples_of
from tokkit._encoding.encoding import Encodings
from tokkit._encoding.offsets import Alignment
from tokkit._model import Model
from tokkit._model.names import Names
from tokkit._model.settings import settings_of
from tokkit._model.template import Slot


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
        if return_tensors not in (None, "np"):
            raise ValueError(
                f'return_tensors must be None or "np", not {return_tensors!r}: '
                "torch.from_numpy turns an array into a tensor without a copy"
            )
        cut, pad = fitting(
            settings, padding, truncation, max_length, stride, pad_to_multiple_of, padding_side
        )
        if split_special_tokens is None:
            split_special_tokens = settings.get("split_special_tokens")
        encoding = self._encodings.get("text" if split_special_tokens else "match")
        samples, is_batch = samples_of(texts, text_pair, is_split_into_words)
        flat = [text for sample in samples for text in sample]

        alignments: dict[int, Alignment] = {}

        def alignment_of(text: int) -> Alignment:
            if text not in alignments:
                alignments[text] = align(encoding, flat[text])
            return alignments[text]

        ids: Sequence[Sequence[int]]
        if return_offsets_mapping:
            ids = [alignment_of(text).ids for text in range(len(flat))]
        else:
            ids = encode_all(encoding, flat)
        unread = map(len, ids)
        lengths = ([next(unread) for _ in sample] for sample in samples)
        rows = Rows(rows_for(lengths, self._processor, add_special_tokens, cut, overflow), pad)

        def column(of_text: Callable[..., Any], of_token: Callable[[Slot], Any], pad: Any) -> Any:
            return [rows.fill(row, of_text, of_token, pad) for row in rows.rows]

        def offsets(text: int, window: slice, _: Slot) -> list[tuple[int, int]]:
            return self._trimmer.offsets(flat[text], alignment_of(text), window)

        result = {"input_ids": column(lambda t, w, _: ids[t][w], lambda s: s.id, self._pad_id)}
        if self._wants("token_type_ids", return_token_type_ids):
            result["token_type_ids"] = column(
                lambda _, w, slot: [slot.type_id] * (w.stop - w.start), lambda s: s.type_id, 0
            )
        if self._wants("attention_mask", return_attention_mask):
            result["attention_mask"] = [rows.padded([1] * row.length, 0) for row in rows.rows]
        if return_special_tokens_mask:
            result["special_tokens_mask"] = column(
                lambda _, w, slot: [0] * (w.stop - w.start), lambda _: 1, 1
            )
        if return_offsets_mapping:
            result["offset_mapping"] = column(offsets, lambda _: (0, 0), (0, 0))

        per_row = {"length": list(map(len, result["input_ids"]))} if return_length else {}
        if overflow:
            per_row["overflow_to_sample_mapping"] = [row.sample for row in rows.rows]
        if return_tensors:
            result = {key: _as_array(values) for key, values in result.items()}
            result |= {key: np.array(values, np.int64) for key, values in per_row.items()}
        elif is_batch or overflow:
            result |= per_row
        else:
            result = {key: values[0] for key, values in result.items()} | per_row
        return ModelInputs(result, rows, alignment_of)

    def _wants(self, key: str, asked: bool | None) -> bool:
        return key in self._settings["model_input_names"] if asked is None else asked


def _as_array(rows: list[list[Any]]) -> Any:
    """Rows of unequal length become an array of arrays, as in transformers."""
    if len(set(map(len, rows))) <= 1:
        return np.array(rows, np.int64)
    ragged = np.empty(len(rows), object)
    for index, row in enumerate(rows):
        ragged[index] = np.array(row, np.int64)
    return ragged
