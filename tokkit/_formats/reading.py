"""Reads a tokenizer's file, and names it in any error about its content."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from tokkit._runtime.errors import DataError

MAX_FILE_BYTES = 1 << 28
STDIN = Path("-")


def read_file(path: Path) -> bytes:
    data = io.BytesIO()
    with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
        while data.write(file.read(1 << 20)):  # reading up to the limit at once would allocate it
            if data.tell() > MAX_FILE_BYTES:
                raise ValueError(f"a tokenizer file can have at most {MAX_FILE_BYTES:,} bytes")
    return data.getvalue().removeprefix(codecs.BOM_UTF8)


@contextmanager
def errors_naming(path: Path, advice: str = "") -> Iterator[None]:
    """Turn what a parser raises for wrong content into a `DataError`."""
    try:
        yield
        return
    except KeyError as error:
        fault = f"it lacks the key {error}"
    except RecursionError:
        fault = "its JSON is nested too deeply"
    except (TypeError, AttributeError) as error:
        fault = f"a value has the wrong type ({error})"
    except ValueError as error:
        fault = str(error)
    raise DataError(f"can't load {path}: {fault}{advice}") from None
