"""`tokkit shard`: encodes a corpus of texts or of chats into files of ids."""

import json
from argparse import Namespace
from typing import Any

from tokkit._cli import corpus_options, options, settings
from tokkit._cli.output import say
from tokkit._corpus.corpus import first_records
from tokkit._encoding.encoding import SPECIAL_MODES
from tokkit.data import write_chats, write_shards
from tokkit.data._shard_formats import FORMATS

_EXAMPLES = """
# Encode a folder of documents with tokenizer.json, into the folder shards.
tokkit shard data

# Write shards for llm.c, and hold out 1% of the documents for validation.
tokkit shard "data/*.jsonl.gz" --format llmc --validation 0.01 -o llmc-shards
"""


# The flags for only one kind of corpus, with their defaults.
_FOR_TEXT = {"format": "raw", "end-token": "auto", "begin-token": "auto", "on-special": "auto"}
_FOR_CHATS = dict.fromkeys(["chat-template", "variable", "drop"])


def add_to(commands: options.Commands) -> None:
    summary = "Encode texts or chats into shards, which are files of ids. Run it again to resume."
    parser = options.add_command(commands, "shard", summary, _EXAMPLES, run)
    add = parser.add_argument
    options.add_tokenizer(parser)
    add(
        "--output",
        "-o",
        default="shards",
        metavar="FOLDER",
        help="the folder or URL to write the shards to (default: %(default)s)",
    )
    add(
        "--format",
        choices=FORMATS,
        default="raw",
        help="the layout of a shard: raw holds only the ids, llmc is for llm.c, megatron is "
        "for Megatron-LM, and nanogpt writes one train.bin and one val.bin (default: %(default)s)",
    )
    add(
        "--shard-tokens",
        type=options.number,
        default=10**8,
        metavar="N",
        help="the most tokens that a shard may hold (default: %(default)s)",
    )
    add(
        "--end-token",
        default="auto",
        metavar="TOKEN",
        help="the special token to write after each document, or none (default: auto, which is "
        "<|endoftext|> or else the tokenizer's EOS token)",
    )
    add(
        "--begin-token",
        default="auto",
        metavar="TOKEN",
        help="the special token to write before each document, or none (default: auto, which is "
        "the one that the model's template puts before a text)",
    )
    add(
        "--validation",
        type=float,
        default=0.0,
        metavar="F",
        help="the fraction of the documents to hold out for validation; --seed chooses them "
        "(default: %(default)s)",
    )
    add(
        "--on-special",
        choices=("auto", *SPECIAL_MODES),
        default="auto",
        help="what a special token inside a document becomes: text keeps it as ordinary text, "
        "match gives its id, and raise stops with an error (default: auto, which is like text, but "
        "stops if the documents look like rendered chats)",
    )
    add = parser.add_argument_group("chats").add_argument
    add(
        "--chats",
        action="store_true",
        help="read the records as conversations, and write a mask of the tokens to learn. You need "
        "this for a pipe, and for records that could also be read as plain text",
    )
    settings.add_chat_template(add, "the tokenizer's own")
    add(
        "--variable",
        action="append",
        metavar="NAME=VALUE",
        help="a variable for the chat template, such as enable_thinking=false; the value is JSON "
        "or a word (default: none)",
    )
    add(
        "--drop",
        action="append",
        choices=("reasoning", "tools"),
        help="accept that the chat template leaves this out (default: that is an error)",
    )
    options.add_running(parser)
    options.add_scaling(parser, memory=False)
    corpus_options.add_corpus(parser)


def run(args: Namespace) -> None:
    corpus, tokenizer = corpus_options.corpus(args), options.tokenizer(args, args.tokenizer)
    has_text, has_chats = (False, True) if args.chats else first_records(corpus)
    is_chat = has_chats and not has_text
    if has_chats and has_text and not args.quiet:
        say("reading the records as plain text. To read them as chats, with a mask, give --chats")
    for flag, default in (_FOR_TEXT if is_chat else _FOR_CHATS).items():
        if getattr(args, flag.replace("-", "_")) != default:
            advice = "plain text, and these are chats" if is_chat else "chats: give --chats too"
            raise ValueError(f"--{flag} is for {advice}")
    common = {"shard_tokens": args.shard_tokens, "validation": args.validation, "seed": args.seed}
    with options.resources(args) as resources:
        if is_chat:
            manifest = write_chats(
                corpus,
                settings.applied(tokenizer, settings.settings(args)),
                args.output,
                drop=args.drop or (),
                variables=dict(map(_variable, args.variable or ())),
                **common,
                **resources,
            )
        else:
            manifest = write_shards(
                corpus,
                tokenizer,
                args.output,
                format=args.format,
                end_token=None if args.end_token.lower() == "none" else args.end_token,
                begin_token=None if args.begin_token.lower() == "none" else args.begin_token,
                special=args.on_special,
                **common,
                **resources,
            )
    if not args.quiet:
        tokens, count = manifest["tokens"], len(manifest["shards"])
        samples = sum(manifest["documents"].values())
        chats = f" of {samples:,} chat{'s' * (samples != 1)}" * is_chat
        say(
            f"{tokens['train']:,} train and {tokens['val']:,} val tokens{chats} as "
            f"{manifest['dtype']}, in {count:,} shard{'s' * (count != 1)}: saved {args.output}"
        )


def _variable(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (equals and name.isidentifier()):
        raise ValueError(
            f"--variable takes NAME=VALUE, such as enable_thinking=false, not {text!r}"
        )
    try:  # A string "False" would count as true.
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return name, value
