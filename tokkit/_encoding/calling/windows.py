"""Truncates one text or a pair: chooses the ranges of their tokens that make up each row."""

from collections.abc import Sequence

from tokkit._encoding.calling.options import Truncation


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
