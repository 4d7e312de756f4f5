"""Reads Arrow's two formats: the stream that `datasets` saves, and the file, or Feather."""

from collections.abc import Iterator
from typing import Any

from tokkit._corpus.files import File, ForwardReader
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.readers.tables import columns_in_schema, pyarrow_errors, records_in_arrow
from tokkit._corpus.records import Record, damaged
from tokkit._corpus.streams import Stream, open_seekable
from tokkit._runtime.errors import import_extra


def records(file: File, options: ReadOptions, stream: Stream) -> Iterator[Record]:
    with pyarrow_errors(file, "Arrow"):
        names = None
        for batch in _batches(file, stream):
            names = names or columns_in_schema(file.path, batch.schema, options)
            for name in names:  # pyarrow trusts a file's offsets unless it is told to check them.
                batch.column(name).validate(full=True)
            yield from records_in_arrow(batch, names, options)


def _batches(file: File, stream: Stream) -> Iterator[Any]:
    ipc = import_extra("pyarrow.ipc", "arrow", "Arrow files")
    source, settings = ForwardReader(stream.read), ipc.IpcReadOptions(use_threads=False)
    if source.peek(6) == b"ARROW1":  # The file's index is at its end.
        with open_seekable(file, "an Arrow file") as stored:
            reader = ipc.open_file(stored, options=settings)
            yield from map(reader.get_batch, range(reader.num_record_batches))
        return
    while True:  # Several streams may follow one another.
        yield from ipc.open_stream(source, options=settings)
        if source.ran_out:  # pyarrow accepts a stream that is cut off between two batches.
            raise damaged(file.path, "Arrow", "the mark at its end is missing")
        if not source.peek(1):
            return
