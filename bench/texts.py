"""A benchmark corpus: a UTF-8 file in which `<|endoftext|>` ends each document."""

import argparse
import os
import sysconfig
from collections.abc import Iterator
from pathlib import Path

END = "<|endoftext|>"
CORPORA = Path(os.environ.get("TOKKIT_CORPORA", "~/.cache/tokkit-corpora")).expanduser().absolute()


def corpus_path(name: str) -> Path:
    """A file, or the name of one in $TOKKIT_CORPORA. It is read once, into the page cache."""
    for path in Path(name), CORPORA / f"{name}.txt":
        if path.is_file() and path.stat().st_size:
            warm(path)
            return path.absolute()
    raise argparse.ArgumentTypeError(
        f"{name} is no file with text, nor one in $TOKKIT_CORPORA: see `python -m bench corpora`"
    )


def warm(path: Path | str) -> None:
    """Into the page cache, which a busy machine may have emptied since the last trial."""
    with open(path, "rb") as file:
        while file.read(1 << 20):
            pass


def megabytes(path: Path) -> float:
    return path.stat().st_size / 1e6


def title(path: Path) -> str:
    size = megabytes(path)
    return f"{path.stem}, {size:,.{0 if size >= 10 else 1}f} MB"


def documents(path: str, limit_mb: float | None = None) -> Iterator[str]:
    """Streamed, so that the file does not count against a peer's memory."""
    size = 0
    for document in filter(None, _raw_documents(path)):
        yield document.decode()
        size += len(document)
        if limit_mb and size >= limit_mb * 1e6:
            return


def _raw_documents(path: str) -> Iterator[bytes]:
    rest = b""
    with open(path, "rb") as file:
        while block := file.read(max(1 << 20, len(rest))):
            *whole, rest = (rest + block).split(END.encode())
            yield from whole
    yield rest


def other_text() -> list[str]:
    """To warm up on: about 2 MB of Python's standard library, which no corpus holds."""
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return [path.read_text("utf-8") for path in paths[::2]]
