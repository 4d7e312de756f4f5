import io
import re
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

# Each of these cases takes long, and has quicker ones beside it. A star stands for any text.
SLOW_CASES = [
    "test_a_model_file_survives_a_tokenizer_json[sentencepiece.bpe.model]",
    "test_a_model_file_comes_back_whole[sentencepiece.bpe.model]",
    "test_strings_and_batches[sentencepiece.bpe.model]",
    "test_a_tokenizer_json_comes_back_whole[xlm-r]",
    "test_ids_of_blocks[xlm-r]",
    "test_huggingface_ties_give_tokenizers_merges[multi]",
    "test_a_real_model_has_the_settings_of_transformers_*[FacebookAI/xlm-roberta-base]",
    "test_any_call_equals_that_of_transformers[FacebookAI/xlm-roberta-base-*]",
    "test_a_model_behaves_alike_in_a_new_folder[FacebookAI/xlm-roberta-base-*]",
    "test_saving_a_model_into_its_own_folder_changes_nothing[FacebookAI/xlm-roberta-base]",
    "test_every_family[t5-*]",
    "test_every_way_in_equals_the_naive_encoder[*-normalize2-*]",
    "test_blocks_split_like_regex[*-ascii]",
    *(f"test_counts_do_not_depend_on_blocks_or_workers[{seed}-*]" for seed in range(4, 12)),
    *(rf"test_a_bad_byte_deep_in_a_file[\x{byte}*]" for byte in ("80", "ed", "c0")),
]
IS_SLOW = re.compile("|".join(re.escape(case).replace(r"\*", ".*") for case in SLOW_CASES))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if IS_SLOW.fullmatch(item.name):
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
