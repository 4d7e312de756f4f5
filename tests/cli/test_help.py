"""Each command's --help: a text for every flag, and examples that run as they are written."""

import argparse
import gzip
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from samples import END, python_sources

from tokkit import bpe, count_words, unigram
from tokkit._cli import make_parser


def parsers(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from parsers(command)


def examples(help):
    """Each example is a comment and the commands below it."""
    return textwrap.dedent(help.partition("examples:\n")[2]).strip().split("\n\n")


PARSERS = {parser.prog: parser for parser in parsers(make_parser())}
EXAMPLES = {
    f"{command} {number}": example
    for command, parser in PARSERS.items()
    if command != "tokkit gguf"  # tests/with_llama_cpp runs its examples.
    for number, example in enumerate(examples(parser.epilog or ""), 1)
}


@pytest.mark.parametrize("command", PARSERS)
def test_the_help_ends_with_examples(cli, command):
    done = cli(*command.split()[1:], "--help")
    shown = examples(done.out.decode().replace("\r\n", "\n"))
    assert done.code == 0
    assert shown == examples(PARSERS[command].epilog)
    assert 2 <= len(shown) <= 3
    for example in shown:
        comment, _, code = example.partition("\n")
        assert comment.startswith("# ")
        assert command in code


@pytest.mark.parametrize("command", PARSERS)
def test_every_flag_has_help_with_its_default(command):
    for action in PARSERS[command]._actions:
        if not isinstance(action, argparse._SubParsersAction):
            text = action.help or ""
            assert len(text.partition("(default")[0].split()) >= 3, action.dest
            if action.option_strings and action.nargs != 0:
                assert ("(required)" if action.required else "(default: ") in text, action.dest


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A folder with every file that an example reads."""
    folder, documents = tmp_path_factory.mktemp("inputs"), python_sources(12)
    (folder / "corpus.txt").write_bytes(END.join(documents).encode())
    (folder / "src").mkdir()
    for number, document in enumerate(documents):
        (folder / f"src/{number}.py").write_bytes(document.encode())
    (folder / "data").mkdir()
    paragraphs = "".join(documents).split("\n\n")
    records = "".join(json.dumps({"text": text}) + "\n" for text in paragraphs)
    (folder / "data/0.jsonl.gz").write_bytes(gzip.compress(records.encode()))

    tok = bpe.train(folder / "corpus.txt", 500, special_tokens=[END])
    tok.save(folder / "tokenizer.json")
    tok.save(folder / "model.tiktoken", "tiktoken")
    (folder / "ids.txt").write_text(" ".join(map(str, tok.encode("some text"))))
    count_words(folder / "corpus.txt").save(folder / "prose.counts")
    count_words(folder / "src").save(folder / "code.counts")
    unigram.generate(folder / "src", 4000).save(folder / "seed.json")
    unigram.train(folder / "src", 2000).save(folder / "unigram.json")
    (folder / "idioms.json").write_text('["):\\n    "]')
    return folder


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="the examples are written for a POSIX shell")
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, inputs, tmp_path):
    folder = shutil.copytree(inputs, Path(tmp_path, "inputs"))
    script = 'set -eo pipefail; tokkit() { "$0" -m tokkit "$@"; }\n' + EXAMPLES[name]
    done = subprocess.run(
        ["bash", "-c", script, sys.executable],
        cwd=folder,
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
