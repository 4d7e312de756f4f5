"""Packed chats, in a real model and in the trainers."""

import json
import runpy
import sys
from pathlib import Path

import pytest
from chats import message
from samples import hub_file

import tokkit
from tokkit.data import ShardLoader, write_chats, write_shards

torch, transformers, trl, datasets = map(
    pytest.importorskip, ["torch", "transformers", "trl", "datasets"]
)

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PAIRS = [("Hi", "Hello!"), ("2 + 2?", "It is 4."), ("A colour?", "Red, or blue."), ("Bye", "Bye.")]
CHATS = [
    [message("system", "Be brief."), message("user", q), message("assistant", a)] for q, a in PAIRS
]
LENGTH = 64


@pytest.fixture(scope="module")
def tok():
    hub_file(MODEL, "config.json")  # which skips the test if the Hub is out of reach
    return tokkit.Tokenizer.load(MODEL)


@pytest.fixture(scope="module")
def model(tok):
    return transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch, tok, model):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    write_chats(CHATS, tok, "chats")
    model.config.use_cache = True


@pytest.fixture(scope="module")
def alone(tok, model):
    """The mean loss of the trained tokens, with each conversation taken on its own."""
    losses = []
    for ids, mask in (map(torch.tensor, tok.encode_chat(chat)) for chat in CHATS):
        with torch.no_grad():
            logits = model(ids[None]).logits[0, :-1]
        losses.append(
            torch.nn.functional.cross_entropy(logits, ids[1:], reduction="none")[mask[1:]]
        )
    return pytest.approx(torch.cat(losses).mean().item(), abs=1e-3)


@torch.no_grad()
def test_a_packed_batch_has_the_loss_of_its_conversations(model, alone):
    [batch] = ShardLoader("chats", 2, LENGTH, boundaries=True)
    x, y, positions, _ = map(torch.tensor, batch)
    logits = model(x, position_ids=positions, use_cache=False).logits
    assert torch.nn.functional.cross_entropy(logits.flatten(0, 1), y.flatten()).item() == alone
    assert (
        torch.nn.functional.cross_entropy(model(x).logits.flatten(0, 1), y.flatten()).item()
        != alone
    )


@torch.no_grad()
def test_the_rows_keep_attention_apart_though_the_model_would_use_a_cache(model, alone):
    rows = ShardLoader("chats", 1, LENGTH).to_dataset().shuffle(0).remove_columns("seq_lengths")
    [batch] = torch.utils.data.DataLoader(rows, 2, collate_fn=transformers.default_data_collator)
    assert model(**batch).loss.item() == alone
    del batch["use_cache"]
    assert model(**batch).loss.item() != alone


OPTIONS = {"report_to": [], "save_strategy": "no", "disable_tqdm": True, "logging_steps": 1}
OPTIONS |= {"max_steps": 2, "per_device_train_batch_size": 2, "optim": "sgd", "use_cpu": True}
OPTIONS |= {"output_dir": "run", "learning_rate": 0.0, "bf16": False}  # The model stays as it is.


@pytest.mark.parametrize("kind", ["Trainer", "SFTTrainer"])
def test_the_trainers_get_the_same_loss(kind, model, alone):
    rows = ShardLoader("chats", 1, LENGTH).to_dataset()
    if kind == "Trainer":
        trainer = transformers.Trainer(
            model, transformers.TrainingArguments(**OPTIONS), train_dataset=rows
        )
    else:
        trainer = trl.SFTTrainer(MODEL, trl.SFTConfig(**OPTIONS), train_dataset=rows)
    trainer.train()
    assert [step["loss"] for step in trainer.state.log_history if "loss" in step] == [alone] * 2


def test_a_collator_that_would_let_attention_cross_is_stopped(model, tok):
    trainer = transformers.Trainer(
        model,
        transformers.TrainingArguments(**OPTIONS),
        train_dataset=ShardLoader("chats", 1, LENGTH).to_dataset(),
        processing_class=tok.to_transformers(),
    )
    with pytest.raises(ValueError, match="use_cache") as caught:
        trainer.train()
    assert "data_collator=transformers.default_data_collator" in str(caught.value.__cause__)


def test_plain_shards_give_unshifted_labels(tok):
    write_shards(iter(["one two three", "four five"]), tok, "text", begin_token=None)
    [row] = ShardLoader("text", 1, 6).to_dataset()
    ids = tok.encode("one two three<|endoftext|>four five")
    assert (row["input_ids"], row["labels"]) == (ids, [-100, *ids[1:4], -100, ids[5]])
    assert (row["position_ids"], row["seq_lengths"]) == ([0, 1, 2, 3, 0, 1], [4, 2])


def test_the_example(monkeypatch):
    Path("chats.jsonl").write_text("\n".join(json.dumps({"messages": chat}) for chat in CHATS))
    monkeypatch.setattr(sys, "argv", ["fine_tune.py", "chats.jsonl", "--seq-len", str(LENGTH)])
    runpy.run_path(Path(__file__).parents[2] / "examples/fine_tune.py", run_name="__main__")
    tuned = transformers.pipeline("text-generation", "fine-tuned")
    assert tuned(CHATS[0][:2], max_new_tokens=3)[0]["generated_text"][-1]["content"]
