import gc
import io
import sys
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from tokkit._cli import main
from tokkit._runtime import limits

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The tests keep many large vocabularies, and each full collection would walk through all of them.
gc.set_threshold(50_000, 20, 50)


@pytest.fixture
def block_size(monkeypatch):
    """Call it with a size: tiny blocks put a cut wherever one is allowed."""
    return lambda size: monkeypatch.setattr(limits, "BLOCK_SIZE", size)


@pytest.fixture
def cli(capsysbinary, monkeypatch, tmp_path):
    """Runs `tokkit` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*args, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            code = main([str(arg) for arg in args])
        except SystemExit as exit:
            code = exit.code
        out, err = capsysbinary.readouterr()
        return SimpleNamespace(code=code, out=out, err=err.decode())

    return run
