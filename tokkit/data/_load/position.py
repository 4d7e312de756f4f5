"""Where a loader is in its run, and how that is saved.

An epoch has one order of rows, however many ranks there are. Each step divides the next rows of
that order among the ranks. So the position is just the number of rows served, and a loader with
other ranks or another batch size can go on from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokkit._runtime.errors import check_integer

STATE_VERSION = 2
# A state of version 1 lacks these keys, and means these values.
_ADDED_KEYS: dict[str, Any] = {
    "packing": "stream",
    "shuffle": True,
    "drop_last": True,
    "weights": None,
    "extra_rows": 0,
    "earlier_rows": 0,
}
_KEYS = {"version", "shards", "seed", "batch_size", "seq_len", "world_size", "epoch", "batch"}


class Position(NamedTuple):
    epoch: int = 0
    row: int = 0  # how many rows of the epoch have been served
    earlier_rows: int = 0  # for a mixture, which goes on across epochs: the rows served in those


@dataclass(frozen=True)
class Epochs:
    rows: int  # in each epoch
    batch_size: int
    world_size: int
    drop_last: bool
    is_mixture: bool

    @property
    def step(self) -> int:
        return self.batch_size * self.world_size

    def batches_from(self, row: int) -> int:
        steps, rest = divmod(max(self.rows - row, 0), self.step)
        return steps + (rest > 0 and not self.drop_last)

    def start_of(self, epoch: int) -> Position:
        served = min(self.batches_from(0) * self.step, self.rows)
        return Position(epoch, 0, epoch * served if self.is_mixture else 0)

    def after(self, position: Position) -> Position:
        return self._rolled_over(position._replace(row=min(position.row + self.step, self.rows)))

    def _rolled_over(self, position: Position) -> Position:
        """If no batch is left in the epoch, the next one begins."""
        epoch, row, earlier_rows = position
        if self.batches_from(row):
            return position
        return Position(epoch + 1, 0, earlier_rows + row if self.is_mixture else 0)

    def state_of(self, position: Position, settings: dict[str, Any]) -> dict[str, Any]:
        batch, extra_rows = divmod(position.row, self.step)
        state = settings | {"batch_size": self.batch_size, "world_size": self.world_size}
        state |= {"epoch": position.epoch, "batch": batch}
        state |= {"extra_rows": extra_rows, "earlier_rows": position.earlier_rows}
        return {"version": STATE_VERSION, **state}

    def position_in(self, state: Mapping[str, Any], settings: dict[str, Any]) -> Position:
        """`settings` are those that decide the order of the rows, and so must be the same."""
        if not isinstance(state, Mapping):
            raise TypeError(f"state must be a dict from state_dict(), not {type(state).__name__}")
        if state.get("version", 1) not in (1, STATE_VERSION):
            raise ValueError("the state was saved by a later tokkit: load it with that version")
        needed = _KEYS | _ADDED_KEYS.keys() if state.get("version") == STATE_VERSION else _KEYS
        if missing := needed - state.keys():
            raise ValueError(f"this is not a ShardLoader's state: it lacks {min(missing)!r}")
        saved = _ADDED_KEYS | dict(state)
        for name, value in reversed(settings.items()):
            if name == "shards" and saved[name] != value:
                raise ValueError(
                    "the state was saved with other shards, or with the same folders in another "
                    "order: use those, or start an epoch from its beginning with set_epoch"
                )
            if saved.get(name) != value:
                raise ValueError(
                    f"the state was saved with {name}={saved.get(name)!r}, not {value!r}, so its "
                    f"position means nothing here: use the same {name}, or start an epoch from "
                    "its beginning with set_epoch"
                )

        def number(key: str, least: int = 0) -> int:
            return check_integer(f"the state's {key}", saved[key], least)

        row = number("batch") * number("batch_size", 1) * number("world_size", 1)
        if (row := row + number("extra_rows")) >= self.rows or number("earlier_rows") >= 1 << 52:
            raise ValueError(f"the state's batch {saved['batch']} lies beyond the end of its epoch")
        return self._rolled_over(Position(number("epoch"), row, number("earlier_rows")))
