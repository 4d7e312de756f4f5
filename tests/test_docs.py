"""Runs the examples in the manual. A block marked `py` or `text` needs more than a test has."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *MANUAL]


def examples(text):
    """The language and the code of each block, except those that install or build something."""
    installs = re.compile("^(make|pip) ", re.M)
    return [
        (language, code)
        for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)
        if language == "python"
        or (language == "sh" and sys.platform != "win32" and not installs.search(code))
    ]


def run(blocks, name):
    """Runs them in order, in the current folder. The Python blocks share their variables."""
    namespace = {}
    for language, code in blocks:
        if language == "python":
            exec(compile(code, name, "exec"), namespace)
        else:
            commands = 'python() { "$0" "$@"; }; tokkit() { python -m tokkit "$@"; }'
            script = f"set -eo pipefail; {commands}\n{code}"
            done = subprocess.run(["bash", "-c", script, sys.executable], capture_output=True)
            assert done.returncode == 0, done.stderr.decode()


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")


def test_the_readme_needs_no_files():
    run(examples(README.read_text("utf-8")), README.name)


def test_the_first_example_needs_no_download_and_gives_no_warning(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", "no-cache")
    blocks = examples(README.read_text("utf-8"))
    code = next(code for language, code in blocks if language == "python")
    done = subprocess.run([sys.executable, "-W", "error", "-c", code], capture_output=True)
    assert (done.returncode, done.stderr.decode()) == (0, "")


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_examples(page):
    """corpus.txt and src/ are made in the way that the manual tells its reader to make them."""
    corpora = (ROOT / "docs/corpora.md").read_text("utf-8")
    recipe = examples(corpora.partition("## Sample files")[2])[0]
    text = page.read_text("utf-8")
    blocks = [block for block in examples(text) if block != recipe]
    if any(re.search(r"corpus\.txt|\bsrc\b", code) for _, code in blocks):
        assert "#sample-files)" in text, "the page must say what its examples' files are"
        run([recipe], "corpora.md")
    run(blocks, page.name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    table = README.read_text("utf-8").partition("## Manual")[2]
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in table] == []
