"""Reads Parquet, which has a record in each row, a few row groups at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tokkit._corpus.files import File
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.parts import Part
from tokkit._corpus.records import bad_record, too_long
from tokkit._corpus.texts import batched
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError, import_extra

# Each part reads the file's footer again, so a part should have at least this many blocks.
_LEAST_BLOCKS_PER_PART = 4
_MOST_ROWS_PER_BATCH = 4096
# In memory, a batch of rows may take at most this many times the stored size of its part.
_MOST_GROWTH = 128


def row_groups(file: File, options: ReadOptions) -> Iterator["RowGroups"]:
    """Divide a file into parts, each of which is a run of row groups."""
    with _opened(file, options) as parquet:
        counts = [parquet.metadata.row_group(at).num_rows for at in range(parquet.num_row_groups)]
    rows, size = sum(counts), file.size or 0
    start = first_row = end_row = 0
    for stop, count in enumerate(counts, 1):
        end_row += count
        stored = size * end_row // max(rows, 1) - size * first_row // max(rows, 1)
        if stored >= _LEAST_BLOCKS_PER_PART * limits.BLOCK_SIZE or stop == len(counts):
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

        def texts() -> Iterator[str | None]:
            nonlocal row
            for text in self._column():
                row += 1
                if row > self.options.skip_first:
                    if text is None and self.options.on_bad == "raise":
                        fault = f"has null under {self.options.text_key!r}"
                        raise bad_record(f"{self.file.path}, row {row},", fault)
                    yield text
            if row != self.rows.stop:
                raise _damaged(self.file, f"a row group ends at row {row}, not {self.rows.stop}")

        def newly_consumed() -> int:
            nonlocal counted
            before, counted = counted, self.stored * (row - self.rows.start) // len(self.rows)
            return counted - before

        if self.rows:
            first = max(self.rows.start, self.options.skip_first)
            yield from batched(texts(), first, self.file.name, self.options, newly_consumed)

    def _column(self) -> Iterator[str | None]:
        """Yield the text of each row, or None for a null. Rows are read about a block at a time."""
        with _opened(self.file, self.options) as parquet:
            sizes = [parquet.metadata.row_group(at).total_byte_size for at in self.groups]
            usual = limits.BLOCK_SIZE * len(self.rows) // max(sum(sizes), 1)
            # With dictionary encoding, every row may repeat one value that is as large as its whole
            # row group. `safe` is how many such rows may be in memory at once.
            safe = _MOST_GROWTH * max(self.stored, limits.BLOCK_SIZE) // max(*sizes, 1)
            rows = max(min(usual, safe, _MOST_ROWS_PER_BATCH), 1)
            key = self.options.text_key
            first = self.rows.start + 1
            for batch in parquet.iter_batches(rows, list(self.groups), [key], use_threads=False):
                column = batch.column(key)
                if column.nbytes > limits.MAX_BLOCK_SIZE:
                    for row, value in enumerate(column.cast("large_binary"), first):
                        if value.is_valid and value.as_buffer().size > limits.MAX_BLOCK_SIZE:
                            raise too_long(f"{self.file.path}, row {row},")
                first += len(column)
                values = column.to_pylist()
                yield from (self._decoded(v) if isinstance(v, bytes) else v for v in values)

    def _decoded(self, value: bytes) -> str:
        return value.decode(self.options.encoding, self.options.errors)


@contextmanager
def _opened(file: File, options: ReadOptions) -> Iterator[Any]:
    """Open the file with pyarrow, and turn pyarrow's errors about its content into `DataError`."""
    arrow = import_extra("pyarrow", "parquet", "Parquet files")
    if file.size is None or file.compression:
        raise DataError(
            f"{file.path} is a pipe or a compressed file, and Parquet can't be read from those: "
            "save or unpack it as a plain .parquet file"
        )
    with file.open() as stored:
        try:
            reader = import_extra("pyarrow.parquet", "parquet", "Parquet files").ParquetFile
            parquet = reader(
                stored, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
            _check_column(file, parquet.schema_arrow, options.text_key)
            yield parquet
        except UnicodeDecodeError as error:
            raise DataError(
                f"{file.path} has bytes under {options.text_key!r} that are not {error.encoding}: "
                "for a binary column, use Corpus(encoding=...) or Corpus(errors=...)"
            ) from None
        except (arrow.ArrowException, OSError) as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise  # The fault is the machine's, and not the file's.
            raise _damaged(file, error) from None


def _damaged(file: File, cause: object) -> DataError:
    return DataError(f"{file.path} is cut off, damaged or not Parquet ({cause}): fetch it again")


def _check_column(file: File, schema: Any, key: str) -> None:
    """Require one column of text named `key`. pyarrow would read a missing column as empty."""
    fault = f"has no column {key!r}"
    if schema.names.count(key) > 1:
        fault = f"has several columns named {key!r}"
    elif key in schema.names:
        kind = schema.field(key).type
        kind = kind.value_type if str(kind).startswith("dictionary") else kind
        if str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary", "null"):
            return
        fault = f"has {kind} in the column {key!r}, not strings"
    raise DataError(
        f"{file.path} {fault} (its columns: {', '.join(map(repr, schema.names[:20]))}). "
        "Name the column with Corpus(text_key=...) or --text-key"
    )
