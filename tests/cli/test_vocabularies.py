"""The commands and flags that design, adapt and inspect a vocabulary."""

import json
from pathlib import Path

import pytest
from samples import BYTES, END, python_sources

import tokkit
from tokkit import Tokenizer, bpe

CODE, OTHER = "".join(python_sources(5)), "это текст на другом языке, текст 12 " * 20
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def run(cli):
    Path("code.txt").write_bytes(CODE.encode())
    Path("ru.txt").write_bytes(OTHER.encode())

    def checked(*args):
        result = cli(*args)
        assert result.code == 0, result.err
        return result.out.decode()

    return checked


def saved(path="tokenizer.json"):
    return Tokenizer.load(path)


def test_the_flags_for_designing(run):
    Path("words.json").write_text('[" tensor"]')
    flags = ["--required", "words.json", "--allow", " ?[a-z]+( [a-z]*)?", "--whole-characters"]
    flags += ["--superword-from", 300, "--superword-pattern", "none", "--vocab-size", 400]
    run("train", "code.txt", *flags)
    options = {"required": [" tensor"], "allow": " ?[a-z]+( [a-z]*)?", "superword_from": 300}
    expected = bpe.train("code.txt", 400, superword_pattern=None, **options)
    assert (saved().merges, saved().pattern) == (expected.merges, None)


def test_parity(run, cli):
    flags = ["--parity", "en=code.txt", "--parity", "ru=ru.txt", "--vocab-size", 300]
    run("train", "en:code.txt:1", "ru:ru.txt:1", *flags)
    both = {"en": "code.txt", "ru": "ru.txt"}
    assert saved().merges == bpe.train(both, 300, parity=both).merges
    assert "LANGUAGE:PATH:1" in cli("train", "code.txt", "ru.txt", *flags).err


@pytest.mark.parametrize(
    "command",
    [["train"], ["train", "--like", "wordpiece"], ["unigram", "train"], ["unigram", "shortest"]],
)
def test_reserve(run, command):
    run(*command, "code.txt", "--vocab-size", 400, "--reserve", 2, "--special", "<|reserved_0|>")
    reserved = [text for text in saved().special_tokens if "reserved" in text]
    assert (saved().vocab_size, reserved) == (400, [f"<|reserved_{n}|>" for n in range(3)])


def test_shortest(run):
    run(
        "unigram",
        "shortest",
        "code.txt",
        "--vocab-size",
        400,
        "--max-digits",
        1,
        "--eos-token",
        END,
    )
    assert (
        saved().vocab == tokkit.unigram.train_shortest("code.txt", 400, [END], max_digits=1).vocab
    )


def test_adapt(run, cli):
    (original := bpe.train("code.txt", 400)).save("tokenizer.json")
    run("adapt", "ru.txt", "--add", 20, "--remove", 20, "--old-ids", "ids.json")
    expected = tokkit.adapt(original, "ru.txt", 20, 20)
    assert saved("adapted.json").vocab == expected.vocab
    ids = json.loads(Path("ids.json").read_text())
    assert {int(id): row for id, row in ids.items()} == tokkit.map_ids(expected, original)
    assert "--add, --remove" in cli("adapt", "ru.txt").err


def test_inspect_describes_each_family(run):
    def facts(name):
        lines = run("inspect", STORED / name).splitlines()
        return {key: value.strip() for key, _, value in (line.partition("  ") for line in lines)}

    assert facts("bpe-v1.json").items() >= {
        ("family", "byte-level BPE"),
        ("vocabulary", "259 tokens"),
        ("normalizers", "crlf"),
        ("pattern", r"\w+|\W"),
        ("special tokens", f"{END}=256"),
    }
    assert facts("wordpiece-v1.json").items() >= {
        ("family", "WordPiece (prefix ##)"),
        ("template", "[CLS] TEXT [SEP]"),
        ("pad_token", "[PAD]"),
    }
    assert facts("pieces-unigram-v1.model")["family"].startswith("SentencePiece Unigram")


def test_inspect_lists_and_searches_tokens_as_plain_text(run, cli):
    Tokenizer(BYTES | {256: b" a"}, [(b" ", b"a")], ["\x1b[2J"]).save("tokenizer.json")
    lines = run("inspect", "--tokens").splitlines()
    assert len(lines) == 258 and all(map(str.isprintable, lines))
    assert lines[-2:] == ['256  Ġa  " a"', r'257  \x1b[2J  "\x1b[2J"  special']
    assert run("inspect", "--search", " a") == run("inspect", "--search", "Ġa") == lines[256] + "\n"
    assert len(run("inspect", "--search", r"\d").splitlines()) == 11
    assert "backslash" in cli("inspect", "--search", "(").err


def test_inspect_compares(run):
    def differences(other):
        other.save("other.json")
        return run("inspect", "--compare", "other.json").splitlines()

    vocab, merges = BYTES | {256: b"ab", 257: b"cd"}, [(b"a", b"b"), (b"c", b"d")]
    (tok := Tokenizer(vocab, merges)).save("tokenizer.json")
    assert differences(tok) == ["no difference"]
    assert differences(Tokenizer(vocab, merges[::-1]))[0] == "the merges or scores differ"
    other = Tokenizer(BYTES | {256: b"cd", 257: b"xy"}, [merges[1], (b"x", b"y")], pattern="o200k")
    assert differences(other) == [
        "pattern: gpt2 -> o200k",
        'only in the first: 1 token: "ab"',
        'only in the second: 1 token: "xy"',
        'in both, with another id: 1 token: "cd"',
        "in both, with the same id: 256 tokens",
    ]
