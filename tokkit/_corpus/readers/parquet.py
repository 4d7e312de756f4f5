"""Reads Parquet, which has a record in each row, a few row groups at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tokkit._corpus.files import File
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.parts import Part
from tokkit._corpus.readers.tables import (
    MAX_ROWS_PER_BATCH,
    columns_in_schema,
    pyarrow_errors,
    records_in,
)
from tokkit._corpus.records import Record, batched, checked_texts, damaged, too_long
from tokkit._corpus.streams import open_seekable
from tokkit._runtime import limits
from tokkit._runtime.errors import import_extra

# Each part reads the file's footer again, so a part should have at least this many blocks.
_MIN_BLOCKS_PER_PART = 4
# In memory, a batch of rows may take at most this many times the stored size of its part.
_MAX_GROWTH = 128


def row_groups(file: File, options: ReadOptions) -> Iterator["RowGroups"]:
    """Divide a file into parts, each of which is a run of row groups."""
    with _opened(file, options) as parquet:
        counts = [parquet.metadata.row_group(at).num_rows for at in range(parquet.num_row_groups)]
    rows, size = sum(counts), file.size or 0
    start = first_row = end_row = 0
    for stop, count in enumerate(counts, 1):
        end_row += count
        stored = size * end_row // max(rows, 1) - size * first_row // max(rows, 1)
        if stored >= _MIN_BLOCKS_PER_PART * limits.BLOCK_SIZE or stop == len(counts):
            yield RowGroups(file, options, range(start, stop), range(first_row, end_row), stored)
            start, first_row = stop, end_row


@dataclass(frozen=True)
class RowGroups(Part):
    file: File
    options: ReadOptions
    groups: range
    rows: range
    stored: int  # the bytes that they take in the file, estimated from the number of rows

    @property
    def size(self) -> int:
        return self.stored

    def subparts(self) -> Iterator[Part]:
        row, counted = self.rows.start, 0

        def records() -> Iterator[Record]:
            nonlocal row
            for record in self._records():
                row += 1
                yield record
            if row != self.rows.stop:
                cause = f"a row group ends at row {row}, not {self.rows.stop}"
                raise damaged(self.file.path, "Parquet", cause)

        def newly_consumed() -> int:
            nonlocal counted
            before, counted = counted, self.stored * (row - self.rows.start) // len(self.rows)
            return counted - before

        if self.rows:
            first = max(self.rows.start, self.options.skip_first)
            texts = checked_texts(
                records(), self.options, lambda n: f"{self.file.path}, row {n},", self.rows.start
            )
            yield from batched(texts, first, self.file.name, self.options, newly_consumed)

    def _records(self) -> Iterator[Record]:
        """Rows are read about a block at a time."""
        with _opened(self.file, self.options) as parquet:
            sizes = [parquet.metadata.row_group(at).total_byte_size for at in self.groups]
            usual = limits.BLOCK_SIZE * len(self.rows) // max(sum(sizes), 1)
            # With dictionary encoding, every row may repeat one value that is as large as its whole
            # row group. `safe` is how many such rows may be in memory at once.
            safe = _MAX_GROWTH * max(self.stored, limits.BLOCK_SIZE) // max(*sizes, 1)
            rows = max(min(usual, safe, MAX_ROWS_PER_BATCH), 1)
            names = columns_in_schema(self.file.path, parquet.schema_arrow, self.options)
            first = self.rows.start + 1
            for batch in parquet.iter_batches(rows, list(self.groups), names, use_threads=False):
                for row in range(len(batch)) if batch.nbytes > limits.MAX_BLOCK_SIZE else ():
                    if batch.slice(row, 1).nbytes > limits.MAX_BLOCK_SIZE:
                        raise too_long(f"{self.file.path}, row {first + row},")
                first += len(batch)
                values = {name: batch.column(name).to_pylist() for name in names}
                yield from records_in(values, self.options)


@contextmanager
def _opened(file: File, options: ReadOptions) -> Iterator[Any]:
    with open_seekable(file, "Parquet") as stored, pyarrow_errors(file, "Parquet"):
        reader = import_extra("pyarrow.parquet", "parquet", "Parquet files").ParquetFile
        parquet = reader(
            stored, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
        )
        # pyarrow would read a missing column as empty.
        columns_in_schema(file.path, parquet.schema_arrow, options)
        yield parquet
