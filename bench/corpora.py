"""Builds the corpora from Debian's packages."""

import gzip
import html
import json
import random
import re
import subprocess
import tarfile
import zlib
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from bench.table import print_table
from bench.texts import CORPORA, END, megabytes

_GZIP_SUFFIXES = (".gz", ".dz")


def _files(package: str, glob: str) -> list[Path]:
    """A package's files in the order of their paths. It is downloaded, and never installed."""
    folder = CORPORA / "debs" / package
    if not folder.exists():
        unfinished = folder.with_name(f"{package}.partial")
        unfinished.mkdir(parents=True, exist_ok=True)
        if subprocess.run(["apt-get", "-qq", "download", package], cwd=unfinished).returncode:
            raise OSError(f"can't download {package}: use Debian 12, and run `apt-get update`")
        subprocess.run(["dpkg", "-x", max(unfinished.glob("*.deb")), unfinished], check=True)
        unfinished.rename(folder)
    return sorted(path for path in folder.rglob(glob) if path.is_file() and not path.is_symlink())


def _texts(package: str, glob: str) -> Iterator[str]:
    for path in _files(package, glob):
        with (gzip.open if path.suffix in _GZIP_SUFFIXES else open)(path, "rb") as file:
            yield file.read().decode(errors="ignore")


def _in_groups(items: list[str], size: int, between: str) -> Iterator[str]:
    return (between.join(items[first : first + size]) for first in range(0, len(items), size))


def prose() -> Iterator[str]:
    [dictionary] = _texts("dict-gcide", "gcide.dict.dz")
    for paragraphs in _in_groups(dictionary.split("\n\n"), 40, "\n\n"):
        yield re.sub("\n +", " ", paragraphs)
    for package in "linux-doc-6.1", "python3.11-doc":
        yield from _texts(package, "*.rst.txt")


def multi() -> Iterator[str]:
    for page in _texts("debian-handbook", "*.html"):
        without_tags = html.unescape(re.sub("<[^>]+>", "", page))
        yield re.sub(r"\s*\n\s*", "\n", without_tags)
    for package in "manpages-zh", "manpages-ja", "manpages-ru":
        yield from _texts(package, "*.[1-8].gz")


def big(is_wanted: Callable[[str], bool] = bool) -> Iterator[str]:
    [sources] = _files("linux-source-6.1", "*.tar.xz")
    with tarfile.open(sources, "r|xz") as archive:
        for member in archive:
            is_c = member.isfile() and member.name.endswith((".c", ".h"))
            if is_c and is_wanted(member.name) and (file := archive.extractfile(member)):
                yield file.read().decode(errors="ignore")


def code() -> Iterator[str]:
    return big(lambda name: not zlib.crc32(name.encode()) % 6)


def wide() -> Iterator[str]:
    yield from prose()
    yield from multi()
    for language in "polish", "ukrainian", "bulgarian":
        words = next(_texts(f"w{language}", language)).split()
        random.Random(0).shuffle(words)
        yield from _in_groups(words, 500, " ")


def go() -> Iterator[str]:
    for path in _files("golang-1.19-src", "*.go"):
        data = path.read_bytes()
        if (text := data.decode(errors="ignore")).encode() == data:
            yield text


def german() -> Iterator[str]:
    [dictionary] = _texts("dict-freedict-deu-eng", "*.dict.dz")
    return _in_groups(dictionary.splitlines(keepends=True), 200, "")


RECIPES: dict[str, Callable[[], Iterator[str]]] = {
    recipe.__name__: recipe for recipe in (prose, multi, code, big, wide, go, german)
}


def build(name: str) -> Path:
    """Write NAME.txt and NAME.jsonl, unless the first exists. It gets its name last."""
    path = CORPORA / f"{name}.txt"
    if path.exists():
        return path
    CORPORA.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        text, lines = (
            files.enter_context(open(path.with_suffix(suffix), "w", encoding="utf-8", newline=""))
            for suffix in (".partial", ".jsonl")
        )
        for document in RECIPES[name]():
            print(document, end=END, file=text)
            print(json.dumps({"text": document}, ensure_ascii=False), file=lines)
    return path.with_suffix(".partial").rename(path)


def run(args: Namespace, folder: Path) -> None:
    if unknown := set(args.names) - set(RECIPES):
        raise ValueError(f"there is no corpus {min(unknown)}: choose from {', '.join(RECIPES)}")
    rows = [[name, f"{megabytes(build(name)):,.0f}"] for name in args.names or RECIPES]
    print_table(f"The corpora in {CORPORA}:", ["", "MB"], rows)
