"""Makes parts of an archive, whose members are read as the files of a folder are."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from tokkit._corpus import archives, metadata
from tokkit._corpus.files import File, HeldFile, OpenFile, is_hidden
from tokkit._corpus.formats import NEEDS_SEEKING, without_compression
from tokkit._corpus.forward import ForwardReader
from tokkit._corpus.identifying import identified
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.parts import Counted, Group, Part, grouped
from tokkit._corpus.streams import open_decompressed, open_stream, opened_as
from tokkit._corpus.summary import log_left_out, warn_of_doubts
from tokkit._runtime import limits

# A member whose format has its index at the end must be held in memory, and may be this large.
MAX_HELD_BYTES = 1 << 29


class Members:
    """One reading of an archive. `warned` has the kinds of doubt that the job has warned of."""

    def __init__(self, archive: File, options: ReadOptions, warned: set[str]) -> None:
        self._archive, self._options, self._warned = archive, options, warned
        self._left_out, self._survey = metadata.Names(), metadata.Survey()
        self._done = 0  # how much of the stored archive has been read, for progress

    def parts(self, parts_of: Callable[[File], Iterator[Part]]) -> Iterator[Part]:
        """Small members are gathered into one part."""
        archive, counted = self._archive, 0
        with open_stream(archive, ReadOptions()) as stream:
            is_tar = archive.format == "tar"
            found = (
                archives.tar_members(archive, stream) if is_tar else archives.zip_members(archive)
            )
            parts = (part for file in self._to_read(found) for part in parts_of(file))
            for group in grouped(parts, limits.BLOCK_SIZE // 2):
                self._done += stream.newly_consumed() if is_tar else 0
                yield Counted(group, self._done - counted)
                counted = self._done
        yield Counted(Group(()), max((archive.size or 0) - counted, 0))
        log_left_out(self._left_out)
        warn_of_doubts(self._survey.doubts(), self._warned)

    def _to_read(self, members: Iterable[archives.Member]) -> Iterator[File]:
        if self._options.format == "text":
            yield from self._files(members)
            return
        for file in metadata.marked_in_stream(self._files(members), self._options):
            self._survey.add(file)
            if file.is_left_out:
                self._left_out.add(file.path)
            else:
                yield file

    def _files(self, members: Iterable[archives.Member]) -> Iterator[File]:
        """Each file can be read only until the next is asked for, unless it is a `HeldFile`."""
        for index, member in enumerate(members):
            self._done = member.stored_end or self._done
            name = posixpath.normpath("/" + member.name.replace("\\", "/")).lstrip("/")
            if name.startswith("__MACOSX/"):
                continue
            if member.read is None or is_hidden(name):
                why = "hidden" if member.read else "a link"
                self._left_out.add(f"{self._archive.path}/{name} ({why})")
            else:
                yield from self._opened(name, member.size, member.read, index)

    def _opened(
        self, name: str, size: int, read: Callable[[int], bytes], index: int
    ) -> Iterator[File]:
        archive, (bare_name, compression) = self._archive, without_compression(name)
        where = f"{archive.path}/{name}", archive.location, f"{archive.name}/{bare_name}"
        if size > limits.BLOCK_SIZE:
            source = ForwardReader(read)
            if size > MAX_HELD_BYTES or not source.peek(8).startswith(NEEDS_SEEKING):
                stored = OpenFile(*where, None, compression=compression, reader=source)
                with open_decompressed(stored) as decompressed:
                    yield identified(opened_as(stored, decompressed), self._options)
                return
            read = source.read
        # Reading up to the end is what checks a zip's CRC.
        content = b"".join(iter(partial(read, size + 1), b""))
        held = HeldFile(*where, size, compression=compression, content=content)
        yield identified(held, self._options, index)
