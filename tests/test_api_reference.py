"""The docstrings of the public names, and docs/api.md, which is generated from them."""

import doctest
import inspect
import re
import runpy
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

import tokkit

ROOT = Path(__file__).parents[1]
make_api = SimpleNamespace(**runpy.run_path(str(ROOT / "docs/make_api.py")))

PINNED = (ROOT / "tests/public_api.txt").read_text("utf-8").splitlines()
COMMANDS = {line.partition(" -")[0]: line for line in PINNED if line.startswith("tokkit ")}
# A class's docstring documents its constructor.
PATHS = [line.partition("(")[0] for line in PINNED if not line.startswith("tokkit ")]
NAMES = list(dict.fromkeys(path.removesuffix(".__init__") for path in PATHS))
MODULES = ["tokkit", "tokkit.bpe", "tokkit.data", "tokkit.unigram"]


def is_plain_data(name):
    """Whether the name is a constant or a field, which can't have a docstring of its own."""
    owner, _, attribute = name.rpartition(".")
    value = getattr(make_api.resolve(owner), attribute, None)
    return not (callable(value) or hasattr(value, "__get__"))


FIELDS = [name for name in NAMES if is_plain_data(name)]
WITH_DOCSTRINGS = MODULES + [name for name in NAMES if name not in FIELDS]


def docstring(name):
    return make_api.Docstring.of(make_api.resolve(name))


def section(heading):
    """The text of api.md from a heading to the next one."""
    text = make_api.PAGE.read_text("utf-8")
    found = re.search(rf"^###+ {re.escape(heading)}\n(.*?)(?=^##|\Z)", text, re.M | re.S)
    assert found, f"api.md lacks {heading}: run `make docs`"
    return found[1]


def test_the_page_is_up_to_date():
    is_current = make_api.PAGE.read_text("utf-8") == make_api.page()
    assert is_current, "docs/api.md is out of date: run `make docs`"


def test_the_page_is_the_same_in_any_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    narrow = make_api.page()
    monkeypatch.setenv("COLUMNS", "300")
    assert make_api.page() == narrow


def test_the_page_has_every_name():
    headings = re.findall(r"^###+ `(.*)`$", make_api.PAGE.read_text("utf-8"), re.M)
    assert set(WITH_DOCSTRINGS) <= set(headings), "add the name to TOPICS in docs/make_api.py"


@pytest.mark.parametrize("command", COMMANDS)
def test_the_page_has_every_flag(command):
    text = section("`tokkit` command" if command == "tokkit" else f"`{command}`")
    flags = COMMANDS[command].removeprefix(command).split()
    assert set(flags) <= set(re.findall(r"`(-[\w-]+)", text))


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_is_among_its_owners_attributes(name):
    owner, _, field = name.rpartition(".")
    assert dict(docstring(owner).entries("Attributes")).get(field)
    assert f"| `{field}` |" in section(f"`{owner}`")


@pytest.mark.parametrize("name", WITH_DOCSTRINGS)
def test_a_docstring_has_a_summary_every_argument_and_an_example(name):
    value, doc = make_api.resolve(name), docstring(name)
    assert doc.description.partition("\n\n")[0].endswith(".")

    is_called = inspect.isroutine(value) and callable(value)
    parameters = []
    if is_called or f"{name}.__init__" in PATHS:
        parameters = [each for each in inspect.signature(value).parameters if each != "self"]
    explained = [argument.lstrip("*") for argument, text in doc.entries("Args") if text]
    assert sorted(explained) == sorted(parameters)

    examples = doctest.DocTestParser().get_examples(doc.sections.get("Example", ""))
    assert any(example.want for example in examples), "it needs an Example: that shows its output"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", make_api.documented_names())
def test_an_example_runs_alone_and_offline(name, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("an example must not use the network")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    text = make_api.resolve(name).__doc__ or ""
    test = doctest.DocTestParser().get_doctest(text, {"tokkit": tokkit}, name, name, 0)
    report = []
    failed, _ = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert not failed, "".join(report)
