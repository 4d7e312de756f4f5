"""Takes the text out of a JSON record, and says what is wrong with one that has none."""

from tokkit._runtime import limits
from tokkit._runtime.errors import DataError

_KINDS = {type(None): "null", bool: "a boolean", list: "a list", dict: "an object"}


def text_of(record: object, key: str) -> str:
    """The document in a record. A record that is just a string is its own document.

    If there is none, the `ValueError` holds the rest of a sentence, for `bad_record` to complete.
    """
    if isinstance(record, str):
        return record
    if not isinstance(record, dict):
        raise ValueError(f"is {_KINDS.get(type(record), 'a number')}, not an object")
    text = record.get(key)
    if isinstance(text, str):
        return text
    keys = ", ".join(repr(name[:40]) for name in list(record)[:20]) or "none"
    fault = f"has no key {key!r}"
    if key in record:
        fault = f"has {_KINDS.get(type(text), 'a number')} under {key!r}, not a string"
    raise ValueError(
        f"{fault} (its keys: {keys}). Name the key with Corpus(text_key=...) or --text-key"
    )


def bad_record(place: str, fault: object) -> DataError:
    """The error for a bad record. `place` starts its first sentence, and `fault` ends it."""
    return DataError(
        f'{place} {fault}. To go on past such records, use Corpus(on_bad="skip") or --on-bad skip'
    )


def too_long(place: str) -> DataError:
    return DataError(
        f"{place} has a record of over {limits.MAX_BLOCK_SIZE:,} bytes: split it into shorter ones"
    )
