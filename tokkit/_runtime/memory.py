"""What training will need of memory, against what it may have.

The estimates are upper bounds on the whole process, measured on text of mostly distinct words.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import check_integer, warn

MB = 10**6
LEAST = 300 * MB
_INTERPRETER = 80 * MB
_PER_WORKER = 60 * MB  # a block's arrays, and the words that one block can add to a table
_ADVICE = (
    "Train on a sample (Corpus(fraction=...), --fraction), use a pattern that makes shorter words, "
    "use fewer workers, or count on a cluster (client=, --scheduler)"
)
_OPTION = "With max_memory= (--max-memory), training leaves out the rarest words if that is enough"
_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?)b?|b?)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Budget:
    limit: int
    was_given: bool  # if not, it is the machine's memory, and no word is ever left out

    @classmethod
    def of(cls, max_memory: float | str | None) -> "Budget":
        if max_memory is None:
            return cls(machine_memory(), was_given=False)
        if isinstance(max_memory, str):
            if not (size := _SIZE.fullmatch(max_memory)):
                raise ValueError(f"max_memory must be a size such as '4GB', not {max_memory!r}")
            power = " kmgt".index((size[2] or " ").lower())
            max_memory = int(float(size[1]) * (1024 if size[3] else 1000) ** power)
        if isinstance(max_memory, float) and max_memory.is_integer():
            max_memory = int(max_memory)
        if check_integer("max_memory", max_memory, 0) < LEAST:
            raise ValueError(f"max_memory must be at least {LEAST // MB}MB, not {max_memory} bytes")
        return cls(int(max_memory), was_given=True)

    def most_workers(self) -> int:
        """So that their own needs leave half of the budget for the words."""
        return max((self.limit // 2 - _INTERPRETER) // _PER_WORKER, 1)

    def longest_uncut_text(self, workers: int) -> int:
        """Splitting text that can't be cut takes up to ten times its size, on each worker."""
        return (self.limit - _INTERPRETER) // (10 * workers)

    def check_vocabulary(self, cost: "Cost") -> None:
        if self.room(cost) <= 0:
            raise MemoryError(
                f"a vocabulary of this size needs {(self.limit - self.room(cost)) / MB:,.0f} MB to "
                f"train, which is more than {self}: lower vocab_size, or allow more memory"
            )

    def check_counting(self, words: int, word_bytes: int, workers: int = 1) -> None:
        """The worst moment is when a table doubles: it then has 4.3 slots of 24 bytes a word.

        If it is taking in another worker's table, the two have up to 5.7.
        """
        per_word = 112 if workers == 1 else 140
        if _INTERPRETER + _PER_WORKER * workers + per_word * words + 2 * word_bytes > self.limit:
            raise self.exceeded(
                f"counting has reached {words:,} distinct words of {word_bytes / MB:,.0f} MB"
            )

    def room(self, cost: "Cost") -> int:
        """For what grows with the words."""
        return self.limit - _INTERPRETER - _PER_WORKER - cost.fixed

    def exceeded(self, cause: str) -> MemoryError:
        option = "Or raise max_memory" if self.was_given else _OPTION
        return MemoryError(f"{cause}: that is too much for {self}. {_ADVICE}. {option}")

    def least_count(self, lengths: Indices, counts: Indices, cost: "Cost", most_bytes: int) -> int:
        """The count that a word needs to be trained on: 1, unless the words would not all fit.

        It depends on the words and the limit alone. `counts` is sorted, from the least up.
        """
        room = self.room(cost)
        total = int(lengths.sum()) + len(lengths)  # with a slot between each two words
        if total <= most_bytes and total * cost.per_byte + len(lengths) * cost.per_word <= max(
            room, 0
        ):
            return 1
        # From the commonest word down.
        slots = (lengths[::-1] + 1).cumsum()
        needs = slots * cost.per_byte + np.arange(1, len(slots) + 1) * cost.per_word
        fitting = min(needs.searchsorted(room, "right"), slots.searchsorted(most_bytes, "right"))
        least = int(counts[-fitting - 1]) + 1
        dropped = int(counts.searchsorted(least))
        if not self.was_given or dropped == len(counts):
            raise self.exceeded(
                f"training would hold {len(counts):,} distinct words of "
                f"{lengths.sum() / MB:,.0f} MB (the most on any machine: {most_bytes / MB:,.0f} MB)"
            )
        text = lengths * counts.astype(np.float64)
        warn(
            f"to fit in {self}, words seen fewer than {least:,} times are left out: {dropped:,} of "
            f"{len(counts):,} distinct words, {text[:dropped].sum() / text.sum():.1%} of the text"
        )
        return least

    def __str__(self) -> str:
        whose = "max_memory" if self.was_given else "this machine's memory"
        return f"{whose} ({self.limit / MB:,.0f} MB)"


@dataclass(frozen=True)
class Cost:
    """The bytes of memory that a trainer needs."""

    per_byte: int  # of the distinct words
    per_word: int
    fixed: int


def machine_memory() -> int:
    """The least of the physical memory and the limits of the container that we run in."""
    limits = [2**62]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in Path(group), *Path(group).parents:
                with suppress(OSError, ValueError):
                    limits.append(
                        int(Path(f"/sys/fs/cgroup/{controllers}{folder}/{name}").read_text())
                    )
    return min(limits)
