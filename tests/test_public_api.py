"""The public names, parameters and flags. A line of public_api.txt may grow, but never go."""

import argparse
import importlib
import inspect
from pathlib import Path

import pytest

import tokkit
from tokkit import data
from tokkit._cli import make_parser

HERE = Path(__file__).parent
PINNED = (HERE / "public_api.txt").read_text("utf-8")
# Objects of the other classes come from tokkit alone.
CONSTRUCTED = {tokkit.Corpus, tokkit.Tokenizer, data.ShardLoader, data.TextSplitter}
CONSTRUCTED.add(data.Shards)


def signature(function):
    """The names of the parameters, in order. One that may be left out ends in `=`."""
    parts = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        bare = parameter.replace(annotation=parameter.empty, default=parameter.empty)
        parts.append(str(bare) + "=" * (parameter.default is not parameter.empty))
    return f"({', '.join(parts)})"


def members(kind, path, instance):
    for attribute in sorted({*vars(kind), *vars(instance)}):
        member = getattr(kind, attribute, None)
        is_called = attribute == "__call__" or (attribute == "__init__" and kind in CONSTRUCTED)
        if is_called or not attribute.startswith("_"):
            yield f"{path}.{attribute}{signature(member) if callable(member) else ''}"


def names(module, instances):
    for name in module.__all__:
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.ismodule(value):
            yield from names(value, instances)
        elif inspect.isclass(value):
            yield path
            yield from members(value, path, instances[value])
        else:
            yield path + (signature(value) if callable(value) else "")


def flags(parser):
    options = sorted(flag for action in parser._actions for flag in action.option_strings)
    yield " ".join([parser.prog, *options])
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from flags(command)


def api(folder):
    """It looks at objects too, since what `__init__` sets can't be seen on a class."""
    corpus, progress = tokkit.Corpus.from_texts(["a text"]), []
    tok = tokkit.bpe.train(corpus, 256, progress=progress.append)
    data.write_shards(corpus, tok, folder, end_token=None)
    splitter = data.TextSplitter(tokenizer=tok)
    objects = [corpus, progress[0], tok, splitter, tokkit.DataError(), tokkit.count_words(corpus)]
    objects += [data.ShardLoader(folder, 1, 1), tokkit.evaluate({"t": tok}, {"c": corpus})]
    objects.append(data.Shards(folder))
    yield from names(tokkit, {type(each): each for each in objects})
    batches = data.batch_sampler(corpus, splitter)
    yield from members(type(batches), "batches", batches)
    yield from members(type(batches.stats), "batches.stats", batches.stats)
    yield from members(type(tok.decoder()), "decoder", tok.decoder())
    yield from members(type(tok("")), "inputs", tok(""))
    yield from flags(make_parser())


def test_the_api_is_as_pinned(tmp_path):
    assert list(api(tmp_path)) == PINNED.splitlines()


@pytest.mark.parametrize(
    "name", ["tokkit", "tokkit.bench", "tokkit.bpe", "tokkit.data", "tokkit.unigram"]
)
def test_a_public_module_shows_nothing_else_of_ours(name):
    module = importlib.import_module(name)
    shown = {name for name in vars(module) if not name.startswith("_")} - {*module.__all__}
    assert shown <= {"TYPE_CHECKING", "Any", "importlib", "sys", "bench"}
