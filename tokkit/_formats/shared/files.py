"""Reads a tokenizer's files and their JSON, and names the file in any error about its content."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokkit._model.template import Json
from tokkit._runtime.errors import DataError

MAX_FILE_BYTES = 1 << 28
STDIN = Path("-")
# While several files are replaced, the one with the settings starts with this. That is not JSON,
# so every reader refuses the tokenizer.
UNFINISHED = b"A save is under way, or was interrupted.\n"


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedReader]:
    if path != STDIN:
        with path.open("rb") as file:
            yield file
        return
    file = io.BufferedReader(sys.stdin.buffer)  # type: ignore[arg-type]
    try:
        yield file
    finally:
        file.detach()


def read_file(path: Path) -> bytes:
    with opened(path) as file:
        return read_all(file)


def read_all(file: io.BufferedReader) -> bytes:
    data = io.BytesIO()
    while data.write(file.read(1 << 20)):  # reading up to the limit at once would allocate it
        if data.tell() > MAX_FILE_BYTES:
            raise ValueError(f"a tokenizer file can have at most {MAX_FILE_BYTES:,} bytes")
    return data.getvalue().removeprefix(codecs.BOM_UTF8)


def is_unfinished(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(UNFINISHED)) == UNFINISHED


def check_finished(path: Path) -> None:
    if is_unfinished(path):
        raise DataError(
            f"can't load {path}: a save was interrupted, so the files may be from two tokenizers. "
            "Save the tokenizer again"
        )


@contextmanager
def errors_naming(path: Path, advice: str = "") -> Iterator[None]:
    """Turn what a parser raises for wrong content into a `DataError`."""
    try:
        yield
        return
    except DataError:  # It names another file.
        raise
    except KeyError as error:
        fault = f"it lacks the key {error}"
    except RecursionError:
        fault = "its JSON is nested too deeply"
    except (TypeError, AttributeError) as error:
        fault = f"a value has the wrong type ({error})"
    except ValueError as error:
        fault = str(error)
    raise DataError(f"can't load {path}: {fault}{advice}") from None


def read_object(path: Path) -> Json:
    """The JSON object in a file, or an empty one if there is no such file."""
    if not path.is_file():
        return {}
    import json  # Python writes these files, so they may hold Infinity, which msgspec refuses.

    try:
        document = json.loads(read_file(path).removeprefix(UNFINISHED))
    except json.JSONDecodeError as error:
        raise ValueError(f"it is cut off or damaged ({error})") from None
    if not isinstance(document, dict):
        raise ValueError("it must hold a JSON object")
    return document


def to_json(value: object) -> bytes:
    import msgspec  # on first use, since rank files don't need it

    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"
