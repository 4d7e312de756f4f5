"""Writes a file so that it ends up either complete or unchanged, and locks files and folders."""

import errno
import glob
import itertools
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tokkit._runtime.interrupts import ctrl_c_delayed

StrPath = str | os.PathLike[str]

_SECONDS_TO_LOCK = 0.1
_STALE_SECONDS = 3600  # Without locks, a temporary file counts as left over when it is this old.


@contextmanager
def atomic_write(path: StrPath, *, clear_leftovers: bool = True) -> Iterator[BinaryIO]:
    """Yield a temporary file, which replaces `path` if the `with` ends without an exception.

    The path "-" means stdout. Clearing what killed writes left lists the folder, so whoever writes
    very many files into one folder should do that once instead.
    """
    if os.fspath(path) in ("-", "/dev/stdout"):
        yield sys.stdout.buffer
        return
    path = os.path.expanduser(path)
    if is_stream(path):
        # A device or a pipe, such as /dev/null, must be written to and not replaced.
        with open(path, "wb") as file:
            yield file
        return
    target = _file_to_replace(Path(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    if clear_leftovers:
        _clear_leftovers(target)
    partial = target.with_name(f".{target.name}.{os.urandom(4).hex()}.partial")
    try:
        with ExitStack() as until_replaced:
            with open(partial, "x+b") as file:
                until_replaced.enter_context(locked(partial))
                yield file
                file.flush()
                os.fsync(file.fileno())
            with suppress(FileNotFoundError):
                partial.chmod(target.stat().st_mode & 0o777)
            os.replace(partial, target)
    except OSError as error:
        # The error should name the user's path, not the temporary file.
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_together(
    files: Mapping[Path, bytes], renames: Mapping[Path, Path], meanwhile: Mapping[Path, bytes]
) -> None:
    """Rename some files and replace others, or else, after an exception, change none.

    A killed process can't undo anything. So `meanwhile` has a content for some of `files`, which
    they hold from before the first change until after the last.
    """
    undo: dict[Path, bytes | None] = {}
    if len(files) > 1 or renames:
        undo = {path: path.read_bytes() if path.is_file() else None for path in files}
    try:
        with ExitStack() as stack:  # It changes no file until all are written, and goes backward.

            def write(path: Path, content: bytes) -> None:
                file = stack.enter_context(atomic_write(path))
                file.write(content)
                file.flush()

            for path in sorted(files, key=lambda path: path not in meanwhile):
                write(path, files[path])
            for old, new in renames.items():
                stack.enter_context(_then_renamed(old, new))
            for path, content in meanwhile.items():
                write(path, content)
    except BaseException:
        with ctrl_c_delayed():
            for old, new in renames.items():
                if os.path.lexists(new):
                    new.replace(old)
            for path in sorted(undo, key=lambda path: path in meanwhile):
                _restore(path, undo[path])
        raise


@contextmanager
def _then_renamed(old: Path, new: Path) -> Iterator[None]:
    yield
    old.rename(new)


def _restore(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    elif path.read_bytes() != content:
        with atomic_write(path) as file:
            file.write(content)


def is_stream(path: StrPath) -> bool:
    """Whether it is standard output, a device or a pipe."""
    is_special = os.path.exists(path) and not os.path.isfile(path)
    return is_special or os.fspath(path) in ("-", "/dev/stdout")


def _clear_leftovers(target: Path) -> None:
    """Delete the temporary files of earlier writes to `target` that were killed."""
    for path in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * 8}.partial"):
        with suppress(OSError):
            status = path.stat()
            # A writer locks its file just after it makes it, and before it writes anything.
            if not status.st_size and time.time() - status.st_mtime < _SECONDS_TO_LOCK:
                time.sleep(_SECONDS_TO_LOCK)
            with locked(path) as is_free:
                if is_free or (is_free is None and time.time() - status.st_mtime > _STALE_SECONDS):
                    path.unlink()


def _file_to_replace(path: Path) -> Path:
    """Follow links, but not into the blobs of the Hugging Face Hub's cache.

    Several snapshots share a blob, which is named by its hash, so there the link is replaced.
    """
    for _ in range(40):  # as many links as Linux follows
        path = Path(os.path.realpath(path.parent), path.name)
        if not path.is_symlink():
            break
        if "snapshots" in path.parts and "blobs" in path.readlink().parts:
            break
        path = path.parent / path.readlink()
    return path


def old_name(path: Path) -> Path:
    """A name under which to keep a file, that no reader looks for and that no other file has."""
    names = (path.with_name(f"{path.name}.old{n if n > 1 else ''}") for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def check_writable(path: StrPath) -> None:
    """Fail now if `path` can't be written, so that a long job doesn't find out at its end."""
    if os.fspath(path) in ("-", "/dev/stdout"):
        return
    target = Path(path).absolute()
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), os.fspath(path))
    if target.exists() and not target.is_file():
        return
    folder = next(parent for parent in target.parents if parent.exists())
    try:
        probe = folder / f".{os.urandom(4).hex()}.partial"
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


if sys.platform != "win32":
    import fcntl


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[bool | None]:
    """Try to lock a file or a folder, without waiting.

    This gives True if we hold the lock, False if someone else does, and None if there are no locks
    here, as on Windows and some network file systems. A lock ends with its process.
    """
    with ExitStack() as stack:
        outcome = None
        if sys.platform != "win32":
            try:
                descriptor = os.open(path, os.O_RDONLY if os.path.isdir(path) else os.O_RDWR)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # Closing would not unlock it while a child of `fork` has the descriptor too.
                stack.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
                outcome = True
            except BlockingIOError:
                outcome = False
            except OSError:
                pass
        yield outcome
