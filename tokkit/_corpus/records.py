"""Takes the text out of a record, and says what is wrong with one that has none."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from tokkit._corpus.options import ReadOptions
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError

BETWEEN_FIELDS = "\n\n"
_KINDS = {type(None): "null", bool: "a boolean", list: "a list", dict: "an object"}
_KINDS |= {str: "a string", int: "a number", float: "a number"}
_MISSING = object()


class BadRecord(NamedTuple):
    fault: object  # the end of a sentence that starts with the record's place
    place: str | None = None  # None if the record's number says where it is


Record = str | BadRecord


def text_of(record: object, options: ReadOptions) -> Record:
    """The document in a record. A record that is just a string is its own document."""
    if isinstance(record, str) and not options.labelled:
        return record
    if not isinstance(record, Mapping):
        return BadRecord(f"is {_kind(record)}, not an object")
    texts = []
    for key in options.keys:
        value = _under(key, record)
        if isinstance(value, bytes):
            try:
                value = value.decode(options.encoding, options.errors)
            except UnicodeDecodeError:
                return BadRecord(
                    f"has bytes under {key!r} that are not {options.encoding}. For a binary "
                    "column, use Corpus(encoding=...) or Corpus(errors=...)"
                )
        if not isinstance(value, str):
            fault = f"has {_kind(value)} under {key!r}, not a string"
            return BadRecord(
                f"{f'has no key {key!r}' if value is _MISSING else fault} (its keys: "
                f"{_listed(_keys(record, key))}). Name the key with Corpus(text_key=...) or "
                "--text-key"
            )
        texts.append(value)
    return BETWEEN_FIELDS.join(texts)


def _kind(value: object) -> str:
    return _KINDS.get(type(value), f"a value of type {type(value).__name__}")


def _keys(record: Mapping[object, object], wanted: str) -> Iterator[str]:
    """The record's keys, with those inside the field that `wanted` leads into."""
    for name, value in record.items():
        if isinstance(value, Mapping) and wanted.startswith(f"{name}."):
            yield from (f"{name}.{inner}" for inner in value)
        else:
            yield str(name)


def _under(key: str, record: object) -> object:
    for name in ways_in(key) if isinstance(record, Mapping) else ():
        assert isinstance(record, Mapping)
        if name in record:
            value = record[name]
            if name != key and value is not None:
                value = _under(key[len(name) + 1 :], value)
            if value is not _MISSING:
                return value
    return _MISSING


def ways_in(key: str) -> list[str]:
    """The fields that could hold `a.b.c`, best first: `a.b.c`, `a.b` and `a`."""
    return [key, *(key[:at] for at in reversed(range(len(key))) if key[at] == ".")]


def accepted(
    records: Iterable[Record], options: ReadOptions, place: Callable[[int], str], first: int = 0
) -> Iterator[str | None]:
    """Apply `skip_first` and `on_bad`. None stands for a bad record that is to be left out.

    `first` is the index of the first record in its file. `place` words a record's number.
    """
    for number, record in islice(
        enumerate(records, first + 1), max(options.skip_first - first, 0), None
    ):
        if isinstance(record, str):
            yield record
        elif options.on_bad == "skip":
            yield None
        else:
            raise bad_record(record.place or place(number), record.fault)


def bad_record(place: str, fault: object) -> DataError:
    """The error for a bad record. `place` starts its first sentence, and `fault` ends it."""
    return DataError(
        f'{place} {fault}. To go on past such records, use Corpus(on_bad="skip") or --on-bad skip'
    )


def no_column(source: str, key: str, names: Sequence[object], fault: str | None = None) -> str:
    """The message for a table that has not exactly one column of text named `key`."""
    fault = fault or f"has {'several columns named' if key in names else 'no column'} {key!r}"
    return (
        f"{source} {fault} (its columns: {_listed(names)}). "
        "Name the column with Corpus(text_key=...) or --text-key"
    )


def too_long(place: str, limit: str | None = None) -> DataError:
    limit = limit or f"{limits.MAX_BLOCK_SIZE:,} bytes"
    return DataError(f"{place} has a record of over {limit}: split it into shorter ones")


def damaged(path: str, format: str, cause: object) -> DataError:
    return DataError(f"{path} is cut off, damaged or not {format} ({cause}): fetch it again")


def _listed(names: Iterable[object]) -> str:
    return ", ".join(repr(str(name)[:40]) for name in islice(names, 20)) or "none"
