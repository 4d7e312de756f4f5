"""Cuts that suit several tokenizers at once, so that a corpus is read only once."""

from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

from tokkit._pretokenize.cuts import Cutter
from tokkit._runtime.forks import cached_property


@dataclass(frozen=True)
class CommonCutter(Cutter):
    """Finds only the places that are cuts for every one of `cutters`."""

    cutters: tuple[Cutter, ...] = ()

    @cached_property
    def margin(self) -> int:
        return max(cutter.margin for cutter in self._with_separator)

    def find(self, data: bytes | bytearray, start: int, stop: int, offset: int = 0) -> int | None:
        # The cutters take turns to move `start` to their own next cut, until they all agree.
        turns, agreeing = cycle(self._with_separator), 0
        while agreeing < len(self.cutters):
            cut = next(turns).find(data, start, stop, offset)
            if cut is None:
                return None
            agreeing = agreeing + 1 if cut == start else 1
            start = cut
        return start

    @cached_property
    def _with_separator(self) -> list[Cutter]:
        shared: dict[str, Any] = {key: vars(self)[key] for key in ("separator", "only_after_text")}
        return [replace(cutter, **shared) for cutter in self.cutters]
