"""`tokkit convert`: loads a tokenizer, and saves it in another format."""

from argparse import Namespace

from tokkit._cli import options, reading
from tokkit._formats import FORMATS

_EXAMPLES = r"""
# Save a tokenizer as a rank file for tiktoken.
tokkit convert tokenizer.json --format tiktoken -o model.tiktoken

# Convert a rank file, which stores neither a pattern nor special tokens.
tokkit convert model.tiktoken -o converted.json --pattern gpt2 \
    --special "<|endoftext|>=256"
"""


def add_to(commands: options.Commands) -> None:
    summary = "Save a tokenizer in another format."
    parser = options.add_command(commands, "convert", summary, _EXAMPLES, run)
    add = parser.add_argument
    reading.add_inputs(
        parser, "the tokenizer: a file, a folder, a name on the Hugging Face Hub, or - for stdin"
    )
    add(
        "--output",
        "-o",
        required=True,
        metavar="PATH",
        help="where to save the tokenizer: a file, a folder, or - for stdout (required)",
    )
    add(
        "--format",
        choices=FORMATS,
        default="huggingface",
        help="the format to save the tokenizer in (default: %(default)s)",
    )
    options.add_loading(parser)


def run(args: Namespace) -> None:
    source, *others = reading.inputs(args)
    if others:
        raise ValueError(
            "there are several inputs: name one tokenizer, and the result with --output"
        )
    options.tokenizer(args, source).save(args.output, args.format)
