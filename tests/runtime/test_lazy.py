"""Names are imported on first use, and a rank file loads without the other formats."""

import ast
import importlib
import inspect
import subprocess
import sys

import pytest
from samples import BYTES

import tokkit


def modules_after(program):
    command = [sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"]
    return set(subprocess.check_output(command, text=True).split())


def test_importing_the_package_imports_nothing_large():
    modules = modules_after("import tokkit.bpe; assert 'train' in dir(tokkit.bpe)")
    assert not modules & {"numpy", "regex", "tokkit._tokenizer"}


def test_a_rank_file_needs_no_json_and_no_trainer(tmp_path):
    tokkit.Tokenizer(BYTES, []).save(path := tmp_path / "a.tiktoken", "tiktoken")
    load = f"tokkit.Tokenizer.load({str(path)!r}, pattern='gpt2', special_tokens=[])"
    modules = modules_after(f"import tokkit; {load}.encode('a')")
    assert not modules & {"msgspec", "tokkit.bpe", "tokkit._counts", "tokkit._formats.saving"}


@pytest.mark.parametrize("name", ["tokkit", "tokkit.bpe", "tokkit._formats"])
def test_type_checkers_see_the_same_names(name):
    package, seen = importlib.import_module(name), {}
    [branch] = [n for n in ast.parse(inspect.getsource(package)).body if isinstance(n, ast.If)]
    exec(compile(ast.Module(branch.body, []), name, "exec"), {}, seen)
    assert seen == {each: package.__getattr__(each) for each in package.__all__}
    assert set(seen) <= set(dir(package))
    assert not hasattr(package, "missing")
