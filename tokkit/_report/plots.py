"""Line plots, as inline SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tokkit._report.style import colour, escaped, stroke

_WIDTH, _HEIGHT = 360, 240
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 348, 8, 202  # the edges of the area inside the axes
_MAX_STEPS = 6  # the most intervals between the ticks of a linear axis

Points = Sequence[tuple[float, float]]


class Axis(NamedTuple):
    title: str
    log: bool = False  # If not, the axis is linear and starts at 0.
    unit: str = ""


def plot(lines: Mapping[str, Points], x: Axis, y: Axis, dot_at_end: bool = False) -> str:
    """An SVG plot with a line for each tokenizer, coloured by its place in `lines`."""
    points = [point for line in lines.values() for point in line]
    if not points:
        return "<p><small>No text.</small></p>"
    across = _Scale.of([point[0] for point in points], x.log, _LEFT, _RIGHT)
    up = _Scale.of([point[1] for point in points], y.log, _BOTTOM, _TOP)
    shapes = [*_axes(x, across, y, up)]
    for index, (name, line) in enumerate(lines.items()):
        places = [(across.place(a), up.place(b)) for a, b in line]
        path = " ".join(f"{a},{b}" for a, b in places)
        shapes.append(
            f'<g><title>{escaped(name)}</title><polyline points="{path}" {stroke(index)}/>'
        )
        for a, b in places[-1:] if dot_at_end or len(places) == 1 else ():
            shapes.append(f'<circle cx="{a}" cy="{b}" r="4" fill="{colour(index)}"/>')
        shapes.append("</g>")
    return (
        f'<svg class="tk-plot" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="{y.title} against {x.title}">{"".join(shapes)}</svg>'
    )


@dataclass(frozen=True)
class _Scale:
    """Maps the range from `low` to `high` onto the coordinates from `start` to `end`."""

    ticks: list[float]
    low: float
    high: float
    log: bool
    start: int
    end: int

    @classmethod
    def of(cls, values: Sequence[float], log: bool, start: int, end: int) -> "_Scale":
        if not log:
            ticks = _even_ticks(max(values))
            return cls(ticks, 0, ticks[-1], log, start, end)
        low, high = math.log10(min(values)), math.log10(max(values))
        if high - low < 1:  # Widen the range to a factor of ten, so that it holds a tick.
            low, high = (low + high - 1) / 2, (low + high + 1) / 2
        powers = range(math.ceil(low), math.floor(high) + 1)
        return cls([10.0**power for power in powers], low, high, log, start, end)

    def place(self, value: float) -> float:
        fraction = ((math.log10(value) if self.log else value) - self.low) / (self.high - self.low)
        return round(self.start + fraction * (self.end - self.start), 1)


def _even_ticks(highest: float) -> list[float]:
    """Ticks from 0 to at least `highest`, in steps of a round size."""
    power = 10.0 ** math.floor(math.log10(highest / _MAX_STEPS))
    step = next(n * power for n in (1, 2, 5, 10, 20) if n * power * _MAX_STEPS >= highest)
    return [index * step for index in range(math.ceil(highest / step) + 1)]


def _axes(x: Axis, across: _Scale, y: Axis, up: _Scale) -> Iterator[str]:
    for tick in across.ticks:
        at = across.place(tick)
        yield f'<line x1="{at}" x2="{at}" y1="{_TOP}" y2="{_BOTTOM}"/>'
        yield f'<text x="{at}" y="{_BOTTOM + 15}" text-anchor="middle">{_label(tick, x)}</text>'
    for tick in up.ticks:
        at = up.place(tick)
        yield f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{at}" y2="{at}"/>'
        yield f'<text x="{_LEFT - 6}" y="{at}" dy="4" text-anchor="end">{_label(tick, y)}</text>'
    middle_x, middle_y = (_LEFT + _RIGHT) // 2, (_TOP + _BOTTOM) // 2
    yield f'<text x="{middle_x}" y="{_HEIGHT - 6}" text-anchor="middle">{x.title}</text>'
    yield f'<text transform="rotate(-90)" x="{-middle_y}" y="10" text-anchor="middle">'
    yield f"{y.title}</text>"


def _label(value: float, axis: Axis) -> str:
    for size, suffix in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if value >= size:
            return f"{value / size:g}{suffix}{axis.unit}"
    return f"{value:g}{axis.unit}"
