"""After `move_model`, a text whose tokens all survive gets the same logits for those tokens."""

import json
import os
import string
from pathlib import Path

import pytest
from samples import END, hub_file, python_sources

import tokkit
from tokkit import Tokenizer

torch, transformers = map(pytest.importorskip, ["torch", "transformers"])

TEXT = "the house is small"
CORPUS = [*python_sources(3), f"{TEXT}\n" * 999]
TOK = tokkit.bpe.train(iter(CORPUS), 600, special_tokens=["<pad>", END], specials_at="last")
IDS = {"pad_token_id": 598, "bos_token_id": 599, "eos_token_id": 599}
SIZES = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
}
BART = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "decoder_start_token_id": 599}


def tiny(kind, **options):
    """Its biases are random too."""
    config = getattr(transformers, kind).config_class(**{"vocab_size": 600, **IDS, **options})
    torch.manual_seed(0)
    model = getattr(transformers, kind)(config).eval()
    for name, tensor in model.state_dict().items():
        if "bias" in name:
            tensor.normal_()
    return model, TOK


def real(kind, name):
    hub_file(name, "config.json")  # which skips the test if the Hub is out of reach
    return getattr(transformers, kind).from_pretrained(name), Tokenizer.load(name)


def like_flan_t5():
    """Its config says that its tables are tied, and they are not."""
    sizes = {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 1, "num_heads": 2}
    model, tok = tiny("T5ForConditionalGeneration", decoder_start_token_id=598, **sizes)
    model.lm_head.weight = torch.nn.Parameter(torch.randn(600, 16))
    return model, tok


MODELS = {
    "Flan-T5": like_flan_t5,
    "MobileBERT": lambda: tiny("MobileBertForMaskedLM", num_hidden_layers=1),
    "XLM": lambda: tiny("XLMWithLMHeadModel", emb_dim=16, n_layers=1, n_heads=2, pad_index=598),
    "tied": lambda: real("AutoModelForCausalLM", "distilbert/distilgpt2"),
    "untied": lambda: tiny("LlamaForCausalLM", tie_word_embeddings=False, **SIZES),
    "untied, with a bias and spare rows": lambda: tiny("PhiForCausalLM", vocab_size=640, **SIZES),
    "T5": lambda: real("AutoModelForSeq2SeqLM", "google-t5/t5-small"),
    "BERT": lambda: tiny("BertForMaskedLM", **SIZES),
    "BART": lambda: tiny("BartForConditionalGeneration", forced_eos_token_id=599, **BART),
}


@torch.no_grad()
def logits(model, tok, names):
    ids = torch.tensor([tok.encode(TEXT)])
    more = {"decoder_input_ids": ids} if model.config.is_encoder_decoder else {}
    return model(ids, labels=ids, **more).logits[0][:, [tok.token_to_id(name) for name in names]]


@pytest.mark.parametrize(("add", "remove"), [(40, 40), (70, 0), (20, 200)])
@pytest.mark.parametrize("kind", MODELS)
def test_the_logits_of_surviving_tokens_stay(kind, add, remove, tmp_path):
    model, original = MODELS[kind]()
    words = " ".join(f"w{a}{b}" for a in "qxzj" for b in string.ascii_lowercase)
    new = tokkit.adapt(
        original, iter([f"{words} " * 9]), add, remove, required=["the", " house", " is", " small"]
    )
    assert list(map(new.id_to_token, new.encode(TEXT))) == list(
        map(original.id_to_token, original.encode(TEXT))
    )
    names = [
        name
        for id in original.vocab
        if new.token_to_id(name := original.id_to_token(id)) is not None
    ]
    before, eos = logits(model, original, names), original.id_to_token(model.config.eos_token_id)
    tokkit.move_model(model, new, original)

    model.save_pretrained(tmp_path)
    new.save(tmp_path)
    for each in model, type(model).from_pretrained(tmp_path):
        assert torch.allclose(logits(each, new, names), before, atol=1e-3)
        assert new.id_to_token(each.config.eos_token_id) == eos
        assert 0 <= each.config.vocab_size - new.vocab_size < 128
        assert each.get_input_embeddings().num_embeddings == each.config.vocab_size


def test_a_new_token_starts_at_the_mean_of_its_parts():
    model, _ = tiny("PhiForCausalLM", **SIZES)
    tables = lambda: (model.model.embed_tokens.weight, model.lm_head.weight, model.lm_head.bias)  # noqa: E731
    expected = [table[TOK.encode("CRISPR-Cas9")].mean(0) for table in tables()]
    tokkit.move_model(model, TOK.with_tokens(["CRISPR-Cas9"]), TOK)
    assert all(
        torch.allclose(t[600], row) and t.requires_grad
        for t, row in zip(tables(), expected, strict=True)
    )


def test_every_id_in_the_configs_moves():
    model, _ = tiny("LlamaForCausalLM", **SIZES)
    new = tokkit.adapt(TOK, iter([TEXT]), remove=100)
    gone = next(id for id in TOK.vocab if new.token_to_id(TOK.id_to_token(id)) is None)
    given = {
        "eos_token_id": [598, 599],
        "suppress_tokens": [gone, 599],
        "bad_words_ids": [[65, 598]],
    }
    vars(model.generation_config).update(given, forced_decoder_ids=[[599, 598]], top_k=599)
    model.config.image_token_index = 598
    tokkit.move_model(model, new, TOK)
    generation = vars(model.generation_config)
    assert [generation[key] for key in given] == [[498, 499], [499], [[65, 498]]]
    assert (generation["forced_decoder_ids"], generation["top_k"]) == ([[599, 498]], 599)
    assert (model.config.image_token_index, model.config.pad_token_id) == (498, 498)
    assert model.get_input_embeddings().padding_idx == 498


def test_a_refused_move_changes_nothing():
    model, _ = tiny("LlamaForCausalLM", **SIZES)
    before = model.get_input_embeddings().weight.clone()
    with pytest.raises(ValueError, match="which the new tokenizer lacks"):
        tokkit.move_model(model, tokkit.bpe.train(iter(CORPUS), 300), TOK)
    with pytest.raises(ValueError, match="is not its tokenizer"):
        tokkit.move_model(model, TOK, TOK.with_tokens(["new" * 3]))
    assert (
        torch.equal(model.get_input_embeddings().weight, before)
        and model.config.eos_token_id == 599
    )
    new = tokkit.adapt(TOK, iter(["zygo zyga " * 9]), 3, 3)
    tokkit.move_model(model, new, TOK)
    with pytest.raises(ValueError, match="once"):
        tokkit.move_model(model, new, TOK)


def test_swapped_tokenizers_of_one_size_are_noticed(tmp_path):
    tiny("LlamaForCausalLM", **SIZES)[0].save_pretrained(tmp_path)
    TOK.save(tmp_path)
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    new = tokkit.adapt(TOK, iter(["zygo zyga " * 9]), 3, 3)
    with pytest.raises(ValueError, match="`original` is not the tokenizer of"):
        tokkit.move_model(model, TOK, new)
    tokkit.move_model(model, new, TOK)


def test_the_command_keeps_weights_that_the_class_does_not_use(cli):
    model, _ = tiny("BertForPreTraining", **SIZES)
    model.save_pretrained("model")
    TOK.save("model")
    config = Path("model/config.json")
    config.write_text(config.read_text().replace("BertForPreTraining", "BertForMaskedLM"))
    Path("a.txt").write_text(CORPUS[0])
    assert cli("adapt", "a.txt", "--model", "model", "--add", 10).code == 0
    moved = transformers.BertModel.from_pretrained("adapted-model")
    assert torch.equal(moved.pooler.dense.weight, model.bert.pooler.dense.weight)

    os.truncate("model/model.safetensors", 10_000)
    for source, error in ("model", "is damaged"), ("./no", "no folder"), ("a.txt", "no folder"):
        assert error in cli("adapt", "a.txt", "--model", source, "--add", 10, "-o", "new").err


def test_a_model_whose_positions_count_from_its_padding_keeps_that_id():
    model, _ = tiny("RobertaForMaskedLM", max_position_embeddings=700, **SIZES)
    with pytest.raises(ValueError, match="positions depend on its padding"):
        tokkit.move_model(model, tokkit.adapt(TOK, iter([TEXT]), remove=9), TOK)


def test_the_command_writes_a_whole_folder(cli):
    tiny("LlamaForCausalLM", **SIZES)[0].to(torch.bfloat16).save_pretrained("model")
    TOK.save("model")
    Path("model/LICENSE").write_text("free")
    Path("a.txt").write_text(CORPUS[0])
    command = "adapt", "a.txt", "--model", "model", "--add", 10, "--remove", 200, "-o", "new-v1.5b"
    assert (done := cli(*command)).code == 0, done.err
    config = json.loads(Path("new-v1.5b/config.json").read_text())
    assert (config["vocab_size"], config["dtype"]) == (410, "bfloat16")
    assert (
        transformers.AutoTokenizer.from_pretrained("new-v1.5b").eos_token_id
        == config["eos_token_id"]
    )
    assert Path("new-v1.5b/LICENSE").read_text() == "free"
    assert "exists already" in cli(*command).err
    assert sorted(path.name for path in Path().iterdir()) == ["a.txt", "model", "new-v1.5b"]
