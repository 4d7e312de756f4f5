"""From records to blocks. A record is a JSON object, a row of a table, or a string in memory.

1. `text_of` takes the text out of a record, or gives a `BadRecord` that says what is wrong.
2. `checked_texts` applies `skip_first` and `on_bad`.
3. `batched` gathers the texts into parts, which any worker can take.
4. `block_of` samples and cleans a part's texts, and joins them into a block.
"""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, filterfalse, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tokkit._corpus.chats import Conversation, NoConversation, conversation_of, is_conversation
from tokkit._corpus.chunks import Chunk, Chunker, appending
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.parts import Part
from tokkit._pretokenize.blocks import DOCUMENT_END, Block
from tokkit._pretokenize.cuts import Cutter
from tokkit._pretokenize.unicode import to_utf8
from tokkit._runtime import limits
from tokkit._runtime.errors import DataError
from tokkit._runtime.randomness import uniform

_BETWEEN_FIELDS = "\n\n"
_KINDS = {type(None): "null", bool: "a boolean", list: "a list", dict: "an object"}
_KINDS |= {str: "a string", int: "a number", float: "a number"}
_MISSING = object()

# Each record counts as this many characters more than it has, so that empty ones can't pile up.
_OVERHEAD = 8
# A document of more blocks than this is divided into chunks, so that several workers can take it.
_MAX_BLOCKS_PER_DOCUMENT = 4


class BadRecord(NamedTuple):
    fault: object  # the end of a sentence that starts with where the record is
    where: str | None = None  # None if the record's number says where it is


Record = str | BadRecord


class LabelledText(str):
    """A record's text, with the value of its `group_by` field."""

    label: str


@dataclass
class LabelledBlock(Block):
    labels: list[str] = field(default_factory=list)  # one for each document

    def can_join(self, other: Block) -> bool:
        return False


@dataclass
class ChatBlock(Block):
    """It has no text, since that comes from a chat template."""

    conversations: list[Conversation] = field(default_factory=list)
    skips_bad: bool = False


def text_of(record: object, options: ReadOptions) -> Record:
    """The document in a record. A record that is just a string is its own document."""
    if isinstance(record, str) and options.group_by is None and options.chats != "whole":
        return record
    if not isinstance(record, Mapping):
        if is_conversation(record):
            return _conversation([record], {}, options)
        return BadRecord(f"is {_kind(record)}, not an object")
    if keys := options.chat_keys(record):
        values = [_look_up(key, record) for key in keys]
        if all(value is not _MISSING for value in values):
            return _conversation(values, record, options)
    if options.chats == "whole":
        return BadRecord(no_chat(list(record), options, "key"))
    texts = []
    for key in options.columns:
        value = _look_up(key, record)
        if len(options.keys) == 1 and key != options.group_by and is_conversation(value):
            return _conversation([value], record, options)
        if isinstance(value, bytes):
            try:
                value = value.decode(options.encoding, options.errors)
            except UnicodeDecodeError:
                return BadRecord(
                    f"has bytes under {key!r} that are not {options.encoding}. For a binary "
                    "column, use Corpus(encoding=...) or Corpus(errors=...)"
                )
        if not isinstance(value, str):
            fault = f"has {_kind(value)} under {key!r}, not a string"
            return BadRecord(
                f"{f'has no key {key!r}' if value is _MISSING else fault} (its keys: "
                f"{_listed(_keys(record, key))}). {_key_advice(key, options, 'key')}"
                + '. From pandas, save with orient="records"'
                * _is_column(value)
            )
        texts.append(value)
    return join_fields(texts, options)


def _conversation(
    values: list[object], record: Mapping[str, object], options: ReadOptions
) -> Record:
    if options.chats == "refused":
        return BadRecord(
            "is a chat, which needs the model's template: use write_chats or `tokkit shard "
            "--chats`. To read a field as plain text, name it with text_key (--text-key)"
        )
    try:
        conversation = conversation_of(values, record)
    except NoConversation as error:
        return BadRecord(str(error))
    except RecursionError:
        return BadRecord("is nested too deeply")
    if options.group_by is not None:
        if not isinstance(label := _look_up(options.group_by, record), str):
            return BadRecord(f"has no string under {options.group_by!r}")
        conversation.contents = [join_fields([label, t], options) for t in conversation.contents]
    return conversation


def no_chat(names: Sequence[object], options: ReadOptions, noun: str) -> str:
    """The end of a sentence about a record or a table."""
    wanted = " and ".join(map(repr, options.keys))
    if not options.names_key:
        wanted = (
            "'messages', 'conversations', 'instruction' and 'output', or 'prompt' and 'completion'"
        )
    return (
        f"has no chat under {wanted} (its {noun}s: {_listed(names)}). Name the {noun} of the "
        "messages, or those of a question and its answer, with Corpus(text_key=...) or --text-key"
    )


def join_fields(values: list[str], options: ReadOptions) -> str:
    """The document of a record that has these values under `options.columns`."""
    if options.group_by is None:
        return _BETWEEN_FIELDS.join(values)
    text = LabelledText(_BETWEEN_FIELDS.join(values[1:]))
    text.label = to_utf8(values[0]).decode()  # Lone surrogates are replaced, as in the text.
    return text


def parse_int(options: ReadOptions) -> Callable[[str], object]:
    """For Python's JSON parser. `int` refuses thousands of digits, and only a chat needs it."""
    return float if options.chats != "whole" else lambda s: int(s) if len(s) < 4000 else float(s)


def _is_column(value: object) -> bool:
    return isinstance(value, Mapping) and "0" in value


def _kind(value: object) -> str:
    return _KINDS.get(type(value), f"a value of type {type(value).__name__}")


def _keys(record: Mapping[object, object], wanted: str) -> Iterator[str]:
    """The record's keys, with those inside the field that `wanted` leads into."""
    for name, value in record.items():
        if isinstance(value, Mapping) and wanted.startswith(f"{name}."):
            yield from (f"{name}.{inner}" for inner in value)
        else:
            yield str(name)


def _look_up(key: str, record: object) -> object:
    if not isinstance(record, Mapping):
        return _MISSING
    if key in record:
        return record[key]
    for name, rest in field_paths(key, list(record)):
        value = record[name]
        if rest is not None and value is not None:
            value = _look_up(rest, value)
        if value is not _MISSING:
            return value
    return _MISSING


def field_named(names: Sequence[object], key: str) -> str | None:
    """The only field of this name. Failing that, case and spaces around a name don't count."""
    found = [name for name in names if name == key] or [
        name for name in names if isinstance(name, str) and name.strip().lower() == key.lower()
    ]
    return str(found[0]) if len(found) == 1 else None


def field_paths(key: str, names: Sequence[object]) -> Iterator[tuple[str, str | None]]:
    """The fields that could hold `a.b.c`, best first, each with the key to look for inside it."""
    for end in len(key), *(at for at in reversed(range(len(key))) if key[at] == "."):
        if (name := field_named(names, key[:end])) is not None:
            yield name, key[end + 1 :] if end < len(key) else None


def checked_texts(
    records: Iterable[Record], options: ReadOptions, where: Callable[[int], str], first: int = 0
) -> Iterator[str | None]:
    """Apply `skip_first` and `on_bad`. None stands for a bad record that is to be left out.

    `first` is the index of the first record in its file. `where(n)` names record n in an error.
    """
    for number, record in islice(
        enumerate(records, first + 1), max(options.skip_first - first, 0), None
    ):
        if isinstance(record, str):
            if type(record) is Conversation:
                record.where = where(number)
            yield record
        elif options.on_bad == "skip":
            yield None
        else:
            advice = plain_text_advice(options) if number == 1 else ""
            raise bad_record(record.where or where(number), record.fault, advice)


def block_of(
    records: Sequence[str | None], options: ReadOptions, name: str, positions: ArrayLike
) -> Block:
    """A block of the records that are in the sample, cleaned. None stands for a bad record."""
    if options.fraction < 1:
        records = list(compress(records, in_sample(options, name, positions)))
    bad_records = records.count(None)
    if Conversation in map(type, records):
        if options.chats == "whole":
            chats = [each for each in records if isinstance(each, Conversation)]
            skips_bad = options.on_bad == "skip"
            return ChatBlock(
                bytearray(), len(chats), 0, bad_records, conversations=chats, skips_bad=skips_bad
            )
        records = [text for each in records for text in getattr(each, "contents", [each])]
    documents = records
    if options.clean is not None:
        documents = [_cleaned(text, options.clean) for text in records if text is not None]
    if options.group_by is not None:
        block = _labelled_block([text for text in records if text is not None], documents)
    elif options.drops == "none":
        block = Block.of([text for text in documents if text is not None])
    elif options.drops == "empty" and options.clean is None:
        block = Block.of(filter(None, documents))
    else:
        block = Block.of(filterfalse(str.isspace, filter(None, documents)))
    block.bad_records = bad_records
    return block


def in_sample(options: ReadOptions, name: str, positions: ArrayLike) -> NDArray[np.bool_]:
    """Which of the records at `positions` in the file `name` are in the sample."""
    if options.fraction == 1:
        return np.ones(np.shape(positions), np.bool_)
    return uniform(f"{options.seed}:{name}", positions) < options.fraction


def _cleaned(document: str, clean: Callable[[str], str | None]) -> str:
    cleaned = clean(document)
    if not isinstance(cleaned, str | None):
        raise TypeError(f"clean must return a string or None, not {type(cleaned).__name__}")
    return cleaned or ""


def _labelled_block(records: list[str], documents: Sequence[str | None]) -> Block:
    """`documents` are the cleaned `records`. Plain text has no labels, and gives a plain block."""
    texts = [text for text in documents if text is not None]
    is_kept = [bool(text.strip()) for text in texts]
    block = Block.of(compress(texts, is_kept))
    labels = [each.label for each in records if isinstance(each, LabelledText)]
    if len(labels) < len(records):
        return block
    return LabelledBlock(block.data, block.documents, labels=list(compress(labels, is_kept)))


def bad_record(where: str, fault: object, more_advice: str = "") -> DataError:
    """The error for a bad record. `where` starts its first sentence, and `fault` ends it."""
    return DataError(
        f"{where} {fault}{more_advice}. To go on past such records, use "
        'Corpus(on_bad="skip") or --on-bad skip'
    )


def no_column(
    source: str, key: str, names: Sequence[object], options: ReadOptions, fault: str | None = None
) -> str:
    """The message for a table that has not exactly one column of text named `key`."""
    if options.chats == "whole":
        return f"{source} {no_chat(names, options, 'column')}"
    fault = fault or f"has {'several columns named' if key in names else 'no column'} {key!r}"
    return (
        f"{source} {fault} (its columns: {_listed(names)}). {_key_advice(key, options, 'column')}"
    )


def _key_advice(key: str, options: ReadOptions, noun: str) -> str:
    if key == options.group_by:
        return "Give group_by= (--group-by) a field of strings"
    return f"Name the {noun} with Corpus(text_key=...) or --text-key"


def plain_text_advice(options: ReadOptions) -> str:
    """The end of a message about a file that lacks the field."""
    if options.names_key or options.format != "auto" or options.chats == "whole":
        return ""
    return '. To read files whole, use Corpus(format="text") or --input-format text'


def too_long(where: str, limit: str | None = None) -> DataError:
    limit = limit or f"{limits.MAX_BLOCK_SIZE:,} bytes"
    return DataError(f"{where} has a record of over {limit}: split it into shorter ones")


def damaged(path: str, format: str, cause: object) -> DataError:
    return DataError(f"{path} is cut off, damaged or not {format} ({cause}): fetch it again")


def _listed(names: Iterable[object]) -> str:
    return ", ".join(repr(str(name)[:40]) for name in islice(names, 20)) or "none"


@dataclass(frozen=True)
class Texts(Part):
    """Consecutive documents of one source. `first` and `name` decide which are in a sample."""

    records: list[str | None]  # None stands for a bad record.
    first: int  # the index of the first record in its source
    name: str  # the source's `File.name`, or "" for the user's own strings
    options: ReadOptions
    characters: int
    source_bytes: int | None = None  # for progress; None means the size of the text in UTF-8

    @property
    def size(self) -> int:
        return self.characters

    def blocks(self) -> Iterator[Block]:
        positions = np.arange(self.first, self.first + len(self.records))
        block = block_of(self.records, self.options, self.name, positions)
        text_bytes = len(block.data) - block.documents if block.data else self.characters
        block.source_bytes = text_bytes if self.source_bytes is None else self.source_bytes
        yield block


@dataclass(frozen=True)
class _LongDocument(Part):
    text: str
    index: int
    cutter: Cutter

    @property
    def size(self) -> int:
        return len(self.text)

    def subparts(self) -> Iterator[Part]:
        read = io.BytesIO(to_utf8(self.text)).read
        chunker = Chunker(appending(read), self.cutter, f"document {self.index}", 0)
        return map(_DocumentChunk, chunker.chunks())


@dataclass(frozen=True)
class _DocumentChunk(Part):
    """One chunk of a long document."""

    chunk: Chunk

    @property
    def size(self) -> int:
        return len(self.chunk.data)

    def blocks(self) -> Iterator[Block]:
        data, is_last = self.chunk.data, self.chunk.is_last
        ending = bytes([DOCUMENT_END]) if is_last else b""
        yield Block(
            data + ending, documents=int(is_last), source_bytes=len(data), start=self.chunk.start()
        )


def batched(
    records: Iterable[str | None],
    first: int,
    name: str,
    options: ReadOptions,
    newly_consumed: Callable[[], int | None] = lambda: None,
    size: int | None = None,
) -> Iterator[Texts]:
    """Gather records into parts of about `size` characters, or of about a block by default.

    `first` is the index of the first record. `newly_consumed` tells how many stored bytes were read
    since it was last called.
    """
    batch: list[str | None] = []
    characters, full = 0, size or limits.BLOCK_SIZE
    for record in records:
        batch.append(record)
        characters += len(record or "") + _OVERHEAD
        if characters >= full:
            yield Texts(batch, first, name, options, characters, newly_consumed())
            batch, first, characters = [], first + len(batch), 0
    if (rest := newly_consumed()) or batch:
        yield Texts(batch, first, name, options, characters, rest)


def split_texts(part: Part, size: int) -> Iterable[Part]:
    """Divide `Texts` into parts of about `size` characters. Any other part stays whole."""
    if not isinstance(part, Texts):
        return [part]
    return batched(part.records, part.first, part.name, part.options, size=size)


def text_parts(texts: Iterable[object], options: ReadOptions, cutter: Cutter) -> Iterator[Part]:
    """Yield the parts of the user's documents."""
    stays_whole = options.clean is not None or options.group_by is not None
    for batch in batched(_checked(texts, options), options.skip_first, "", options):
        last = batch.records[-1] or ""  # A long document is always the last of its batch.
        is_short = len(last) <= _MAX_BLOCKS_PER_DOCUMENT * limits.BLOCK_SIZE
        if is_short or stays_whole or type(last) is Conversation:
            yield batch
            continue
        index = batch.first + len(batch.records) - 1
        yield replace(batch, records=batch.records[:-1], characters=batch.characters - len(last))
        if in_sample(options, "", [index])[0]:
            yield _LongDocument(last, index, cutter)


def _checked(texts: Iterable[object], options: ReadOptions) -> Iterator[str | None]:
    for index, text in enumerate(islice(texts, options.skip_first, None), options.skip_first):
        if type(text) is Conversation:
            text.where = f"conversation {index} (counting from 0)"
        elif options.chats == "whole" and not isinstance(text, BadRecord):
            text = BadRecord(f"is {_kind(text)}, not a list of messages or a record with one")
        if isinstance(text, str):
            yield text
        elif options.on_bad == "skip":
            yield None
        elif isinstance(text, BadRecord):
            noun = "conversation" if options.chats == "whole" else "document"
            raise bad_record(f"{noun} {index} (counting from 0)", text.fault)
        else:
            raise DataError(
                f"document {index} (counting from 0) is of type {type(text).__name__}, not str. "
                'Give only strings. In a Corpus, on_bad="skip" leaves the others out'
            )
