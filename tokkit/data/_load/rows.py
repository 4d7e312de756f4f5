"""Cuts a stream into *rows*, which are what a batch is made of, and puts them in an order."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokkit._kernels.packing import best_fit
from tokkit._runtime.arrays import Flags, Indices
from tokkit._runtime.errors import warn
from tokkit._runtime.randomness import permutation
from tokkit.data._load.stream import Stream

# These two numbers decide the batches, so a change needs a new version of the loader's state.
DOCUMENTS_PER_PLAN = 1 << 17  # This is about as many as a shard holds.
PLANS_AT_ONCE = 16  # This many plans are in memory, and their rows are shuffled together.

# How many ids a row has been given, and the offsets in it where a document ends, if boundaries are
# asked for. This is a plain tuple, since one is made for each row.
Filled = tuple[int, Sequence[int]]


class Rows(ABC):
    def __init__(self, stream: Stream, length: int, count: int) -> None:
        self.stream, self.length, self.count = stream, length, count

    @abstractmethod
    def fill(self, number: int, out: NDArray[Any]) -> Filled:
        """Write a row's ids to `out`, followed by the target of its last id if it has one."""

    def mask(self, number: int) -> Flags | None:
        """Which of the row's ids are to be learned, or None for all."""
        return None

    def with_remainder(self, keep_remainder: bool) -> "Rows":
        """The same rows, with or without a last one for the ids that don't fill a row."""
        return self

    def with_boundaries(self) -> "Rows":
        """The same rows, which now say where their documents end."""
        return self

    def shuffled(self, key: str, indices: Indices) -> Indices:
        """The rows that are at these indices, in the shuffle that the key chooses."""
        return permutation(key, self.count, indices)


class StreamRows(Rows):
    """Each row is the next `length` ids, wherever the documents end."""

    def __init__(
        self, stream: Stream, length: int, boundaries: bool, keep_remainder: bool = False
    ) -> None:
        count, remainder = divmod(max(stream.size - 1, 0), length)
        super().__init__(stream, length, count + (keep_remainder and remainder > 0))
        self._boundaries, self._keeps_remainder = boundaries, keep_remainder

    def with_remainder(self, keep_remainder: bool) -> Rows:
        return StreamRows(self.stream, self.length, self._boundaries, keep_remainder)

    def with_boundaries(self) -> Rows:
        self.stream.check_documents()
        return StreamRows(self.stream, self.length, True, self._keeps_remainder)

    def fill(self, number: int, out: NDArray[Any]) -> Filled:
        start = number * self.length
        count = min(self.length + 1, self.stream.size - start)
        self.stream.read_into(out, 0, start, count)
        if not self._boundaries:
            return count, ()
        return count, self.stream.ends_between(start, start + min(count, self.length))


class _Plan(NamedTuple):
    """The rows of some documents. First come those that one document fills, and then the packed."""

    edges: Indices  # as `Stream.edges` gives them
    whole_before: Indices  # how many rows the documents before each one fill
    packed: NDArray[np.int32]  # the documents that have a remainder, in the order of their rows
    first_packed: Indices  # where each packed row starts in that list


class _Packing(NamedTuple):
    """A plan before its remainders are sorted by row, which is enough to count the rows."""

    edges: Indices
    whole_before: Indices
    documents: Indices  # those that have a remainder, with the longest remainder first
    rows: NDArray[np.int32]  # the packed row of each of them


class PackedRows(Rows):
    """A document is cut into whole rows and a remainder. Remainders are packed by best fit.

    Each `DOCUMENTS_PER_PLAN` documents are packed on their own, which bounds time and memory.
    """

    def __init__(self, stream: Stream, length: int) -> None:
        super().__init__(stream, length, count=0)  # The plans must be made to count the rows.
        self._plans: dict[int, _Plan] = {}
        self._order: tuple[str, Indices, Indices] | None = None
        plans = -(-stream.documents // DOCUMENTS_PER_PLAN)
        self._sizes = np.fromiter(map(self._size_of, range(plans)), np.int64, plans)
        self._first_rows = list(accumulate(self._sizes.tolist(), initial=0))
        self.count = self._first_rows[-1]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plans": {}}

    def fill(self, number: int, out: NDArray[Any]) -> Filled:
        which, length = bisect_right(self._first_rows, number) - 1, self.length
        plan, row = self._plan(which), number - self._first_rows[which]
        edge = plan.edges.item
        if row < (whole := plan.whole_before.item(-1)):
            document = int(plan.whole_before.searchsorted(row, "right")) - 1
            start = edge(document) + (row - plan.whole_before.item(document)) * length
            count = min(length + 1, edge(document + 1) - start)
            self.stream.read_into(out, 0, start, count)
            return count, ()
        count, ends = 0, []
        first, last = plan.first_packed[row - whole : row - whole + 2].tolist()
        for document in plan.packed[first:last].tolist():
            remainder = ((end := edge(document + 1)) - edge(document)) % length
            self.stream.read_into(out, count, end - remainder, remainder)
            count += remainder
            ends.append(count)
        return count, ends

    def shuffled(self, key: str, indices: Indices) -> Indices:
        """The plans are shuffled, and then the rows within each group of `PLANS_AT_ONCE` plans."""
        if (known := self._order) is None or known[0] != key:
            plans = permutation(f"{key} plans", len(self._sizes), np.arange(len(self._sizes)))
            known = self._order = key, plans, np.append(0, self._sizes[plans].cumsum())
        _, plans, first_indices = known
        bounds = np.append(first_indices[:-1:PLANS_AT_ONCE], self.count)
        groups, mixed = bounds.searchsorted(indices, "right") - 1, np.empty_like(indices)
        for group in set(groups.tolist()):
            first, last = bounds[group : group + 2].tolist()
            inside = groups == group
            mixed[inside] = first + permutation(
                f"{key} {group}", last - first, indices[inside] - first
            )
        slots = first_indices.searchsorted(mixed, "right") - 1
        rows: Indices = np.take(self._first_rows, plans[slots]) + mixed - first_indices[slots]
        return rows

    def _divided(self, edges: Indices) -> tuple[Indices, Indices]:
        """Each document's number of whole rows, and the length of what is to be packed."""
        whole, remainders = np.divmod(np.diff(edges), self.length)
        # A remainder of one id is not needed, since it is the last target of the row before.
        remainders[(remainders == 1) & (whole > 0)] = 0
        return whole, remainders

    def _size_of(self, which: int) -> int:
        packing = self._packing(which)
        return int(packing.whole_before[-1] + packing.rows.max(initial=-1) + 1)

    def _packing(self, which: int) -> _Packing:
        first = which * DOCUMENTS_PER_PLAN
        edges = self.stream.edges(first, min(first + DOCUMENTS_PER_PLAN, self.stream.documents))
        whole, remainders = self._divided(edges)
        # numpy sorts numbers of 16 bits in linear time.
        unused = (self.length - remainders).astype(np.min_scalar_type(self.length))
        documents = unused.argsort(kind="stable")[: np.count_nonzero(remainders)]
        rows = best_fit(remainders[documents], self.length)
        return _Packing(edges, np.append(0, whole.cumsum()), documents, rows)

    def _plan(self, which: int) -> _Plan:
        if (plan := self._plans.get(which)) is None:
            edges, whole_before, documents, rows = self._packing(which)
            packed = documents[rows.argsort(kind="stable")].astype(np.int32)
            plan = _Plan(edges, whole_before, packed, np.append(0, np.bincount(rows).cumsum()))
            # A batch may have rows of two groups. The dict is replaced, so threads can share it.
            newest = list(self._plans.items())[1 - 2 * PLANS_AT_ONCE :]
            self._plans = dict([*newest, (which, plan)])
        return plan


class ChatRows(PackedRows):
    """A chat is packed whole. `too_long` says what becomes of one that no row can hold."""

    def __init__(self, stream: Stream, length: int, too_long: str) -> None:
        self._truncates = too_long == "truncate"
        self._longest = self._too_long = self._skipped = 0
        super().__init__(stream, length)  # This goes through all the chats once.
        subject = (
            f"{self._too_long:,} of the {stream.documents:,} chats in {stream.folder.location} "
            f"{'is' if self._too_long == 1 else 'are'} longer than seq_len={length:,}"
        )
        if self._too_long and too_long == "raise":
            raise ValueError(
                f"{subject}, and the longest has {self._longest:,} tokens: raise seq_len, or give "
                'too_long="skip" or "truncate"'
            )
        if self._too_long:
            truncated = self._too_long - self._skipped
            warn(f"{subject}: {self._skipped:,} skipped, {truncated:,} truncated")

    def fill(self, number: int, out: NDArray[Any]) -> Filled:
        count, ends = 0, []
        for start, stop in self._spans(number):
            self.stream.read_into(out, count, start, stop - start)
            ends.append(count := count + stop - start)
        return count, ends

    def mask(self, number: int) -> Flags:
        return np.concatenate([self.stream.mask(*span) for span in self._spans(number)])

    def _spans(self, number: int) -> list[tuple[int, int]]:
        which = bisect_right(self._first_rows, number) - 1
        plan, row = self._plan(which), number - self._first_rows[which]
        chats = plan.packed[plan.first_packed[row] : plan.first_packed[row + 1]]
        starts = plan.edges[chats]
        stops = np.minimum(plan.edges[chats + 1], starts + self.length)
        return list(zip(starts.tolist(), stops.tolist(), strict=True))

    def _divided(self, edges: Indices) -> tuple[Indices, Indices]:
        lengths = np.diff(edges)
        self._longest = max(self._longest, int(lengths.max()))
        for chat in np.flatnonzero(lengths > self.length).tolist():
            start = edges.item(chat)
            # A chat that is cut off before its first answer has nothing to learn.
            is_kept = self._truncates and self.stream.mask(start + 1, start + self.length).any()
            lengths[chat] = self.length if is_kept else 0
            self._too_long, self._skipped = self._too_long + 1, self._skipped + (not is_kept)
        return np.zeros_like(lengths), lengths
