"""llama.cpp judges our GGUF files. `.ci/run llama_cpp` installs it and runs these tests."""

import json
import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from samples import END, corpus_sample, data_folder, hub_file, hub_folder

import tokkit
from tokkit import DataError, Tokenizer
from tokkit._cli import make_parser

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WITH_VECTORS = [
    "bert-bge",
    "command-r",
    "deepseek-coder",
    "deepseek-llm",
    "falcon",
    "gemma-4",
    "gpt-2",
    "llama-bpe",
    "llama-spm",
    "mpt",
    "phi-3",
    "qwen2",
    "qwen35",
    "refact",
    "starcoder",
]


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    folder = data_folder("TOKKIT_LLAMA_CPP")
    assert shutil.which("llama-tokenize"), "llama.cpp's programs must be on the PATH"
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.fixture(scope="module")
def texts():
    samples = (text for name in ("prose", "multi", "code") for text in corpus_sample(name, 100_000))
    return "".join(samples).replace("\0", "")


def llama_ids(path, text, *flags):
    Path("text.txt").write_bytes(text.encode())
    command = ["llama-tokenize", "-m", path, "-f", "text.txt", "--ids", "--no-escape", *flags]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("name", WITH_VECTORS)
def test_the_vocabularies_give_their_test_vectors(name, source, texts):
    path = source / "models" / f"ggml-vocab-{name}.gguf"
    tok = Tokenizer.load(path)
    separator = "\n__ggml_vocab_test__\n"
    inputs = Path(f"{path}.inp").read_bytes().decode().removesuffix(separator).split(separator)
    outputs = [
        list(map(int, line.split())) for line in Path(f"{path}.out").read_text().splitlines()
    ]
    assert len(inputs) > 40
    assert [tok.encode(text, special="text") for text in inputs] == outputs
    # llama.cpp takes `</s>` for a special token even in Qwen's vocabulary, where it is none.
    end = "</s>" * ("</s>" in tok.special_tokens)
    text = f" <s> a<|im_start|> b {end} [SEP] <|end|>\n c"
    text += texts[::20] * (name != "bert-bge")  # For BERT, llama.cpp differs beyond ASCII.
    assert tok.encode(text, add_special_tokens=True) == llama_ids(path, text)


@pytest.mark.parametrize("name", ["aquila", "gpt-neox"])
def test_a_file_without_the_name_of_its_pattern_needs_one(name, source):
    path = source / "models" / f"ggml-vocab-{name}.gguf"
    with pytest.raises(DataError, match=r"doesn't name its pattern.*pattern="):
        Tokenizer.load(path)
    tok = Tokenizer.load(path, pattern="gpt2")
    assert tok.encode("Hello, big   world") == llama_ids(path, "Hello, big   world")


def test_settings_and_chat_templates(source):
    command_r = Tokenizer.load(source / "models/ggml-vocab-command-r.gguf").settings
    assert sorted(command_r["chat_template"]) == ["default", "rag", "tool_use"]
    assert command_r["eos_token"] == "<|END_OF_TURN_TOKEN|>" and command_r["add_bos_token"]
    qwen = Tokenizer.load(source / "models/ggml-vocab-qwen2.gguf")
    assert qwen.render_chat([{"role": "user", "content": "Hi"}]).endswith("user\nHi<|im_end|>\n")
    xlm_r = Tokenizer.load(path := source / "models/ggml-vocab-nomic-bert-moe.gguf")
    text = " Größe ｏf  日本語, Привет"
    assert xlm_r.encode(text, add_special_tokens=True) == llama_ids(path, text)


def test_only_the_header_of_a_huge_file_is_read(source):
    """The file is sparse. Reading all of it would take minutes."""
    data = bytearray((source / "models/ggml-vocab-llama-bpe.gguf").read_bytes())
    struct.pack_into("<Q", data, 8, 291)  # the number of tensors
    with open("model.gguf", "wb") as file:
        file.write(data)
        file.truncate(1 << 40)
    assert Tokenizer.load("model.gguf").vocab_size == 128_256
    os.remove("model.gguf")


def models(name):
    return data_folder("TOKKIT_MODELS") / name


def smollm():
    hub_file(MODEL, "config.json")  # which skips the test if the Hub is out of reach
    return Tokenizer.load(MODEL)


SAVED = {
    **{
        f"trained-{name}": lambda text, name=name: tokkit.bpe.train(
            iter([text]), 3_000, pattern=name, special_tokens=[END]
        )
        for name in ("gpt2", "llama3", "qwen2", "qwen35")
    },
    "adapted": lambda text: tokkit.adapt(smollm(), iter([text]), 999, 999).with_tokens(["the the"]),
    "adapted-llama3": lambda text: tokkit.adapt(models("llama3.tiktoken"), iter([text]), 999, 999),
    "sentencepiece": lambda _: Tokenizer.load(models("mistral-v1.model")),
    "adapted-sentencepiece": lambda text: tokkit.adapt(
        models("mistral-v1.model"), iter([text]), 999, 999
    ).with_settings(add_bos_token=True),
}


@pytest.mark.parametrize("kind", SAVED)
def test_llama_cpp_gives_our_ids(kind, texts):
    tok = SAVED[kind](texts)
    tok.save("vocabulary.gguf")
    text = texts + " the the " + " x".join(list(tok.special_tokens)[:3])
    if kind == "adapted":  # It has no token for some control characters, which llama.cpp drops.
        text = "".join(c for c in text if c >= " " or c in "\t\r\n")
    expected = tok.encode(text, special="match", add_special_tokens=True)
    assert llama_ids("vocabulary.gguf", text) == expected
    assert Tokenizer.load("vocabulary.gguf").encode(text, add_special_tokens=True) == expected


@pytest.mark.parametrize("pattern", ["o200k", "tekken", "kimi", "deepseek3"])
def test_the_patterns_that_llama_cpp_approximates_agree_on_plain_words(pattern, texts):
    tok = tokkit.bpe.train(iter([texts]), 2_000, pattern=pattern)
    with pytest.raises(ValueError, match="only approximates this pattern"):
        tok.save("vocabulary.gguf")
    tok.save("vocabulary.gguf", allow_differences=True)
    text = "".join(c for c in texts[:20_000] if (c.isalnum() and c.isascii()) or c in " \n.,'")
    assert llama_ids("vocabulary.gguf", text) == tok.encode(text)


@pytest.mark.parametrize("name", ["google/flan-t5-small", "google-t5/t5-small"])
def test_unigram_agrees_on_plain_words(name, texts):
    tok = Tokenizer.load(hub_folder(name))
    tok.save("vocabulary.gguf", allow_differences=True)
    text = "  ".join(re.findall("[A-Za-z]+", texts[:20_000]))
    assert llama_ids("vocabulary.gguf", text, "--no-bos") == tok.encode(text)


def generated(path, prompt):
    command = ["llama-completion", "-m", path, "-p", prompt, "-n", "6", "--temp", "0", "-no-cnv"]
    done = subprocess.run(command, capture_output=True, check=True, stdin=subprocess.DEVNULL)
    return done.stdout.decode(errors="replace")


def example(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    return re.search(rf"^```{language}\n(.*?)^```", text, re.M | re.S)[1]


def shell(script):
    script = f'set -e; tokkit() {{ "$0" -m tokkit "$@"; }}\n{script}'
    command = ["bash", "-c", script, sys.executable]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, errors="replace")
    assert done.returncode == 0, done.stderr
    return done


def test_a_model_that_the_manual_adapts_to_russian_runs_in_both_libraries(source, capsys):
    pytest.importorskip("torch")
    original, lines = smollm(), "".join(corpus_sample("multi", 3_000_000)).splitlines()
    russian = "\n".join(s for s in lines if 2 * len(re.findall("[\u0430-\u044f]", s)) > len(s))
    Path("russian.txt").write_text(russian, "utf-8")
    Path("llama.cpp").symlink_to(source)

    shell(example("adapting.md", "bash"))
    adapted = Tokenizer.load("adapted-model")
    assert 2 * adapted.count(russian) < original.count(russian)
    exec(example("adapting.md", "py"), names := {})
    done = shell(example("models.md", "bash"))
    assert "llama-tokenize gives the tokenizer's ids" in done.stderr
    for text in capsys.readouterr().out, done.stdout:
        assert re.match(r"\s*Это система\s*\S", text)
    assert llama_ids("adapted-model.gguf", russian) == adapted.encode(russian)

    shell(make_parser()._subparsers._group_actions[0].choices["gguf"].epilog.split("\n\n")[-1])
    prompt = "The capital of France is"
    ours = names["generate"](prompt, max_new_tokens=6, do_sample=False)[0]["generated_text"]
    for text in ours, generated("adapted-model.gguf", prompt), generated("small.gguf", prompt):
        assert text.strip().startswith(f"{prompt} Paris")
    with pytest.raises(ValueError, match="holds a model's weights"):
        original.save("adapted-model.gguf")


def as_transformers_5_saves_it(_):
    """It has a Metaspace, and its model names no unknown token."""
    import transformers

    os.mkdir("source")
    shutil.copy(models("mistral-v1.model"), "source/tokenizer.model")
    return Tokenizer.load(transformers.LlamaTokenizer.from_pretrained("source"))


CONVERTED = [
    ("LlamaForCausalLM", SAVED["trained-llama3"], []),
    ("LlamaForCausalLM", SAVED["adapted-sentencepiece"], []),
    ("Phi3ForCausalLM", SAVED["adapted-sentencepiece"], []),  # The converter wants a .model file.
    ("MistralForCausalLM", as_transformers_5_saves_it, ["--allow-differences"]),
]


@pytest.mark.parametrize(("kind", "make", "flags"), CONVERTED, ids=range(len(CONVERTED)))
def test_the_converter_takes_a_model_with_spare_rows(kind, make, flags, cli, source, texts):
    pytest.importorskip("torch")
    architecture, tok = getattr(pytest.importorskip("transformers"), kind), make(texts)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 2, "vocab_size": tok.vocab_size + 9}
    ids = dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"])
    architecture(architecture.config_class(**sizes, **ids)).save_pretrained("model")
    tok.save("model")
    before = set(os.listdir())
    done = cli("gguf", "model", "--llama-cpp", source, "--outtype", "f32", *flags)
    assert done.code == 0, done.err
    assert set(os.listdir()) == {*before, "model.gguf"}
    text = texts.replace("<s>", "").replace("</s>", "") if flags else texts
    expected = tok.encode(text, special="match", add_special_tokens=True)
    assert llama_ids("model.gguf", text) == expected
    assert generated("model.gguf", "Hello").strip().startswith("Hello")
    weights = "model/model.safetensors"
    assert "exists already" in cli("gguf", "model", "--llama-cpp", source, "-o", weights).err
