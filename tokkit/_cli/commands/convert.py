"""`tokkit convert`: loads a tokenizer, and saves it in another format."""

from argparse import Namespace

from tokkit._cli import corpus_options, options, settings

_EXAMPLES = r"""
# Save a tokenizer as a rank file for tiktoken.
tokkit convert tokenizer.json -o model.tiktoken

# Convert a rank file, which stores neither a pattern nor special tokens.
tokkit convert model.tiktoken -o converted.json --pattern gpt2 \
    --special "<|endoftext|>=256"

# Save a folder for transformers, with a token for padding.
tokkit convert tokenizer.json -o my-tokenizer --pad-token "<|pad|>"
"""


def add_to(commands: options.Commands) -> None:
    summary = "Save a tokenizer in another format."
    parser = options.add_command(commands, "convert", summary, _EXAMPLES, run)
    add = parser.add_argument
    corpus_options.add_inputs(
        parser, "the tokenizer: a file, a folder, a name on the Hugging Face Hub, or - for stdin"
    )
    add(
        "--output",
        "-o",
        required=True,
        metavar="PATH",
        help="where to save the tokenizer: a file, a folder, or - for stdout (required)",
    )
    for flag, kind in ("--add-token", "an added token"), ("--add-special-token", "a special token"):
        add(
            flag,
            action="append",
            default=[],
            metavar="TOKEN[=ID]",
            help=f"{kind} to give the tokenizer, at a new id or at that of a spare token; may be "
            "repeated (default: none)",
        )
    options.add_format(parser)
    parser.set_defaults(saves_a_tokenizer=True)
    options.add_loading(parser)
    settings.add_settings(parser, "the tokenizer's own")


def run(args: Namespace) -> None:
    source, *others = corpus_options.inputs(args)
    if others:
        raise ValueError(
            "there are several inputs: name one tokenizer, and the result with --output"
        )
    given = settings.settings(args)
    tokenizer = options.tokenizer(args, source)
    for tokens, special in (args.add_token, False), (args.add_special_token, True):
        for token in tokens:
            match = options.TOKEN_WITH_ID.fullmatch(token)
            tokenizer = tokenizer.with_tokens(
                {match[1]: int(match[2])} if match else [token], special
            )
    args.outputs.save(settings.applied(tokenizer, given), args.output)
