"""`tokkit decode`"""

import codecs
import re
from argparse import Namespace
from collections.abc import Iterator

from tokkit import DataError
from tokkit._cli import options, reading
from tokkit._corpus.files import File, find_files
from tokkit._corpus.options import ReadOptions
from tokkit._corpus.streams import open_stream
from tokkit._runtime.atomic_files import atomic_write
from tokkit._runtime.escaping import printable

_PUNCTUATION = bytes.maketrans(b"[],", b"   ")


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "decode", "Turn ids back into text.", run)
    reading.add_inputs(parser, "ids, with spaces or commas between them (default: stdin)")
    options.add_tokenizer(parser)
    parser.add_argument("--encoding", default="utf-8", help="of the ids (default: utf-8)")
    parser.add_argument("--output", "-o", default="-", help="default: stdout")


def run(args: Namespace) -> None:
    tokenizer = options.tokenizer(args, args.tokenizer)
    files = [file for source in reading.inputs(args, "-") for file in find_files(source, "text")]
    reading.check_outputs(args, [file.location for file in files])
    with atomic_write(args.output) as output:
        for file in files:
            pieces = map(tokenizer.decode_bytes, _read_ids(file, args.encoding))
            try:
                output.writelines(_for_terminal(pieces) if output.isatty() else pieces)
            except DataError:
                raise
            except ValueError as error:
                raise DataError(f"{file.path}: {error}") from None


def _read_ids(file: File, encoding: str) -> Iterator[list[int]]:
    with open_stream(file, ReadOptions(encoding=encoding)) as stream:
        rest = b""
        while (data := stream.read(1 << 20)) or rest:
            text = rest + data.translate(_PUNCTUATION)
            words = text.split()
            rest = words.pop() if data and text[-1:].isdigit() and len(words[-1]) < 20 else b""
            if bad := next((word for word in words if not re.fullmatch(rb"-?\d{1,19}", word)), b""):
                hint = ": for UTF-16, add --encoding utf-16" * (b"\0" in bad)
                raise ValueError(f"{bad[:20].decode(errors='replace')!r} is not an id{hint}")
            yield list(map(int, words))


def _for_terminal(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """With control codes made visible, but for line ends and tabs."""
    for text in codecs.iterdecode(pieces, "utf-8", "replace"):
        yield re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", lambda c: printable(c[0]), text).encode()
