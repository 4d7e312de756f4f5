"""Estimates how much memory training will need, and compares that with the budget.

The estimates are upper bounds for the whole process. They were measured on text in which most words
are distinct.
"""

import re
from dataclasses import dataclass

import numpy as np

from tokkit._runtime.arrays import Indices
from tokkit._runtime.errors import check_integer, warn
from tokkit._runtime.machine import machine_memory

MB = 10**6
_SMALLEST_BUDGET = 300 * MB
# Python and the imported modules need this much before any work starts.
_INTERPRETER = 80 * MB
# A worker holds the arrays for one block, and the words that this block can add to its table.
_PER_WORKER = 60 * MB
_ADVICE = (
    "Train on a sample (Corpus(fraction=...), --fraction), use a pattern that makes shorter words, "
    "use fewer workers, or count on a cluster (client=, --scheduler)"
)
_ADVICE_WITHOUT_BUDGET = (
    "Or set max_memory= (--max-memory), which lets training leave out the rarest words if that "
    "is enough to fit"
)
_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?)b?|b?)\s*", re.IGNORECASE)


class OverBudget(MemoryError):
    """Raised from an estimate, before the memory has really run out."""


@dataclass(frozen=True)
class Budget:
    """The bytes of memory that the whole process may use."""

    limit: int
    # False if the user gave no `max_memory`. The limit is then the machine's memory, and training
    # fails rather than leave out any word.
    was_given: bool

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
        if check_integer("max_memory", max_memory, 0) < _SMALLEST_BUDGET:
            raise ValueError(
                f"max_memory must be at least {_SMALLEST_BUDGET // MB}MB, not {max_memory} bytes"
            )
        return cls(int(max_memory), was_given=True)

    def most_workers(self) -> int:
        """How many workers can run while half of the budget is still left for the words."""
        return max((self.limit // 2 - _INTERPRETER) // _PER_WORKER, 1)

    def longest_uncut_text(self, workers: int) -> int:
        """The most bytes of text without a cut that each of so many workers may hold at once.

        Splitting such text takes up to ten times its size.
        """
        return (self.limit - _INTERPRETER) // (10 * workers)

    def check_vocabulary(self, cost: "Cost") -> None:
        if self.room(cost) <= 0:
            raise MemoryError(
                f"a vocabulary of this size needs {(self.limit - self.room(cost)) / MB:,.0f} MB to "
                f"train, which is more than {self}: lower vocab_size, or allow more memory"
            )

    def check_counting(self, words: int, word_bytes: int, workers: int = 1) -> None:
        """Raise a `MemoryError` if the tables that count these words could outgrow the budget.

        A table needs the most memory while it doubles in size: 4.3 slots of 24 bytes for each word.
        While it takes in another worker's table, the two have up to 5.7 slots for each word.
        """
        per_word = 112 if workers == 1 else 140
        if _INTERPRETER + _PER_WORKER * workers + per_word * words + 2 * word_bytes > self.limit:
            raise self.exceeded(
                f"counting has reached {words:,} distinct words of {word_bytes / MB:,.0f} MB"
            )

    def room(self, cost: "Cost") -> int:
        """The bytes that are left for the words, after all that doesn't depend on them."""
        return self.limit - _INTERPRETER - _PER_WORKER - cost.fixed

    def exceeded(self, cause: str) -> MemoryError:
        """Make the error for a job that doesn't fit, with advice on how to make it fit."""
        last_advice = "Or raise max_memory" if self.was_given else _ADVICE_WITHOUT_BUDGET
        return OverBudget(f"{cause}: that is too much for {self}. {_ADVICE}. {last_advice}")

    def has_room(self, slots: int, words: int, cost: "Cost", most_bytes: int) -> bool:
        needed = slots * cost.per_byte + words * cost.per_word
        return slots <= most_bytes and needed <= max(self.room(cost), 0)

    def least_count(self, lengths: Indices, counts: Indices, cost: "Cost", most_bytes: int) -> int:
        """How often a word must occur to be trained on. The answer is 1 if all the words fit.

        `lengths` and `counts` describe the distinct words. `most_bytes` is the most that the
        trainer's kernel can hold, however much memory there is. The answer depends only on the
        arguments and the limit, so it is the same for any number of workers.

        Leaving out words gives a warning. It is an error if the user set no budget, or if no word
        would remain.
        """
        # Each word takes one more slot, to end it.
        if self.has_room(int(lengths.sum()) + len(lengths), len(lengths), cost, most_bytes):
            return 1
        room, order = self.room(cost), counts.argsort()
        lengths, counts = lengths[order], counts[order]
        # Take the words from the most common one down, and find how many of them fit.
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

    per_byte: int  # for each byte of the distinct words
    per_word: int  # for each distinct word
    fixed: int  # whatever the words are
