"""`tokkit adapt`: removes the tokens that a corpus needs least, and adds tokens learned from it."""

import os
from argparse import Namespace
from pathlib import Path

from tokkit import adapt, map_ids
from tokkit._cli import corpus_options, options, vocab_options
from tokkit._cli.output import say, summary, write_json
from tokkit._cli.saving import Default
from tokkit._edit.model_folder import ModelMover
from tokkit._formats import format_for
from tokkit._runtime.atomic_files import check_writable

_EXAMPLES = """
# Swap 200 tokens for source code. Every surviving token keeps its id.
tokkit adapt src --tokenizer tokenizer.json --add 200 --remove 200

# Make the vocabulary smaller, and save the map for the model's embeddings.
tokkit adapt src --remove 100 --old-ids old-ids.json -o small.json
"""


def add_to(commands: options.Commands) -> None:
    purpose = "Fit any tokenizer to a corpus, by removing tokens and adding others."
    parser = options.add_command(commands, "adapt", purpose, _EXAMPLES, run)
    add = parser.add_argument
    options.add_tokenizer(parser)
    for flag, meaning in [
        ("--add", "how many tokens to learn from the corpus"),
        ("--remove", "how many tokens to remove, of those that the corpus needs least"),
    ]:
        add(
            flag,
            type=options.number,
            default=0,
            metavar="N",
            help=f"{meaning} (default: %(default)s)",
        )
    vocab_options.add_token_list(parser, "--required", "words that must each be one token")
    add(
        "--model",
        metavar="SOURCE",
        help="a model of transformers, as a folder or a name on the Hub. Its own tokenizer is "
        "adapted, and the output is a whole new model, by default in adapted-model. This needs "
        "torch and transformers (default: none)",
    )
    options.add_saving(parser, "adapted.json")
    options.add_old_ids(parser, "for each id of the result, the original ids that spell it")
    options.add_running(parser)
    options.add_scaling(parser)
    corpus_options.add_corpus(parser, more_help=corpus_options.OR_COUNTS)


def run(args: Namespace) -> None:
    if not (args.add or args.remove):
        raise ValueError("say what to change, with --add, --remove or both")
    corpus, model = corpus_options.corpus_or_counts(args), _model(args)
    original = options.tokenizer(args, args.model or args.tokenizer)
    args.outputs.check_can_save(original, args.output)
    if format_for(args.output, args.format) == "tiktoken" and args.add >= args.remove > 0:
        raise ValueError(
            "a rank file can't hold ids that are reused: remove in one run, and add in another"
        )
    if args.old_ids:
        check_writable(args.old_ids)
    with options.resources(args) as resources:
        required = vocab_options.token_list(args, args.required)
        adapted = adapt(original, corpus, args.add, args.remove, required=required, **resources)
    if model:
        model.write(adapted, original, args.allow_differences)
    else:
        args.outputs.save(adapted, args.output)
    if args.old_ids:
        write_json(args.old_ids, map_ids(adapted, original))
    if not args.quiet:
        say(f"{summary(adapted)}: saved {args.output}")


def _model(args: Namespace) -> ModelMover | None:
    if args.model is None:
        return None
    for flag in "format", "subfolder", "special":
        if getattr(args, flag) is not None:
            raise ValueError(f"--{flag} can't be used with --model: leave it out")
    if not isinstance(args.tokenizer, Default):
        raise ValueError("--model brings its own tokenizer: leave --tokenizer out")
    args.output = "adapted-model" if isinstance(args.output, Default) else args.output
    model = ModelMover(args.model, args.revision, Path(args.output).expanduser(), args.quiet)
    args.output = os.path.join(args.output, "")  # It is a folder, even if its name has a dot.
    return model
