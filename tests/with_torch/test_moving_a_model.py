"""Runs the manual's example with PyTorch, in a process of its own."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from samples import hub_file, python_sources

PAGE = Path(__file__).parents[2] / "docs/adapting.md"
CHECK = """
import torch
from transformers import AutoTokenizer

old_ids = tokkit.map_ids(adapted, original)
before = AutoModelForCausalLM.from_pretrained(name)
after = AutoModelForCausalLM.from_pretrained("adapted-model")
theirs = AutoTokenizer.from_pretrained("adapted-model")
assert after.lm_head.weight is after.transformer.wte.weight
assert after.config.vocab_size == len(theirs) == 50_257 - 4_500
assert after.config.eos_token_id == theirs.eos_token_id == 50_256 - 5_000

text = "The people of the city said that it was<|endoftext|>"
old, new = original.encode(text), theirs(text)["input_ids"]
assert new == adapted.encode(text) != old and [old_ids[id] for id in new] == [[id] for id in old]
with torch.no_grad():
    old_logits, new_logits = before(torch.tensor([old])).logits, after(torch.tensor([new])).logits
survivors = [id for id, row in old_ids.items() if len(row) == 1]
assert len(survivors) >= 50_257 - 5_000
expected = old_logits[..., [old_ids[id][0] for id in survivors]]
torch.testing.assert_close(new_logits[..., survivors], expected)
added = next(id for id, row in old_ids.items() if len(row) > 1)
torch.testing.assert_close(new_logits[..., added], old_logits[..., old_ids[added]].mean(-1))
"""


def test_surviving_tokens_give_the_same_logits(tmp_path):
    pytest.importorskip("torch")
    hub_file("distilbert/distilgpt2")  # which skips the test if the Hub is out of reach
    (tmp_path / "src").write_text("".join(python_sources(12)), "utf-8")
    _, example = re.findall(r"^```py\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S)
    command = [sys.executable, "-c", example + CHECK]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
