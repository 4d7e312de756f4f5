"""Reads each record's text together with one other field, its *label*.

Every format can join several fields into one document. So the label is read as the first of them,
and is then taken off again. It is read twice, which shows where it ends.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from tokkit._corpus.corpus import Corpus, after_reading, parts
from tokkit._corpus.files import File
from tokkit._corpus.records import BETWEEN_FIELDS
from tokkit._pretokenize.blocks import Block
from tokkit._pretokenize.cuts import Cutter
from tokkit._runtime.errors import DataError


def labelled(
    corpus: Corpus, key: str, on_read: Callable[[int, int], object]
) -> Iterator[tuple[str, str]]:
    """Yield `(label, text)`. `on_read` is told of the stored bytes and the documents read."""
    bad_records = 0
    for source, options in corpus._sources:
        if isinstance(source, File) and source.format == "text":
            raise DataError(f"{source.path} is plain text, so it has no {key!r} to group by")
        both = replace(options, text_key=[key, key, *options.keys], clean=_whole, labelled=True)
        for block in _blocks(Corpus._of([(source, both)]), key):
            bad_records += block.bad_records
            on_read(block.source_bytes, block.documents)
            if block.plain_text:
                raise DataError(f"the corpus has plain text, which has no {key!r} to group by")
            for document in block.texts():
                label, _, rest = document.partition(BETWEEN_FIELDS)
                if "\n" in label or not rest.startswith(label + BETWEEN_FIELDS):
                    raise DataError(
                        f"a value of {key!r} has a line break, after {label[:40]!r}: group by a "
                        "field of short names"
                    )
                if (text := options.cleaned(rest.removeprefix(label + BETWEEN_FIELDS))).strip():
                    yield label, text
    after_reading(corpus, bad_records)


def _blocks(corpus: Corpus, key: str) -> Iterator[Block]:
    try:
        yield from (block for part in parts(corpus, Cutter()) for block in part.blocks())
    except DataError as error:  # The readers take the label for a part of the text.
        if f"{key!r} (its" not in str(error) and f"{key!r}, not" not in str(error):
            raise
        fault = str(error).partition(". Name the")[0]
        raise DataError(f"{fault}. Give group_by= (--group-by) a field of strings") from None


def _whole(document: str) -> str:
    """With a `clean` function, even a long document stays in one block."""
    return document
