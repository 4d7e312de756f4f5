"""Makes parts of an archive, whose members are read as the files of a folder are."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from tokkit._corpus import archives
from tokkit._corpus.files import File, HeldFile, OpenFile, is_hidden
from tokkit._corpus.formats import ARCHIVES, NEEDS_SEEKING, name_parts
from tokkit._corpus.forward import ForwardReader
from tokkit._corpus.options import ReadOptions, check_effect
from tokkit._corpus.parts import Counted, Group, Part, grouped
from tokkit._corpus.ranges import small_files_together
from tokkit._corpus.selecting import Kind, Survey
from tokkit._corpus.streams import Read, open_decompressed, open_stream, opened_as
from tokkit._corpus.summary import LeftOut
from tokkit._runtime import limits

# A member whose format has its index at the end must be held in memory, and may be this large.
MAX_HELD_BYTES = 1 << 29
# This much of a tar is held back, to see what kind of archive it is before any of it is read.
LOOK_AHEAD_BYTES = 1 << 23
_BYTES_PER_MEMBER = 1 << 10


class Members:
    """One reading of an archive."""

    def __init__(self, archive: File, options: ReadOptions) -> None:
        self._archive, self._options = archive, options
        self._left_out, self._survey = LeftOut(), Survey(options, archive.path)
        self._formats: set[str] = set()  # of the members that are read
        self._done = 0  # how much of the stored archive has been read, for progress

    def parts(self, parts_of: Callable[[File], Iterator[Part]]) -> Iterator[Part]:
        """Small members are gathered into one part."""
        archive, counted = self._archive, 0
        with open_stream(archive, ReadOptions()) as stream:
            is_tar = archive.format == "tar"
            files = (
                self._of_tar(archives.tar_members(archive, stream)) if is_tar else self._of_zip()
            )
            parts = (part for file in files for part in parts_of(file))
            for group in grouped(parts, limits.BLOCK_SIZE // 2):
                self._done += stream.newly_consumed() if is_tar else 0
                yield Counted(small_files_together(group), self._done - counted)
                counted = self._done
        yield Counted(Group(()), max((archive.size or 0) - counted, 0))
        self._survey.check()
        self._left_out.log()
        if archive.is_alone and self._formats:
            check_effect(self._options, self._formats, archive.path)

    def _of_zip(self) -> Iterator[File]:
        """A zip lists its members, so all of them are known before any is read."""
        listed = self._files(archives.zip_members(self._archive), hold=False)
        kinds = [(self._survey.add(file, size), file.format) for file, size in listed]
        self._survey.is_complete, self._left_out = True, LeftOut()
        files = self._files(archives.zip_members(self._archive))
        for (file, _), (kind, format) in zip(files, kinds, strict=True):
            file.format = format
            yield from self._accepted([(file, kind)])

    def _of_tar(self, members: Iterable[archives.Member]) -> Iterator[File]:
        waiting: list[tuple[File, Kind]] = []
        room = LOOK_AHEAD_BYTES
        for file, size in self._files(members):
            waiting.append((file, self._survey.add(file, size)))
            room -= size + _BYTES_PER_MEMBER
            if room < 0 or isinstance(file, OpenFile):
                yield from self._accepted(waiting)
                waiting = []
        self._survey.is_complete = True
        yield from self._accepted(waiting)

    def _accepted(self, files: Iterable[tuple[File, Kind]]) -> Iterator[File]:
        for file, kind in files:
            if self._survey.accept(file, kind):
                # Nothing is known yet of what an archive in this one holds.
                self._formats |= {"text", "jsonl"} if file.format in ARCHIVES else {file.format}
                yield file
            else:
                self._left_out.add(file.path)

    def _files(
        self, members: Iterable[archives.Member], hold: bool = True
    ) -> Iterator[tuple[File, int]]:
        """Each file and its size. Only a `HeldFile` can be read after the next is asked for."""
        for member in members:
            self._done = (hold and member.stored_end) or self._done
            name = posixpath.normpath("/" + member.name.replace("\\", "/")).lstrip("/")
            if name.startswith("__MACOSX/"):
                continue
            if member.read is None or is_hidden(name):
                why = "hidden" if member.read else "a link"
                self._left_out.add(f"{self._archive.path}/{name} ({why})")
            elif hold and member.size <= limits.BLOCK_SIZE:
                yield self._held(name, member.size, member.read), member.size
            else:
                with ExitStack() as stack:
                    yield self._large(name, member.size, member.read, hold, stack), member.size

    def _held(self, name: str, size: int, read: Read) -> File:
        # Reading up to the end is what checks a zip's CRC.
        data = b"".join(iter(partial(read, size + 1), b""))
        return HeldFile(**self._about(name, size), data=data)

    def _large(self, name: str, size: int, read: Read, hold: bool, stack: ExitStack) -> File:
        source = ForwardReader(read, least_read=0)
        if hold and size <= MAX_HELD_BYTES and source.peek(8).startswith(NEEDS_SEEKING):
            return self._held(name, size, source.read)
        file = OpenFile(**self._about(name, None), reader=source)
        return (
            opened_as(file, stack.enter_context(open_decompressed(file)))
            if file.compression
            else file
        )

    def _about(self, name: str, size: int | None) -> dict[str, Any]:
        archive, (bare, compression, suffix) = self._archive, name_parts(name)
        return {
            "path": f"{archive.path}/{name}",
            "location": archive.location,
            "name": f"{archive.name}/{bare}",
            "own_name_at": len(archive.name) + 1,
            "size": size,
            "compression": compression,
            "suffix": suffix,
        }
