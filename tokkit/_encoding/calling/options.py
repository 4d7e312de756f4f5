"""Settles how a call truncates and pads, from its arguments and the tokenizer's settings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tokkit._model.settings import NO_LIMIT, SIDES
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
