"""Takes the text out of tables that are stored by column: Parquet, Arrow and data frames."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tokkit._corpus.files import File
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.records import Record, damaged, field_named, no_column, text_of, ways_in
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError, import_extra

MOST_ROWS_PER_BATCH = 4096


def needed(source: str, names: Sequence[object], options: ReadOptions) -> list[str]:
    """Those of a table's columns that hold its text."""
    found = []
    for key in options.columns:
        if (way := next(ways_in(key, names), None)) is None:
            raise DataError(no_column(source, key, names, options))
        found.append(way[0])
    return list(dict.fromkeys(found))


def needed_in_schema(source: str, schema: Any, options: ReadOptions) -> list[str]:
    """The same for an Arrow schema, which also shows whether each key leads to text."""
    names = needed(source, schema.names, options)
    for key in options.columns:
        kind = schema
        rest: str | None = key
        while rest is not None:
            is_nested = kind is schema or str(kind).startswith("struct")
            fields = {field.name: field.type for field in kind} if is_nested else {}
            if (way := next(ways_in(rest, list(fields)), None)) is None:
                raise DataError(no_column(source, key, schema.names, options))
            kind, rest = fields[way[0]], way[1]
        kind = kind.value_type if str(kind).startswith("dictionary") else kind
        storage = str(kind).removeprefix("large_").removesuffix("_view")
        if storage not in ("string", "binary", "null"):
            fault = f"has {kind} in the column {key!r}, not strings"
            raise DataError(no_column(source, key, schema.names, options, fault))
    return names


def records_in(columns: Mapping[str, Iterable[object]], options: ReadOptions) -> Iterator[Record]:
    """The record in each row. `columns` are those that are `needed`."""
    if len(options.columns) == 1 and (key := field_named(list(columns), options.columns[0])):
        return (v if type(v) is str else text_of({key: v}, options) for v in columns[key])
    rows = zip(*columns.values(), strict=True)
    return (text_of(dict(zip(columns, row, strict=True)), options) for row in rows)


def records_in_arrow(table: Any, names: list[str], options: ReadOptions) -> Iterator[Record]:
    """The same for a pyarrow Table or RecordBatch of any size."""
    return records_in({name: arrow_values(table.column(name)) for name in names}, options)


def arrow_values(column: Any) -> Iterator[object]:
    """A pyarrow column's values, of which only about a block is converted at once."""
    step = min(len(column) * limits.BLOCK_SIZE // max(column.nbytes, 1), MOST_ROWS_PER_BATCH)
    if not step or str(column.type).startswith("dictionary"):  # Each row may repeat a huge value.
        step = 1
    for start in range(0, len(column), step):
        yield from column.slice(start, step).to_pylist()


@contextmanager
def pyarrow_errors(file: File, format: str) -> Iterator[None]:
    """Turn pyarrow's errors about a file's content into `DataError`."""
    arrow = import_extra("pyarrow", format.lower(), f"{format} files")
    try:
        yield
    except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise  # The fault is the machine's, and not the file's.
        raise damaged(file.path, format, error) from None
