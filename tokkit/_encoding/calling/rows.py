"""Lays out the rows of a call's result: the template's tokens, the texts' windows, and padding."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from tokkit._encoding.calling.options import Padding, Truncation
from tokkit._encoding.calling.windows import windows
from tokkit._model.template import Layout, Slot

Value = TypeVar("Value")


class Row(NamedTuple):
    sample: int
    first_text: int  # where the sample's texts start, in the list of all the call's texts
    slots: tuple[Slot, ...]
    windows: tuple[slice, ...]  # for each of the sample's texts, its tokens that are in this row
    length: int  # before padding


class Rows:
    """The shape of a result. Every key of the result fills this shape with its own values."""

    def __init__(self, rows: list[Row], padding: Padding | None) -> None:
        self.rows = rows
        self._width, self._on_left = 0, False
        if padding is not None:
            length = padding.length
            if length is None:
                first_rows = {row.sample: row.length for row in reversed(rows)}
                length = max(first_rows.values(), default=0)
            self._width, self._on_left = length + -length % padding.multiple, padding.on_left

    def fill(
        self,
        row: Row,
        of_text: Callable[[int, slice, Slot], Iterable[Value]],
        of_token: Callable[[Slot], Value],
        pad: Value,
    ) -> list[Value]:
        """One row's values. `of_text` gets the number of a text, its window and its slot."""
        values: list[Value] = []
        for slot in row.slots:
            if slot.text is None:
                values.append(of_token(slot))
            else:
                values += of_text(row.first_text + slot.text, row.windows[slot.text], slot)
        return self.padded(values, pad)

    def padded(self, values: list[Value], pad: Value) -> list[Value]:
        if len(values) < self._width:
            at = 0 if self._on_left else len(values)
            values[at:at] = [pad] * (self._width - len(values))
        return values


def rows_for(
    samples: Iterable[Sequence[int]],
    layout: Layout,
    add_special_tokens: bool,
    truncation: Truncation | None,
    overflow: bool,
) -> list[Row]:
    """Each sample is given as the lengths of its texts, in tokens."""
    templates = [
        tuple(slot for slot in slots if add_special_tokens or slot.text is not None)
        for slots in (layout.single, layout.pair)
    ]
    counts = [sum(slot.text is None for slot in slots) for slots in templates]
    rows, first_text = [], 0
    for sample, lengths in enumerate(samples):
        slots, added = templates[len(lengths) - 1], counts[len(lengths) - 1]
        if truncation is None or sum(lengths) + added <= truncation.max_length:
            whole = tuple([slice(0, length) for length in lengths])
            rows.append(Row(sample, first_text, slots, whole, sum(lengths) + added))
        else:
            cut = windows(lengths, added, truncation, overflow)
            retype = not (layout.is_roberta and add_special_tokens)
            for each in cut:
                typed = _typed(slots, each, cut[0]) if retype and each != cut[0] else slots
                length = added + sum(window.stop - window.start for window in each)
                rows.append(Row(sample, first_text, typed, each, length))
        first_text += len(lengths)
    return rows


def _typed(
    slots: tuple[Slot, ...], windows: tuple[slice, ...], first: tuple[slice, ...]
) -> tuple[Slot, ...]:
    """In tokenizers, a text's later windows have its number as their type, not the template's."""
    return tuple(
        slot
        if slot.text is None or windows[slot.text] == first[slot.text]
        else slot._replace(type_id=slot.text)
        for slot in slots
    )
