"""Takes the documents out of tables and batches, without importing the libraries that made them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tokkit._corpus import columns
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.records import BadRecord, text_of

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


def is_table(value: object) -> bool:
    return _library(value, _TABLES) is not None


def is_whole(value: object) -> bool:
    """Whether iterating over the value would give something else than its documents."""
    return is_table(value) or _library(value, _COLUMNS) == "pyarrow"


def is_series(value: object) -> bool:
    return _library(value, _COLUMNS) in ("pandas", "polars")


def documents(source: Iterable[object], options: ReadOptions) -> Iterator[object]:
    """Yield each document, or the `BadRecord` or other object that stands in its place."""
    if (getattr(source, "ndim", 1) > 1 and not is_table(source)) or type(
        source
    ).__module__ == "_csv":
        raise TypeError(f"the items of this {type(source).__name__} are rows: {_FOR_ROWS}")
    for item in [source] if is_whole(source) else source:
        if isinstance(item, str):
            yield item if options.group_by is None else text_of(item, options)
        else:
            yield from _in_item(item, options)


def _in_item(item: Any, options: ReadOptions) -> Iterable[object]:
    if library := _library(item, _TABLES):
        return _in_table(item, library, options)
    if isinstance(item, tuple) and hasattr(item, "_asdict"):
        return [text_of(item._asdict(), options)]
    if _library(item, _COLUMNS) == "pandas" and options.keys[0] in item.index:  # a row
        return [text_of(item.to_dict(), options)]
    if isinstance(item, tuple):
        return [BadRecord(f"is a tuple, which may be a row or a batch: {_FOR_ROWS}")]
    if _library(item, _COLUMNS):
        return (_in_batch(value, options) for value in _values(item))
    if not isinstance(item, Mapping):
        return [item]
    lengths = {len(v) if _library(v, _COLUMNS | _TUPLE) else None for v in item.values()}
    if len(lengths) != 1 or None in lengths:
        return [text_of(item, options)]
    names = columns.needed("a batch", list(item), options)  # It has a list for each column.
    return columns.records_in({name: _values(item[name]) for name in names}, options)


def _in_batch(value: object, options: ReadOptions) -> object:
    if isinstance(value, str) and (options.names_key or options.group_by is not None):
        option = "text_key" if options.names_key else "group_by"
        return BadRecord(f"is a string in a list, where {option} needs a record: {_FOR_ROWS}")
    return text_of(value, options) if isinstance(value, Mapping) else value


def _in_table(table: Any, library: str, options: ReadOptions) -> Iterator[object]:
    source = f"the {type(table).__name__}"
    if library == "pyarrow":
        names = columns.needed_in_schema(source, table.schema, options)
        yield from columns.records_in_arrow(table, names, options)
    elif library == "datasets":
        # Another column may be costly, as images are. But a transform may need them all.
        if table.column_names and getattr(table, "format", {}).get("type") != "custom":
            table = table.select_columns(columns.needed(source, table.column_names, options))
        for batch in table.iter(_ROWS_PER_BATCH):
            yield from _in_item(batch, options)
    else:
        names = columns.needed(source, list(table.columns), options)
        yield from columns.records_in({name: _values(table[name]) for name in names}, options)


def _values(column: Any) -> Iterator[object]:
    """A column's values as Python objects, with None for a missing one."""
    library = _library(column, _COLUMNS)
    if library == "pyarrow":
        yield from columns.arrow_values(column)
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
