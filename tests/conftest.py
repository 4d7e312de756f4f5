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

# Each of these cases takes long, and has quicker ones beside it.
SLOW_CASES = {
    "test_a_model_file_survives_a_tokenizer_json[sentencepiece.bpe.model]",
    "test_a_model_file_comes_back_whole[sentencepiece.bpe.model]",
    "test_a_tokenizer_json_comes_back_whole[xlm-r]",
    "test_ids_of_blocks[xlm-r]",
    "test_huggingface_ties_give_tokenizers_merges[multi]",
    "test_a_real_model_has_the_settings_of_transformers_also_when_saved"
    "[FacebookAI/xlm-roberta-base]",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name in SLOW_CASES:
            item.add_marker("slow")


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
