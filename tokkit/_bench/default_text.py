"""The text that `tokkit bench` measures on by default, which every machine with Python has."""

import sysconfig
from pathlib import Path

# Installed packages differ between machines, and the tests hold broken encodings on purpose.
_LEFT_OUT = {"site-packages", "dist-packages", "test", "tests", "idle_test", "__pycache__"}


def standard_library() -> list[Path]:
    """The source files of Python's standard library, about 11 MB."""
    root = Path(sysconfig.get_path("stdlib"))
    files = _sources(root)
    if not files:
        raise ValueError(f"{root} holds no Python source to measure on: name a file")
    return files


def _sources(folder: Path) -> list[Path]:
    found = sorted(folder.glob("*.py"))
    for child in sorted(folder.glob("*/")):
        if child.is_dir() and child.name not in _LEFT_OUT:
            found += _sources(child)
    return found
