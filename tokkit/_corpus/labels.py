"""Reads each record's text together with one other field, its *label*.

Every format can join several fields into one document. So the label is read as the first of them,
and is then taken off again.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from tokkit._corpus.corpus import Corpus, parts, warn_of_bad_records
from tokkit._corpus.files import File
from tokkit._corpus.records import BETWEEN_FIELDS
from tokkit._pretokenize.cuts import Cutter
from tokkit._runtime.errors import DataError


def labelled(
    corpus: Corpus, key: str, on_read: Callable[[int], object]
) -> Iterator[tuple[str, str]]:
    """Yield `(label, text)`. `on_read` is told of the stored bytes that have been read."""
    bad_records = 0
    for source, options in corpus._sources:
        if isinstance(source, File) and source.format == "text":
            raise DataError(f"{source.path} is plain text, so it has no {key!r} to group by")
        both = replace(options, text_key=[key, *options.keys], clean=_whole, labelled=True)
        for part in parts(Corpus._of([(source, both)]), Cutter()):
            for block in part.blocks():
                bad_records += block.bad_records
                on_read(block.source_bytes)
                if block.plain_text:
                    raise DataError(f"the corpus has plain text, which has no {key!r} to group by")
                for document in block.texts():
                    label, _, text = document.partition(BETWEEN_FIELDS)
                    yield label, options.cleaned(text)
    warn_of_bad_records(bad_records)


def _whole(document: str) -> str:
    """With a `clean` function, even a long document stays in one block."""
    return document
