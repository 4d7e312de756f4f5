"""GGUF files, judged by the gguf package. llama.cpp itself judges in `with_llama_cpp`."""

import struct
from pathlib import Path

import pytest
from samples import BYTES, END, python_sources

import tokkit
from tokkit import DataError, Tokenizer

gguf = pytest.importorskip("gguf")

TEXT = "".join(python_sources(3))
TOK = tokkit.bpe.train(iter([TEXT]), 400, special_tokens=[END])


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def keys_in(path):
    fields = gguf.GGUFReader(path).fields
    return {name.removeprefix("tokenizer."): field.contents() for name, field in fields.items()}


def written(**changes):
    """A file that the gguf package writes, with the keys of ours and these changes."""
    TOK.save("ours.gguf")
    writer = gguf.GGUFWriter("theirs.gguf", "llama")
    writer.add_array("general.tags", [1.5, 2.5])
    keys = {k.removeprefix("ggml."): v for k, v in keys_in("ours.gguf").items() if "ggml." in k}
    adders = {str: writer.add_string, list: writer.add_array, bool: writer.add_bool}
    for key, value in (keys | changes).items():
        if value is not None:
            adders.get(type(value), writer.add_uint32)(f"tokenizer.ggml.{key}", value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return "theirs.gguf"


def test_a_saved_file_has_the_settings_and_needs_no_other():
    templates = {"default": "{{ 1 }}", "tool_use": "{{ 2 }}"}
    tok = TOK.with_tokens(["a b"]).with_settings(bos_token="<s>", add_bos_token=True)
    (tok := tok.with_settings(chat_template=templates)).save("v.gguf")
    assert [path.name for path in Path().iterdir()] == ["v.gguf"]
    keys = keys_in("v.gguf")
    assert keys["ggml.tokens"][-2:] == ["a b", "<s>"] and keys["ggml.token_type"][-3:] == [1, 4, 3]
    assert (keys["ggml.bos_token_id"], keys["ggml.add_bos_token"]) == (401, True)
    assert (keys["chat_template"], keys["chat_templates"]) == ("{{ 1 }}", ["tool_use"])
    loaded = Tokenizer.load("v.gguf")
    assert loaded.settings == tok.settings and loaded.vocab == tok.vocab
    assert loaded(TEXT + "a b")["input_ids"] == tok(TEXT + "a b")["input_ids"]


def test_other_settings_go_into_a_side_file():
    TOK.with_settings(model_max_length=7).save("v.gguf")
    assert Tokenizer.load("v.gguf").settings["model_max_length"] == 7


@pytest.mark.parametrize(
    ("pattern", "name"),
    [("gpt2", "gpt-2"), ("llama3", "llama-bpe"), ("qwen2", "qwen2"), ("o200k", "gpt-4o")],
)
def test_the_name_of_the_pattern(pattern, name):
    tok = tokkit.bpe.train(iter([TEXT]), 400, pattern=pattern)
    tok.save("v.gguf", allow_differences=pattern == "o200k")
    assert keys_in("v.gguf")["ggml.pre"] == name
    assert Tokenizer.load("v.gguf")(TEXT)["input_ids"] == tok.encode(TEXT)


def test_the_name_keeps_the_meaning_of_ignore_merges():
    vocab = BYTES | {256: b"ab"}  # No merge makes this token.
    for ignores, name in (True, "llama-bpe"), (False, "dbrx"):
        tok = Tokenizer(
            vocab | {257: b"cd"}, [(b"c", b"d")], pattern="llama3", ignore_merges=ignores
        )
        tok.save("v.gguf")
        assert keys_in("v.gguf")["ggml.pre"] == name
        assert Tokenizer.load("v.gguf").encode("ab") == tok.encode("ab")
    with pytest.raises(ValueError, match="gpt-2 turns ignore_merges off"):
        Tokenizer(vocab, [], ignore_merges=True).save("v.gguf")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"pattern": r"\w+|\W"}, "patterns gpt2, llama3, qwen2"),
        ({"pattern": "cl100k"}, "has none for this one"),
        ({"normalize": ["nfkc"]}, "no normalizer"),
        ({"normalize": ["nfc"]}, "not in Unicode's form NFC.*allow_differences"),
    ],
)
def test_what_llama_cpp_cannot_run_is_refused(options, error):
    with pytest.raises(ValueError, match=error):
        tokkit.bpe.train(iter([TEXT]), 300, **options).save("v.gguf")
    with pytest.raises(ValueError, match="byte-level Unigram"):
        tokkit.unigram.train(iter([TEXT[:999]]), 260).save("v.gguf")
    assert not list(Path().iterdir())


def test_added_tokens_that_can_overlap_are_a_difference():
    with pytest.raises(ValueError, match="other ids for 'New York City'"):
        TOK.with_tokens(["New York", "York City"]).save("v.gguf")
    TOK.with_tokens(["New York", "York.", "   ", "    "]).save("v.gguf")


def test_a_file_from_the_gguf_package():
    assert Tokenizer.load(written()).encode(TEXT) == TOK.encode(TEXT)
    assert Tokenizer.load(written(pre="new-9"), pattern="gpt2").encode(TEXT) == TOK.encode(TEXT)
    comma = Tokenizer.load(written(bos_token_id=ord(",")))  # It must stay an ordinary token.
    assert comma.special_tokens == TOK.special_tokens


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"pre": "new-9"}, "doesn't know its pattern 'new-9'"),
        ({"model": "rwkv"}, "'rwkv' is not supported"),
        ({"model": None}, "has no tokenizer"),
        ({"merges": None}, "lacks the key 'tokenizer.ggml.merges'"),
        ({"tokens": ["a", "a"], "token_type": [1, 1]}, "'a' twice"),
        ({"token_type": [1]}, "a number for each token"),
        ({"add_bos_token": "yes"}, "add_bos_token must be of type bool"),
    ],
)
def test_a_file_that_cannot_give_the_right_ids_is_refused(changes, error):
    with pytest.raises(DataError, match=rf"theirs\.gguf: .*{error}"):
        Tokenizer.load(written(**changes))


def header(count, *parts):
    return b"GGUF" + struct.pack("<IQQ", 3, 0, count) + b"".join(parts)


KEY = struct.pack("<Q", 1) + b"k"


@pytest.mark.parametrize(
    ("data", "error"),
    [
        (b"GGUF", "cut off"),
        (b"GGUF" + struct.pack(">IQQ", 3, 0, 1), "big-endian"),
        (b"GGUF" + struct.pack("<IQQ", 4, 0, 1), "version 4"),
        (header(1 << 60), "keys"),
        (header(1, struct.pack("<Q", 1 << 60)), "over 268,435,456 bytes"),
        (header(1, KEY, struct.pack("<IIQ", 9, 8, 1 << 60)), "strings"),
        (header(1, KEY, struct.pack("<IIQ", 9, 6, 1 << 60)), "over 268,435,456 bytes"),
        (header(1, KEY, struct.pack("<IIQ", 9, 9, 1)), "unknown type 9"),
        (header(2, *[KEY, struct.pack("<IB", 0, 0)] * 2), "'k' twice"),
    ],
    ids=range(9),
)
def test_a_damaged_header(data, error):
    Path("bad.gguf").write_bytes(data)
    with pytest.raises(DataError, match=rf"bad\.gguf: .*{error}"):
        Tokenizer.load("bad.gguf")


def test_a_file_that_is_cut_anywhere_is_refused():
    TOK.save("v.gguf")
    data = Path("v.gguf").read_bytes()
    for size in range(4, len(data) - 32, 97):
        Path("cut.gguf").write_bytes(data[:size])
        with pytest.raises(DataError, match="cut off"):
            Tokenizer.load("cut.gguf")


def test_the_commands(cli):
    TOK.save("tokenizer.json")
    assert cli("convert", "tokenizer.json", "-o", "v.gguf").code == 0
    assert cli("convert", "-", "-o", "back.json", stdin=Path("v.gguf").read_bytes()).code == 0
    assert Tokenizer.load("back.json").encode(TEXT) == TOK.encode(TEXT)
    assert "give the folder of llama.cpp's source" in cli("gguf", "model").err
