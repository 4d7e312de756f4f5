"""The commands that train, encode, decode and convert."""

import json
import os
from pathlib import Path

import pytest
import tokenizers
from corpus_files import put
from samples import END, python_sources

from tokkit import Corpus, Tokenizer, WordCounts, bpe


@pytest.fixture
def text(cli):
    text = END.join(python_sources(12))
    Path("in.txt").write_bytes(text.encode())
    return text


@pytest.fixture
def tok(text):
    tok = bpe.train("in.txt", 400, special_tokens=[END])
    tok.save("tokenizer.json")
    return tok


def test_train_with_its_defaults(cli, text):
    done = cli("train", "--input", "in.txt", "--special", END)
    assert (done.code, done.out) == (0, b"")
    assert done.err.splitlines()[-1].startswith("2,048 tokens (1,791 merges, 1 special)")
    expected = bpe.train("in.txt", 2048, special_tokens=[END]).encode(text)
    assert tokenizers.Tokenizer.from_file("tokenizer.json").encode(text).ids == expected


def test_train_on_raw_bytes_to_pairs_verbosely(cli):
    flags = "--pattern", "none", "--format", "pairs", "-o", "p.json", "--vocab-size", 258
    done = cli("train", "-", *flags, "--verbose", "--quiet", stdin=b"a\x1ba\x1ba\x1b")
    assert done.err.splitlines() == [
        r"merge 1: 'a' + '\x1b' (3 times)",
        r"merge 2: 'a\x1b' + 'a\x1b' (2 times)",
    ]
    assert json.loads(Path("p.json").read_bytes())["merges"] == {"97,27": 256, "256,256": 257}


def test_a_sample_is_the_same_for_any_worker_count(cli, block_size):
    Path("in.txt").write_bytes(END.join(python_sources()).encode())  # many stretches of 64 KB
    block_size(10_000)
    cli("train", "in.txt", "--fraction", 0.5, "--workers", 1, "-o", "1.json")
    cli("train", "in.txt", "--pct-bpe", 0.5, "--workers", 3, "-o", "3.json")
    assert Path("1.json").read_bytes() == Path("3.json").read_bytes()
    merges = Tokenizer.load("1.json").merges
    assert merges == bpe.train(Corpus("in.txt", fraction=0.5), 2048).merges
    assert merges != bpe.train("in.txt", 2048).merges


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("train", "no input"),
        ("train missing.txt", "missing.txt: No such file"),
        ("train in.txt --vocab-size 10", "at least 256"),
        ("train in.txt --vocab-size ten", "'ten' is not a whole number"),
        ("train in.txt --vocab-size 32k", "write 32k in full, as 32000 or 32768"),
        ("unigram train in.txt --vocab-size 1M", "as 1000000 or 1048576"),
        ("trian in.txt", "did you mean train?"),
        ("unigram prnue", "did you mean prune?"),
        (
            "train in.txt --vocab_size 300",
            "tokkit train: error: there is no flag --vocab_size: did",
        ),
        ("train in.txt --vocab=300", "did you mean --vocab-size?"),
        ("train in.txt --special X=256", "gives an id"),
        ("train in.txt --pattern gtp2", "no pattern is named"),
        ("train in.txt --fraction 50", "at most 1"),
        ("train in.txt --special §", "can't be told"),
        ("train --special <s> in.txt", "no input"),
        ("train in.txt -o in.txt/a.json", "Not a directory"),
        ("train in.txt --encoding klingon", "not a text encoding"),
        ("train latin1.txt -q", "byte offset 3 (0xe9)"),
        ("train in.txt -o in.txt", "would replace an input"),
        ("train in.txt -o a.json.gz", "would not be compressed"),
        ("train in.txt -o a.pkl", "doesn't write"),
        ("train in.txt --vocab-size 32,000", "a comma separates"),
        ("train in.txt --vocab-size 200000 --max-memory 500MB -q", "lower vocab_size"),
        ("train in.txt --skip-first 1 -q", "would skip all of it"),
        ("unigram train in.txt --allow word,space-word", "one by one"),
        ("encode --text a", "tokenizer.json: No such file"),
        ("convert in.txt -o a.json", "not a tokenizer"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_file(cli, text, args, message):
    Path("latin1.txt").write_bytes("café".encode("latin-1"))
    done = cli(*args.split())
    assert done.code in (1, 2)
    assert done.err.count("\n") == 1
    assert message in done.err
    assert sorted(os.listdir()) == ["in.txt", "latin1.txt"]


def test_encode_and_decode_through_pipes_and_files(cli, text, tok, block_size):
    block_size(5000)
    ids = cli("encode", "--on-special", "match", stdin=text.encode()).out
    assert ids.decode() == " ".join(map(str, tok.encode(text))) + "\n"
    assert cli("decode", stdin=ids * 5).out == text.encode() * 5
    cli("encode", "in.txt", "-o", "ids.txt")
    cli("decode", "ids.txt", "-o", "out.txt")
    assert Path("out.txt").read_bytes() == text.encode()
    assert b" 256 " in ids
    assert b" 256 " not in Path("ids.txt").read_bytes()


def test_encode_prints_a_line_for_each_document(cli, tok):
    assert cli("encode", "--separator", r"\n", stdin=b"{\n\n}{\n").out == b"123\n\n125 123\n"


def test_encode_counts_each_documents_tokens(cli, text, tok, block_size):
    block_size(5000)
    assert cli("encode", "--count", "--separator", r"\n", stdin=b"{\n\n}{\n").out == b"1\n0\n2\n"
    for special in "match", "text":
        counts = cli("encode", "in.txt", "in.txt", "--count", "--on-special", special).out
        assert counts.decode() == f"{len(tok.encode(text, special=special))}\n" * 2
    assert cli("encode", "--count", "--text", "").out == b"0\n"
    assert "not allowed with" in cli("encode", "--count", "--show", "--text", "a").err


def test_decode_can_skip_special_tokens(cli, tok):
    assert cli("decode", stdin=b"104 256 105").out == f"h{END}i".encode()
    assert cli("decode", "--skip-special-tokens", stdin=b"104 256 105").out == b"hi"


def test_tokens_are_shown_as_text(cli, tok):
    assert cli("encode", "--show", "--text", "\x1b[\n").out.decode() == "\\x1b│[│\\n│\n"
    coloured = cli("encode", "--show", "--color", "always", "--text", "\x1b[").out
    assert coloured == b"\x1b[30;48;5;153m\\x1b\x1b[0m\x1b[30;48;5;223m[\x1b[0m\n"


def test_decode_takes_a_json_list_and_names_what_is_no_id(cli, tok):
    assert cli("decode", stdin=b"[104, 105]\r\n").out == b"hi"
    assert "standard input: '1.5' is not an id" in cli("decode", stdin=b"104 1.5").err
    assert "the id 400 is not in" in cli("decode", stdin=b"400").err


def test_convert(cli, tok):
    done = cli("convert", "tokenizer.json", "-o", "-", "--format", "tiktoken")
    assert "special_tokens={'<|endoftext|>': 256}" in done.err
    told = "--pattern", "gpt2", "--special", f"{END}=256"
    assert cli("convert", "-", "-o", "back.json", *told, stdin=done.out).code == 0
    assert Path("back.json").read_bytes() == Path("tokenizer.json").read_bytes()


def test_what_was_meant_by_the_arguments_of_encode_and_decode(cli, tok):
    for text in "Hello world", "Hello", "It ends.":
        assert "to encode that text itself, put --text before it" in cli("encode", text).err
    assert "gone.txt: No such file" in cli("encode", "gone.txt").err
    assert cli("decode", 104, 105, 33).out == cli("decode", "[104, 105, 33]").out == b"hi!"


def test_encode_counts_a_total(cli, tok):
    put("d/a.txt", "{{"), put("d/b.txt", "}")
    done = cli("encode", "--count", "d")
    assert (done.out, done.err) == (b"2\n1\n", "total: 3 tokens in 2 documents\n")


def test_the_reading_flags_with_text(cli, tok):
    assert cli("encode", "--text", r"{\cite{a}", "--clean", "tex").out == b"123\n"
    assert "--separator is for files" in cli("encode", "--text", "a", "--separator", "b").err


@pytest.mark.parametrize(
    "args",
    [
        "train in.txt --like tokenizer.json --vocab-size 300",
        "train in.txt --like . --vocab-size 300",
        "adapt in.txt -t adapted.json --add 1",
        "extend in.txt -t extended.json",
        "extend in.txt --old-ids tokenizer.json",
        "encode in.txt -o tokenizer.json",
        "encode in.txt -o link.json",
        "encode in.txt -t folder -o folder/tokenizer.json",
        "decode 1 -o tokenizer.json",
        "report in.txt -o tokenizer.json",
        "count words.counts words.counts",
        "train words.counts -o words.counts",
        "train in.txt --required list.json -o list.json",
        "train folder/vocab.txt --like wordpiece --format wordpiece -o folder",
        "convert tokenizer.json --chat-template list.json -o list.json",
    ],
)
def test_no_command_replaces_its_input(cli, tok, args):
    for name in "adapted.json", "extended.json", "folder":
        tok.save(name)
    os.symlink("tokenizer.json", "link.json")
    put("list.json", '["abc"]'), put("folder/vocab.txt", "some text")
    cli("count", "in.txt")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    done = cli(*args.split())
    assert done.code == 1 and "would replace an input" in done.err
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_a_tokenizer_that_is_replaced_is_kept(cli, tok):
    first = Path("tokenizer.json").read_bytes()
    assert "kept the earlier tokenizer.json as tokenizer.json.old" in cli("train", "in.txt").err
    second = Path("tokenizer.json").read_bytes()
    assert "kept" not in cli("train", "in.txt").err
    assert cli("extend", "in.txt", "--new-tokens", 1, "-o", "tokenizer.json").code == 0
    assert Tokenizer.load("tokenizer.json").vocab_size == 2049
    assert [path.read_bytes() for path in sorted(Path().glob("*.old*"))] == [first, second]


@pytest.mark.parametrize(
    "content", ["Zebra\n Quagga\n", "\ufeffZebra\r\n\r\n Quagga", '["Zebra", " Quagga"]']
)
@pytest.mark.parametrize("command", ["train", "unigram train"])
def test_required_tokens_in_a_file(cli, text, command, content):
    put("words.txt", content)
    assert cli(*command.split(), "in.txt", "--vocab-size", 300, "--required", "words.txt").code == 0
    assert Tokenizer.load("tokenizer.json").count("Zebra Quagga") == 2


def test_weights_that_are_not_whole_are_scaled(cli, text):
    put("other.txt", python_sources(20)[-1])
    cli("count", "in.txt", "-o", "a.counts"), cli("count", "other.txt", "-o", "b.counts")
    assert cli("train", "a:a.counts:0.3", "b:b.counts:0.7").code == 0
    a, b = map(WordCounts.load, ["a.counts", "b.counts"])
    assert Tokenizer.load("tokenizer.json").merges == bpe.train(a * 3 + b * 7, 2048).merges
    assert "a whole number" in cli("count", "a:a.counts:0.3", "b:b.counts:0.7").err
