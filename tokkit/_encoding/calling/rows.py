"""Lays out the rows of a call's result: the template's tokens, the texts' windows, and padding.

`fitting` first settles how to truncate and pad, from the call's arguments and the tokenizer's
settings. `windows` then chooses the ranges of the texts' tokens that make up each row.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from tokkit._model.settings import NO_LIMIT, SIDES
from tokkit._model.template import PostProcessor, Slot
from tokkit._runtime.errors import check_choice, check_integer

_TRUNCATIONS = ("longest_first", "only_first", "only_second", "do_not_truncate")
_PADDINGS = ("longest", "max_length", "do_not_pad")


class Truncation(NamedTuple):
    strategy: str
    max_length: int
    stride: int
    from_left: bool


class Padding(NamedTuple):
    length: int | None  # None means the length of the longest row
    multiple: int
    on_left: bool


def fitting(
    settings: Mapping[str, Any],
    padding: bool | str,
    truncation: bool | str | None,
    max_length: int | None,
    stride: int,
    multiple: int | None,
    padding_side: str | None,
) -> tuple[Truncation | None, Padding | None]:
    if truncation is None:
        truncation = max_length is not None and padding is False
    cut = _strategy("truncation", truncation, _TRUNCATIONS)
    pad = _strategy("padding", padding, _PADDINGS)
    if cut is None and pad is None:
        return None, None
    stride = check_integer("stride", stride, 0)
    multiple = 1 if multiple is None else check_integer("pad_to_multiple_of", multiple, 0) or 1
    side = settings["padding_side"] if padding_side is None else padding_side
    check_choice("padding_side", side, SIDES)

    if max_length is not None:
        max_length = check_integer("max_length", max_length, 0)
        if cut is None and pad == "longest":
            raise ValueError(
                'max_length would have no effect: add truncation=True, or say padding="max_length"'
            )
    elif 0 <= settings.get("model_max_length", -1) <= NO_LIMIT:
        max_length = settings["model_max_length"]
    elif cut or pad == "max_length":
        raise ValueError(
            "the tokenizer has no model_max_length to truncate or pad to: give max_length"
        )

    cutting = None
    if cut and max_length is not None:
        if pad and max_length % multiple:
            raise ValueError(
                f"max_length ({max_length}) must be a multiple of pad_to_multiple_of ({multiple})"
            )
        cutting = Truncation(cut, max_length, stride, settings["truncation_side"] == "left")
    if pad is None:
        return cutting, None
    if "pad_token" not in settings:
        raise ValueError(
            "the tokenizer has no token to pad with: choose one, as in "
            'tok.with_settings(pad_token="<|endoftext|>")'
        )
    return cutting, Padding(max_length if pad == "max_length" else None, multiple, side == "left")


def _strategy(name: str, value: bool | str, choices: tuple[str, ...]) -> str | None:
    """True is the first of the choices, and False the last, which becomes None."""
    if isinstance(value, bool):
        return choices[0] if value else None
    check_choice(name, value, choices)
    return None if value == choices[-1] else value


def windows(
    lengths: Sequence[int], added: int, truncation: Truncation, overflow: bool
) -> list[tuple[slice, ...]]:
    """For each row, a slice of each text. `added` is the number of tokens that the template adds.

    Without `overflow` there is one row. With it, more rows follow that hold what was cut off.
    """
    room = truncation.max_length - added
    if room < 0:
        raise ValueError(
            f"max_length must be at least {added}, for the special tokens, "
            f"not {truncation.max_length}"
        )
    sizes = _sizes(lengths, room, truncation.strategy)
    each = [_slide(n, size, truncation, overflow) for n, size in zip(lengths, sizes, strict=True)]
    if len(each) == 1:
        return [(window,) for window in each[0]]
    (a, *more_a), (b, *more_b) = each
    # This is the order that tokenizers gives.
    return [(a, b), *((x, y) for x in more_a for y in (b, *more_b)), *((a, y) for y in more_b)]


def _sizes(lengths: Sequence[int], room: int, strategy: str) -> Sequence[int]:
    """How many tokens of each text a row holds."""
    excess = sum(lengths) - room
    if excess <= 0:
        return lengths
    if room == 0:
        return [0] * len(lengths)
    if strategy == "longest_first":
        if len(lengths) == 1:
            return [room]
        short = min(*lengths, room // 2)
        return [room - short, short] if lengths[0] > lengths[1] else [short, room - short]
    which = int(strategy == "only_second")
    if which == len(lengths):
        raise ValueError('truncation="only_second" needs a text_pair')
    if lengths[which] <= excess:
        raise ValueError(
            f"truncation={strategy!r} must remove {excess} tokens from a text that has only "
            f'{lengths[which]}: raise max_length, or use "longest_first"'
        )
    return [length - excess * (index == which) for index, length in enumerate(lengths)]


def _slide(length: int, size: int, truncation: Truncation, overflow: bool) -> list[slice]:
    if length <= size:
        return [slice(0, length)]
    if size == 0:
        return [slice(0, 0), slice(0, length)] if overflow else [slice(0, 0)]
    if overflow and truncation.stride >= size:
        raise ValueError(
            f"stride must be less than the {size} tokens of a text that fit in a row, "
            f"not {truncation.stride}: lower it, or raise max_length"
        )
    step = size - truncation.stride
    starts = range(0, length - size + step, step) if overflow else range(1)
    if truncation.from_left:
        return [slice(max(length - start - size, 0), length - start) for start in starts]
    return [slice(start, min(start + size, length)) for start in starts]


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
    processor: PostProcessor,
    add_special_tokens: bool,
    truncation: Truncation | None,
    overflow: bool,
) -> list[Row]:
    """Each sample is given as the lengths of its texts, in tokens."""
    templates = [
        tuple(slot for slot in slots if add_special_tokens or slot.text is not None)
        for slots in (processor.single, processor.pair)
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
            retype = not (processor.is_roberta and add_special_tokens)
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
