"""Writes docs/api.md from the docstrings and the command's parsers. `make docs` runs this script.

The page must come out the same on every Python version and in every terminal. It therefore shows no
type annotations, and doesn't use argparse's formatter.
"""

import argparse
import inspect
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import tokkit
from tokkit._cli import corpus_options, make_parser
from tokkit._encoding.calling.inputs import ModelInputs
from tokkit._encoding.decoding import StreamDecoder
from tokkit._runtime.forks import cached_property
from tokkit.data._sampler import Batches, Stats

PAGE = Path(__file__).with_name("api.md")
WIDTH = 100

# Each topic has a title, its guide pages, and its names. A class brings its members with it.
TOPICS = [
    ("The package", "[README](../README.md)", "tokkit"),
    (
        "Training BPE",
        "[Training a tokenizer](training.md), [Adapting a model](adapting.md)",
        "tokkit.bpe tokkit.bpe.train tokkit.train_bpe tokkit.bpe.extend tokkit.bpe.old_ids "
        "tokkit.bpe.shrink tokkit.train_like",
    ),
    (
        "Adapting a model",
        "[Adapting a model](adapting.md)",
        "tokkit.adapt tokkit.move_model tokkit.map_ids",
    ),
    (
        "Encoding, loading and saving",
        "[Encoding and decoding](encoding.md), [Loading and saving](models.md)",
        "tokkit.Tokenizer decoder inputs tokkit.accelerate",
    ),
    (
        "Reading corpora",
        "[Reading corpora](corpora.md)",
        "tokkit.Corpus tokkit.DataError tokkit.find_chunk_boundaries",
    ),
    (
        "Counting words",
        "[Training a tokenizer](training.md#try-several-sizes-or-mixtures)",
        "tokkit.count_words tokkit.WordCounts",
    ),
    (
        "Training Unigram",
        "[Training Unigram](unigram.md)",
        "tokkit.unigram tokkit.unigram.train tokkit.unigram.mine tokkit.unigram.generate "
        "tokkit.unigram.prune tokkit.unigram.merge tokkit.unigram.filter "
        "tokkit.unigram.train_shortest",
    ),
    (
        "Shards and batches",
        "[Shards and batches](data.md), [Chats](chats.md)",
        "tokkit.data tokkit.data.write_shards tokkit.data.write_chats tokkit.data.Shards "
        "tokkit.data.ShardLoader tokkit.data.TextSplitter "
        "tokkit.data.batch_sampler batches batches.stats tokkit.data.clean_tex",
    ),
    ("Comparing tokenizers", "[Comparing tokenizers](report.md)", "tokkit.evaluate tokkit.Report"),
    (
        "Showing progress",
        "[Follow the progress](training.md#follow-the-progress)",
        "tokkit.Progress",
    ),
]
# The results of `batch_sampler`, of `Tokenizer.decoder` and of calling a tokenizer are public, but
# their classes have no public names.
UNNAMED_CLASSES = {
    "batches": Batches,
    "batches.stats": Stats,
    "decoder": StreamDecoder,
    "inputs": ModelInputs,
}
# Users call the constructors of these classes. Objects of the other classes come from tokkit.
CONSTRUCTED = (tokkit.Corpus, tokkit.Tokenizer, tokkit.data.ShardLoader, tokkit.data.TextSplitter)

INTRODUCTION = """\
# API reference

<!-- `make docs` writes this page from the docstrings and the command's help. Edit those. -->

This page lists every public name, and every command with its flags. Programs that use them keep
working in later releases, and a test pins the signatures and the flags. Any name that starts with
an underscore is private. `WordCounts`, `Progress` and `Report` objects come from tokkit, and have
no public constructor.

`help()` in Python and `--help` in a shell show the same text as this page. Each Python example runs
on its own after `import tokkit`."""

COMMAND_INTRODUCTION = """\
## The command

The command is `tokkit`, or `python -m tokkit`. `tokkit --version` prints `tokkit.__version__`, and
every command takes `--help` or `-h`. Inputs are positional, or follow `--input`. Data goes to
stdout or to `--output`, and everything else goes to stderr. A mistake gives one line there.

| Exit status | Meaning |
|---|---|
| 0 | The command succeeded. |
| 1 | The command failed, for example because of bad input or a missing file. |
| 2 | A flag is wrong or missing. |
| 130 | You interrupted the command with Ctrl-C. |
| 141 | The program that was reading the output, such as `head`, closed the pipe. |

In the examples, `corpus.txt` stands for a text file and `src` for a folder of source code, such as
the [sample files](corpora.md#sample-files). `data` is a folder of `.jsonl.gz` files. The other
inputs are files that a tokkit command wrote: `tokenizer.json` is a BPE tokenizer with the special
token `<|endoftext|>`, and `unigram.json` is a Unigram tokenizer of 2,000 tokens."""


@dataclass
class Docstring:
    """A docstring, divided at the lines such as `Args:` that start its sections."""

    description: str
    sections: dict[str, str]

    @classmethod
    def of(cls, value: object) -> "Docstring":
        text = inspect.cleandoc(value.__doc__ or "")
        heading = r"^(Args|Attributes|Returns|Yields|Raises|Example):$"
        description, *rest = re.split(heading, text, flags=re.M)
        bodies = (textwrap.dedent(body).strip("\n") for body in rest[1::2])
        return cls(description.strip(), dict(zip(rest[::2], bodies, strict=True)))

    def entries(self, section: str) -> list[tuple[str, str]]:
        """The `name: text` entries of a section. An indented line continues the entry above it."""
        text = re.sub(r"\n\s+", " ", self.sections.get(section, ""))
        entries = (line.partition(": ") for line in text.splitlines())
        return [(name, meaning) for name, _, meaning in entries]


def resolve(path: str) -> object:
    first, *rest = path.split(".")
    return UNNAMED_CLASSES.get(path) or reduce(getattr, rest, UNNAMED_CLASSES.get(first, tokkit))


def with_members(path: str) -> list[str]:
    """The name itself and, for a class, its methods and properties in the order of the source."""
    value = resolve(path)
    if not inspect.isclass(value):
        return [path]
    return [path] + [
        f"{path}.{name}"
        for name, member in vars(value).items()
        if (not name.startswith("_") or name == "__call__")
        and (inspect.isroutine(member) or isinstance(member, property | cached_property))
    ]


def documented_names() -> list[str]:
    return [name for *_, paths in TOPICS for path in paths.split() for name in with_members(path)]


def signature(path: str, value: object) -> str | None:
    if not callable(value) or (inspect.isclass(value) and value not in CONSTRUCTED):
        return None
    parameters: list[str] = []
    for parameter in inspect.signature(value).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parameters:
            parameters.append("*")
        if parameter.default == tokkit.GPT2_PATTERN:
            parameters.append(f"{parameter.name}=tokkit.GPT2_PATTERN")
        elif parameter.name != "self":
            parameters.append(str(parameter.replace(annotation=parameter.empty)).replace("'", '"'))
    line = f"{path}({', '.join(parameters)})"
    if len(line) <= WIDTH:
        return line
    return "\n".join([f"{path}(", *(f"    {parameter}," for parameter in parameters), ")"])


def describe_name(path: str, heading: str) -> Iterator[str]:
    value = resolve(path)
    docstring = Docstring.of(value)
    yield f"{heading} `{path}`"
    if call := signature(path, value):
        yield fenced("py", call)
    yield escape(docstring.description)
    for section, text in docstring.sections.items():
        if section == "Example":
            yield fenced("pycon", text)
        elif section in ("Returns", "Yields"):
            yield f"**{section}:** {escape(' '.join(text.split()))}"
        else:
            columns = {"Args": "Argument", "Attributes": "Attribute", "Raises": "Raises"}
            rows = [[f"`{name}`", escape(meaning)] for name, meaning in docstring.entries(section)]
            yield table([columns[section], "When" if section == "Raises" else "Meaning"], rows)


def commands(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    """The parser, and all the parsers below it."""
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from commands(command)


def values(action: argparse.Action) -> str:
    """How the values that a flag takes are written in a usage line."""
    if isinstance(action, argparse._SubParsersAction):
        return f"{action.metavar} ..."
    choices = action.choices and "{" + ",".join(action.choices) + "}"
    name = str(action.metavar or choices or action.dest.upper())
    return {None: name, 0: "", "+": f"{name} ...", "*": f"[{name} ...]", "?": f"[{name}]"}[
        action.nargs
    ]


def flag_row(action: argparse.Action) -> list[str]:
    spellings = [f"{flag} {values(action)}".strip() for flag in action.option_strings[:1]]
    spellings += action.option_strings[1:]
    shown = ", ".join(f"`{spelling}`" for spelling in spellings or [str(action.metavar)])
    return [shown, escape((action.help or "") % vars(action))]


def reading_rows() -> list[list[str]]:
    """The flags that most commands have. The page explains them only once."""
    parser = argparse.ArgumentParser()
    corpus_options.add_corpus(parser)
    [group] = [group for group in parser._action_groups if group.title == "reading"]
    return [flag_row(action) for action in group._group_actions]


def describe_command(parser: argparse.ArgumentParser) -> Iterator[str]:
    positionals = [action for action in parser._actions if not action.option_strings]
    flags = [action for action in parser._actions if action.option_strings]
    required = [f"{flag.option_strings[0]} {values(flag)}" for flag in flags if flag.required]
    yield f"### `{parser.prog}` command" if parser.prog == "tokkit" else f"### `{parser.prog}`"
    usage = [*map(values, positionals), *required]
    if not any(isinstance(action, argparse._SubParsersAction) for action in positionals):
        usage.append("[FLAGS]")
    yield fenced("text", " ".join([parser.prog, *usage]))
    yield escape(parser.description or "")

    for action in positionals:
        if isinstance(action, argparse._SubParsersAction):
            rows = [[link(each.prog), one_line(each)] for each in action.choices.values()]
            yield table(["Command", "What it does"], rows)
    inputs = [each for each in positionals if not isinstance(each, argparse._SubParsersAction)]
    rows, shared = [flag_row(action) for action in inputs + flags], reading_rows()
    yield table(["Flag", "Meaning"], [row for row in rows if row not in shared])
    if names := [f"`{flag.option_strings[0]}`" for flag in flags if flag_row(flag) in shared]:
        text = f"It also takes the [reading flags](#reading-flags) {', '.join(names)}."
        yield textwrap.fill(text, WIDTH, break_on_hyphens=False)
    yield fenced("console", textwrap.dedent((parser.epilog or "").removeprefix("examples:\n")))


def one_line(parser: argparse.ArgumentParser) -> str:
    return escape(" ".join((parser.description or "").split()))


def escape(text: str) -> str:
    """Keep Markdown from reading plain text as markup. Text in backticks stays as it is."""
    return re.sub(r"(`[^`]*`)|[\\<*]", lambda match: match[1] or "\\" + match[0], text)


def fenced(language: str, code: str) -> str:
    return f"```{language}\n{code}\n```"


def table(columns: list[str], rows: list[list[str]]) -> str:
    head, *body = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in [columns, *rows])
    return "\n".join([f"| {head} |", "|---" * len(columns) + "|", *(f"| {row} |" for row in body)])


def anchor(heading: str) -> str:
    return "#" + re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def link(name: str) -> str:
    return f"[`{name.removeprefix('tokkit.')}`]({anchor(name)})"


def paragraphs() -> Iterator[str]:
    parsers = list(commands(make_parser()))
    yield INTRODUCTION
    contents = [
        [f"[{title}]({anchor(title)})", ", ".join(map(link, paths.split())), guides]
        for title, guides, paths in TOPICS
    ]
    subcommands = ", ".join(link(parser.prog) for parser in parsers if parser.prog.count(" ") == 1)
    contents.append(["[The command](#the-command)", subcommands, "[README](../README.md#manual)"])
    yield table(["Topic", "Names", "Guide"], contents)

    for title, guides, paths in TOPICS:
        yield f"## {title}"
        yield f"Guide: {guides}."
        for path in paths.split():
            for name in with_members(path):
                yield from describe_name(name, "###" if name == path else "####")

    yield COMMAND_INTRODUCTION
    for parser in parsers:
        yield from describe_command(parser)
    yield "### Reading flags"
    yield "Every command that [reads a corpus](corpora.md) takes these flags."
    yield table(["Flag", "Meaning"], reading_rows())


def page() -> str:
    return "\n\n".join(filter(None, paragraphs())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
