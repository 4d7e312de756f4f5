"""`tokkit decode`: turns ids back into text."""

import codecs
import os
import re
from argparse import Namespace
from collections.abc import Iterator

from tokkit import DataError
from tokkit._cli import corpus_options, options
from tokkit._corpus.discovery import find_files
from tokkit._corpus.files import File, InMemoryFile
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.streams import open_stream
from tokkit._runtime.atomic_files import atomic_write
from tokkit._runtime.escaping import printable

# Brackets and commas are read as spaces, so that the ids may be a JSON list.
_PUNCTUATION = bytes.maketrans(b"[],", b"   ")
_READ_SIZE = 1 << 20

_EXAMPLES = """
# Decode a few ids with tokenizer.json.
tokkit decode 72 105 33

# Decode a file that `tokkit encode` wrote.
tokkit decode ids.txt -t tokenizer.json -o decoded.txt

# Leave out special tokens such as <|endoftext|>.
tokkit decode ids.txt --skip-special-tokens
"""


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "decode", "Turn ids back into text.", _EXAMPLES, run)
    add = parser.add_argument
    corpus_options.add_inputs(
        parser, "ids, or a file of ids with spaces or commas between them (default: stdin)"
    )
    options.add_tokenizer(parser)
    add("--skip-special-tokens", action="store_true", help="leave the special tokens out")
    add(
        "--encoding",
        default="utf-8",
        help="the text encoding of the files that hold the ids (default: %(default)s)",
    )
    options.add_output_file(parser)


def run(args: Namespace) -> None:
    tokenizer = options.tokenizer(args, args.tokenizer)
    sources = corpus_options.inputs(args, "-")
    typed = " ".join(sources).encode(errors="replace")
    if re.fullmatch(rb"[\d\s,\[\]]+", typed) and not any(map(os.path.exists, sources)):
        files: list[File] = [InMemoryFile("the arguments", "", "", len(typed), data=typed)]
    else:
        reading_all = ReadOptions(format="text", split="all")
        files = [file for source in sources for file in find_files(source, reading_all)]
        args.outputs.reads_files(files)
    with atomic_write(args.output) as output:
        for file in files:
            decode = tokenizer._decoder.incremental(args.skip_special_tokens)
            decoded = map(decode, _read_ids(file, args.encoding))
            try:
                output.writelines(_for_terminal(decoded) if output.isatty() else decoded)
            except DataError:
                raise
            except ValueError as error:
                raise DataError(f"{file.path}: {error}") from None


def _read_ids(file: File, encoding: str) -> Iterator[list[int]]:
    with open_stream(file, ReadOptions(encoding=encoding)) as stream:
        rest = b""
        while (data := stream.read(_READ_SIZE)) or rest:
            text = rest + data.translate(_PUNCTUATION)
            words = text.split()
            # The last id may go on in the next read, so it waits, unless it is already too long.
            rest = words.pop() if data and text[-1:].isdigit() and len(words[-1]) < 20 else b""
            if bad := next((word for word in words if not re.fullmatch(rb"-?\d{1,19}", word)), b""):
                hint = ": for UTF-16, add --encoding utf-16" * (b"\0" in bad)
                raise ValueError(f"{bad[:20].decode(errors='replace')!r} is not an id{hint}")
            yield list(map(int, words))


def _for_terminal(decoded: Iterator[bytes]) -> Iterator[bytes]:
    """Show control codes as escapes, except for newlines and tabs."""
    for text in codecs.iterdecode(decoded, "utf-8", "replace"):
        yield re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", lambda c: printable(c[0]), text).encode()
