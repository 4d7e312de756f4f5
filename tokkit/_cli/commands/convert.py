"""`tokkit convert`"""

from argparse import Namespace

from tokkit._cli import options, reading
from tokkit._formats import FORMATS


def add_to(commands: options.Commands) -> None:
    parser = options.add_command(commands, "convert", "Save a tokenizer in another format.", run)
    reading.add_inputs(parser, "a tokenizer: a file, a folder, a hub name, or - for stdin")
    parser.add_argument("--output", "-o", required=True, help="a file, a folder, or - for stdout")
    parser.add_argument("--format", choices=FORMATS, default="huggingface", help="of the output")
    options.add_loading(parser)


def run(args: Namespace) -> None:
    source, *others = reading.inputs(args)
    if others:
        raise ValueError("name one tokenizer, and the result with --output")
    options.tokenizer(args, source).save(args.output, args.format)
