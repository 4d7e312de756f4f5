"""Reads tables and batches that are in memory, without importing the libraries that made them.

The readers of Parquet and Arrow files use the same functions to take the text out of a column.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tokkit._corpus.chats import OPTIONAL_FIELDS, is_conversation, without_nulls
from tokkit._corpus.files import File
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.records import (
    BadRecord,
    Record,
    damaged,
    field_named,
    field_paths,
    no_column,
    text_of,
)
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError, import_extra

_TABLES = {
    ("pandas", "DataFrame"),
    ("polars", "DataFrame"),
    ("pyarrow", "Table"),
    ("pyarrow", "RecordBatch"),
    ("datasets", "Dataset"),
    ("datasets", "IterableDataset"),
}
_COLUMNS = {
    ("builtins", "list"),
    ("numpy", "ndarray"),
    ("pandas", "Series"),
    ("polars", "Series"),
    ("pyarrow", "Array"),
    ("pyarrow", "ChunkedArray"),
}
_TUPLE = {("builtins", "tuple")}
_ROWS_PER_BATCH = 256
_FOR_ROWS = "give the table itself, each row as a dict, or each batch of documents as a list"

MAX_ROWS_PER_BATCH = 4096


def is_table(value: object) -> bool:
    return _library(value, _TABLES) is not None


def is_single_batch(value: object) -> bool:
    """Whether iterating over the value would give something else than its documents."""
    return is_table(value) or _library(value, _COLUMNS) == "pyarrow"


def is_series(value: object) -> bool:
    return _library(value, _COLUMNS) in ("pandas", "polars")


def documents_in(source: Iterable[object], options: ReadOptions) -> Iterator[object]:
    """Yield each document, or the `BadRecord` or other object that stands in its place."""
    if (getattr(source, "ndim", 1) > 1 and not is_table(source)) or type(
        source
    ).__module__ == "_csv":
        raise TypeError(f"the items of this {type(source).__name__} are rows: {_FOR_ROWS}")
    for item in [source] if is_single_batch(source) else source:
        if isinstance(item, str):
            yield item if options.group_by is None else text_of(item, options)
        else:
            yield from _in_item(item, options)


def _in_item(item: Any, options: ReadOptions) -> Iterable[object]:
    if library := _library(item, _TABLES):
        return _in_table(item, library, options)
    if isinstance(item, tuple) and hasattr(item, "_asdict"):
        return [text_of(item._asdict(), options)]
    if _library(item, _COLUMNS) == "pandas" and (
        options.keys[0] in item.index or options.chat_keys(item.index)
    ):  # a row
        return [text_of(item.to_dict(), options)]
    if _is_one_chat(item, options):
        return [text_of(item, options)]
    if isinstance(item, tuple):
        return [BadRecord(f"is a tuple, which may be a row or a batch: {_FOR_ROWS}")]
    if _library(item, _COLUMNS):
        return (_in_batch(value, options) for value in _values(item))
    if not isinstance(item, Mapping):
        return [item]
    lengths = {len(v) if _library(v, _COLUMNS | _TUPLE) else None for v in item.values()}
    if len(lengths) != 1 or None in lengths:
        return [text_of(item, options)]
    names = columns_to_read("a batch", list(item), options)  # It has a list for each column.
    return records_in({name: _values(item[name]) for name in names}, options)


def _is_one_chat(item: Any, options: ReadOptions) -> bool:
    """A list of messages looks like a batch of records, and its record like a dict of columns."""
    if isinstance(item, Mapping):
        return any(
            is_conversation(item.get(key)) for key in options.chat_keys(item) or options.keys
        )
    is_record = is_conversation(item) and options.keys[0] in item[0] and options.chats != "whole"
    return is_conversation(item) and not is_record


def _in_batch(value: object, options: ReadOptions) -> object:
    if isinstance(value, str) and (options.names_key or options.group_by is not None):
        option = "text_key" if options.names_key else "group_by"
        return BadRecord(f"is a string in a list, where {option} needs a record: {_FOR_ROWS}")
    return (
        text_of(value, options) if isinstance(value, Mapping) or is_conversation(value) else value
    )


def _in_table(table: Any, library: str, options: ReadOptions) -> Iterator[object]:
    source = f"the {type(table).__name__}"
    if library == "pyarrow":
        names = columns_in_schema(source, table.schema, options)
        yield from records_in_arrow(table, names, options)
    elif library == "datasets":
        # Another column may be costly, as images are. But a transform may need them all.
        if table.column_names and getattr(table, "format", {}).get("type") != "custom":
            table = table.select_columns(columns_to_read(source, table.column_names, options))
        for batch in table.iter(_ROWS_PER_BATCH):
            yield from _in_item(batch, options)
    else:
        names = columns_to_read(source, list(table.columns), options)
        yield from records_in({name: _values(table[name]) for name in names}, options)


def _values(column: Any) -> Iterator[object]:
    """A column's values as Python objects, with None for a missing one."""
    library = _library(column, _COLUMNS)
    if library == "pyarrow":
        yield from arrow_values(column)
    elif library in ("pandas", "polars"):
        for start in range(0, len(column), _ROWS_PER_BATCH):
            rows = slice(start, start + _ROWS_PER_BATCH)
            if library == "polars":
                yield from column[rows].to_list()
            else:
                yield from column.iloc[rows].to_numpy(dtype=object, na_value=None)
    else:
        yield from column


def _library(value: object, kinds: set[tuple[str, str]]) -> str | None:
    """The library of the value's class, if that class or a base of it is one of `kinds`."""
    bases = ((base.__module__.partition(".")[0], base.__name__) for base in type(value).__mro__)
    return next((library for library, name in bases if (library, name) in kinds), None)


def columns_to_read(source: str, names: Sequence[object], options: ReadOptions) -> list[str]:
    """Those of a table's columns that hold its text."""
    found, keys = [], options.columns
    if chat_keys := options.chat_keys(names):
        keys = (
            *keys[: -len(options.keys)],
            *chat_keys,
            *(k for k in OPTIONAL_FIELDS if k in names),
        )
    elif options.chats == "whole":
        raise DataError(no_column(source, "", names, options))
    for key in keys:
        if (way := next(field_paths(key, names), None)) is None:
            raise DataError(no_column(source, key, names, options))
        found.append(way[0])
    return list(dict.fromkeys(found))


def columns_in_schema(source: str, schema: Any, options: ReadOptions) -> list[str]:
    """The same for an Arrow schema, which also shows whether each key leads to text."""
    names = columns_to_read(source, schema.names, options)
    for key in () if options.chat_keys(names) else options.columns:
        kind = schema
        rest: str | None = key
        while rest is not None:
            is_nested = kind is schema or str(kind).startswith("struct")
            fields = {field.name: field.type for field in kind} if is_nested else {}
            if (way := next(field_paths(rest, list(fields)), None)) is None:
                raise DataError(no_column(source, key, schema.names, options))
            kind, rest = fields[way[0]], way[1]
        kind = kind.value_type if str(kind).startswith("dictionary") else kind
        storage = str(kind).removeprefix("large_").removesuffix("_view")
        if storage not in ("string", "binary", "null") and not re.search(
            r"\b(role|from):", storage
        ):
            fault = f"has {kind} in the column {key!r}, not strings"
            raise DataError(no_column(source, key, schema.names, options, fault))
    return names


def records_in(columns: Mapping[str, Iterable[object]], options: ReadOptions) -> Iterator[Record]:
    """The record in each row. `columns` are those that are `columns_to_read`."""
    if options.chat_keys(columns):
        chats = (zip(columns, row, strict=True) for row in zip(*columns.values(), strict=True))
        return (text_of({k: without_nulls(v) for k, v in chat}, options) for chat in chats)
    if len(options.columns) == 1 and (key := field_named(list(columns), options.columns[0])):
        return (v if type(v) is str else text_of({key: v}, options) for v in columns[key])
    rows = zip(*columns.values(), strict=True)
    return (text_of(dict(zip(columns, row, strict=True)), options) for row in rows)


def records_in_arrow(table: Any, names: list[str], options: ReadOptions) -> Iterator[Record]:
    """The same for a pyarrow Table or RecordBatch of any size."""
    return records_in({name: arrow_values(table.column(name)) for name in names}, options)


def arrow_values(column: Any) -> Iterator[object]:
    """A pyarrow column's values, of which only about a block is converted at once."""
    step = min(len(column) * limits.BLOCK_SIZE // max(column.nbytes, 1), MAX_ROWS_PER_BATCH)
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
