"""Asks transformers 4 and tokenizers 1.0, which can't be installed beside the versions in use."""

import atexit
import functools
import inspect
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from samples import data_folder

_SERVER = """
import json, os, sys, traceback
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
for line in sys.stdin:
    source, name, args = json.loads(line)
    try:
        exec(source, namespace := {})
        answer = json.dumps([None, namespace[name](*args)], default=lambda value: value.tolist())
    except BaseException:
        answer = json.dumps([traceback.format_exc(), None])
    print(answer, file=answers, flush=True)
"""


def in_transformers_4(function, *args):
    """Calls a function where `import transformers` gives version 4.

    The function must import all that it uses. Its arguments and its result travel as JSON, and a
    path becomes a string. One process answers all calls, since the import takes seconds.
    """
    return _ask("TOKKIT_TRANSFORMERS_4", function, args)


def in_tokenizers_1(function, *args):
    return _ask("TOKKIT_TOKENIZERS_1", function, args)


def in_transformers_5(function, *args):
    """Calls it in this process, with the same trip through JSON."""
    pytest.importorskip("transformers")
    result = function(*json.loads(json.dumps(args, default=os.fspath)))
    return json.loads(json.dumps(result, default=lambda value: value.tolist()))


TRANSFORMERS = [in_transformers_4, in_transformers_5]


def _ask(variable, function, args):
    server = _server(variable)
    request = textwrap.dedent(inspect.getsource(function)), function.__name__, args
    print(json.dumps(request, default=os.fspath), file=server.stdin, flush=True)
    error, result = json.loads(server.stdout.readline())
    assert error is None, error
    return result


@functools.cache
def _server(variable):
    import tokkit

    path = os.pathsep.join(map(str, [data_folder(variable), Path(tokkit.__file__).parents[1]]))
    server = subprocess.Popen(
        [sys.executable, "-c", _SERVER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": path, "HF_HUB_OFFLINE": "1"},
        text=True,
    )
    atexit.register(server.communicate)
    return server
