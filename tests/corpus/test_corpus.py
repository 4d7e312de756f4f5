"""Reading files as people save them."""

import glob
import gzip
import io
import json
import os
import random
import sys
import threading
import warnings
from pathlib import Path

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import reference
from corpus_files import COMPRESSORS, DOCUMENTS, corpus_of, put, write
from samples import BYTES, END, python_sources, random_text

import tokkit
from tokkit import Corpus, DataError
from tokkit._corpus.files import ForwardReader
from tokkit._corpus.formats import ARCHIVES, FORMATS
from tokkit._corpus.options import FORMAT_NAMES

BOM = b"\xef\xbb\xbf"

RECORDS = ["a.csv", "a.arrow", "a.warc.wet"]
NAMES = [
    *["a.txt", "a.txt.gz", "a.txt.xz", "a.jsonl", "a.JSONL", "a.ndjson", "a.json", "a.json.gz"],
    *["a.jsonl.GZ", "a.jsonl.bz2", "a.jsonl.zst", "array.json", "array.json.gz", "a.parquet"],
    *["a.csv", "a.CSV.gz", "a.tsv", "a.arrow", "a.arrow.zst", "a.feather", "a.warc.wet"],
    *["a.warc.wet.gz", "a.tar", "a.tar.gz", "a.tgz", "a.tar.zst", "a.zip"],
    "a b/[é] (1).jsonl",
]


@pytest.mark.parametrize("size", [50, 1 << 20])
@pytest.mark.parametrize("name", NAMES)
def test_every_format_gives_the_same_documents_and_counts(name, size, block_size):
    block_size(size)
    corpus, seen = corpus_of(write(name)), []
    assert list(corpus) == DOCUMENTS
    counts = tokkit.count_words(corpus, max_workers=3, progress=seen.append)
    assert dict(counts) == reference.count_words(DOCUMENTS)
    assert (seen[-1].documents, seen[-1].done) == (len(DOCUMENTS), os.path.getsize(name))


@pytest.mark.parametrize("name", NAMES)
def test_every_format_gives_the_same_merges_and_shards(name):
    documents = python_sources(6)
    corpus = corpus_of(write(name, documents))
    tok = tokkit.bpe.train(corpus, 1000, special_tokens=[END])
    assert tok.merges == tokkit.bpe.train(iter(documents), 1000, special_tokens=[END]).merges
    shards = [
        tokkit.data.write_shards(source, tok, folder, format="megatron", validation=0.4)["shards"]
        for source, folder in [(corpus, "read"), (iter(documents), "given")]
    ]
    assert shards[0] == shards[1]


@pytest.mark.parametrize("skip", [1, 40, 199, 500])
@pytest.mark.parametrize(
    "name", ["a.txt", "a.jsonl", "a.jsonl.gz", "array.json", "a.parquet", *RECORDS]
)
def test_skip_first_and_clean_apply_to_each_file(name, skip, block_size):
    block_size(100)
    corpus = corpus_of(write(name), name, skip_first=skip, clean=str.upper)
    expected = [text.upper() for text in DOCUMENTS[skip:]] * 2
    assert list(corpus) == expected
    if expected:
        assert dict(tokkit.count_words(corpus, max_workers=2)) == reference.count_words(expected)
    else:
        with pytest.raises(DataError, match=r"no documents.*skip_first"):
            tokkit.count_words(corpus, max_workers=2)


@pytest.mark.parametrize(
    "name", ["a.txt", "a.jsonl", "array.json", "a.parquet", *RECORDS, "a.zip", None]
)
def test_fraction_samples_records_by_seed(name, block_size):
    documents = [f"w{index}" for index in range(3000)]
    path = name and write(name, documents)

    def sample(fraction, seed=0):
        options = {"fraction": fraction, "seed": seed}
        if path:
            return corpus_of(path, **options)
        return Corpus.from_texts(documents, **options)

    kept = list(sample(0.2))
    assert 500 < len(kept) < 700
    assert 200 < len(set(kept) & set(documents[1500:])) < 400
    assert set(kept) < set(sample(0.5))
    assert len(set(kept) & set(sample(0.2, seed=1))) < 200
    block_size(300)
    assert list(sample(0.2)) == kept
    assert dict(tokkit.count_words(sample(0.2), max_workers=3)) == reference.count_words(kept)


def test_fraction_samples_plain_text_in_sections_of_whole_lines(block_size):
    rng = random.Random(0)
    lines = [f"{n} {'x' * rng.choice([0, 5, 900])}\n" for n in range(9000)]
    lines[5000] = "y " * 100_000 + "\n"
    text = "".join(lines)
    Path("a.txt").write_bytes(text.encode())
    cuts = sorted({text.find("\n", at) + 1 for at in range(65536, len(text), 65536)})
    sections = [text[a:b] for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    assert list(Corpus("a.txt", fraction=0.999999)) == sections

    kept = list(Corpus("a.txt", fraction=0.5))
    assert set(kept) < set(sections)
    assert 0.3 < len(kept) / len(sections) < 0.7
    expected = reference.count_words(kept)
    for size in 10_000, 65_536, 300_000:
        block_size(size)
        counts = tokkit.count_words(Corpus("a.txt", fraction=0.5), max_workers=3)
        assert dict(counts) == expected


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "array.json"])
@pytest.mark.parametrize("fraction", [1, 0.5])
def test_boms_and_encodings(name, fraction, block_size):
    block_size(64)
    options = {"fraction": fraction} | ({"separator": END} if name == "a.txt" else {})
    path = write(name, [f"café {n}\r\n" for n in range(50)])
    text, expected = path.read_bytes().decode().replace("\\u00e9", "é"), None
    for encoding, bom in [("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff")]:
        path.write_bytes((bom + text).encode(encoding))
        corpus = Corpus(path, encoding=encoding, **options)
        expected = expected or list(corpus)
        assert list(corpus) == expected
        assert dict(tokkit.count_words(corpus, max_workers=2)) == reference.count_words(expected)
    assert expected[0].endswith("\r\n")
    for encoding in "utf-16", "latin-1":
        path.write_bytes(text.encode(encoding))
        assert list(Corpus(path, encoding=encoding, **options)) == expected
        with pytest.raises(DataError, match=rf"{name} is not (valid utf-8|text).*encoding="):
            list(Corpus(path, **options))


def test_untidy_json_lines():
    lines = [
        BOM + b'{"text": "one"}\r',
        b"",
        b"  \r",
        b'{"score": NaN, "text": "\\u00e9\\ud83d\\ude00", "n": ' + b"9" * 5000 + b"}",
        '{"text": "a\u2028b\x85"}'.encode(),
        BOM + b' {"text": "\\ud800!"}',
        b'"bare"',
    ]
    Path("a.jsonl").write_bytes(b"\n".join(lines))
    assert list(Corpus("a.jsonl")) == ["one", "é😀", "a\u2028b\x85", "\ufffd!", "bare"]
    assert list(Corpus("a.jsonl", skip_first=2)) == ["a\u2028b\x85", "\ufffd!", "bare"]


@pytest.mark.parametrize("key", ["content", "é x", 'a"b'])
def test_text_key(key):
    Path("a.jsonl").write_text(json.dumps({"text": "no", key: "yes"}))
    assert list(Corpus("a.jsonl", text_key=key)) == ["yes"]


@pytest.mark.parametrize("source", ["a.jsonl", "a.jsonl.gz", "-"])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "cut', "is not a whole JSON value"),
        ('{"text": "a"} {"text": "b"}', "is not a whole JSON value"),
        ('{"body": "a", "id": 1}', r"has no key 'text' \(its keys: 'body', 'id'\)"),
        ('{"text": null}', r"has null under 'text', not a string \(its keys: 'text'\)"),
        ('{"text": ["a"]}', "has a list under"),
        ("12", "is a number, not an object"),
        pytest.param('{"a":' * 100_000, "is nested too deeply", id="deep"),
    ],
)
def test_a_bad_line(source, line, message, block_size, monkeypatch):
    block_size(200)
    data = ('{"text": "good"}\n\n' * 300 + line + '\n{"text": "last"}\n').encode()

    def corpus(**options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        Path(source).write_bytes(gzip.compress(data) if source.endswith("gz") else data)
        return Corpus(source, format="jsonl", **options)

    with pytest.raises(DataError, match=rf"(a\.jsonl.*|input), line 601, {message}.*on_bad"):
        tokkit.count_words(corpus(), max_workers=2)
    with pytest.warns(UserWarning, match="skipped 1 bad record$"):
        assert dict(tokkit.count_words(corpus(on_bad="skip"))) == {b"good": 300, b"last": 1}


@pytest.mark.parametrize("size", [3, 1000])
def test_json_arrays(size, block_size):
    block_size(size)
    path = Path("a.json")
    for text, expected in [(" [ ] \n", []), ('["a" ,{"n": 1.5e10, "text": "é"}]', ["a", "é"])]:
        path.write_bytes(text.encode())
        assert list(Corpus(path)) == expected
    path.write_text('[12345.5e10, "a", {"text": null}]')
    with pytest.raises(DataError, match="record 1, is a number"):
        list(Corpus(path))
    with pytest.warns(UserWarning, match="skipped 2 bad records"):
        assert list(Corpus(path, on_bad="skip")) == ["a"]
    for text in '[\n"a",\n"b', '[\n"a",\n', '[\n"a"\n"b"]', '[\n"a"]\n["b"]', "\n\n" + "[" * 10**5:
        path.write_text(text)
        with pytest.raises(DataError, match=r"a\.json, line 3, is cut off or is not JSON with one"):
            list(Corpus(path, on_bad="skip"))


@pytest.mark.parametrize("suffix", [*COMPRESSORS, ".parquet"])
@pytest.mark.parametrize("keep", [0, 2, 20, 1000, -1])
def test_a_cut_off_compressed_file_is_never_a_shorter_corpus(suffix, keep):
    path = write("a.jsonl" + suffix)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(DataError, match="fetch it again"):
        tokkit.count_words(Corpus(path, on_bad="skip"))


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files_that_were_joined_are_read_whole(suffix):
    path = write("a.jsonl" + suffix)
    path.write_bytes(path.read_bytes() * 2)
    assert list(Corpus(path)) == DOCUMENTS * 2


def test_parquet_columns():
    columns = {"n": [1, 2], "text": ["a", None], "raw": [b"x", b"\xff"]}
    columns["coded"] = pa.array(["c", "c"]).dictionary_encode()
    pq.write_table(pa.table(columns), "a.parquet")
    assert list(Corpus("a.parquet", text_key="coded")) == ["c", "c"]
    assert list(Corpus("a.parquet", text_key="raw", errors="replace")) == ["x", "\ufffd"]
    with pytest.warns(UserWarning, match="skipped 1 bad"):
        assert list(Corpus("a.parquet", on_bad="skip")) == ["a"]
    for key, message in [
        ("body", r"no column 'body' \(its columns: 'n', 'text', 'raw', 'coded'\)"),
        ("n", "has int64 in the column"),
        ("text", "row 2, has null"),
        ("raw", "not utf-8"),
    ]:
        with pytest.raises(DataError, match=message):
            list(Corpus("a.parquet", text_key=key))


def test_folders_globs_and_nested_corpora():
    for name in "d/b.txt", "d/a.jsonl.gz", "d/sub/c.parquet", "d/.git/x.txt", "d/.hidden.txt":
        write(name, [name])
    Path("d/empty.txt").touch()
    Path("d/empty.jsonl").touch()
    everything = ["d/a.jsonl.gz", "d/b.txt", "d/sub/c.parquet"]
    assert list(Corpus("d", separator=END)) == list(Corpus("d/**", separator=END)) == everything
    assert list(Corpus("d/*/*.parquet")) == everything[2:]
    mixed = Corpus([Corpus("d/b.txt", separator="/"), Corpus.from_texts(["x"]), "d/a.jsonl.gz"])
    assert list(mixed) == ["d", "b.txt" + END, "x", "d/a.jsonl.gz"]
    assert dict(tokkit.count_words(Path("d").glob("*.gz"))) == reference.count_words(everything[:1])


def test_what_is_not_there_is_an_error():
    os.mkdir("empty")
    for source, message in [
        ("*.jsonl", "No file matches"),
        ("empty", "holds no files"),
        ("a.txt", "No such file"),
        (["a document, and not a path"], "from_texts"),
        ("memory://nothing/*.txt", "No file matches"),
    ]:
        with pytest.raises(FileNotFoundError, match=message):
            Corpus(source)


def test_urls(block_size):
    block_size(500)
    memory = fsspec.filesystem("memory")
    for name in "a.jsonl", "b.jsonl.zst", "c.parquet":
        memory.pipe(f"/corpus/{name}", write(name).read_bytes())
    try:
        assert list(Corpus("memory://corpus")) == DOCUMENTS * 3
        assert list(Corpus("memory://corpus/*.zst")) == DOCUMENTS
        remote, local = (Corpus(at + "a.jsonl", fraction=0.5) for at in ("memory://corpus/", ""))
        assert tokkit.count_words(remote, max_workers=2) == tokkit.count_words(local)
    finally:
        memory.rm("/corpus", recursive=True)


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl"])
def test_two_readers_of_a_file_in_memory_keep_their_own_places(name, block_size):
    block_size(500)
    memory, documents = fsspec.filesystem("memory"), [f"text {n**9}" for n in range(3000)]
    memory.pipe(f"/{name}", write(name, documents).read_bytes())
    try:
        corpus = corpus_of(f"memory://{name}")
        first, second = zip(*zip(corpus, corpus, strict=True), strict=True)
        assert list(first) == list(second) == documents
    finally:
        memory.rm(f"/{name}")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("name", ["a.txt", "a.jsonl.gz", "array.json", "a.json", *RECORDS, "a.tgz"])
def test_a_pipe(name, block_size):
    block_size(300)
    data = write(name).read_bytes()
    os.remove(name)
    os.mkfifo(name)
    threading.Thread(target=Path(name).write_bytes, args=[data], daemon=True).start()
    assert dict(tokkit.count_words(corpus_of(name))) == reference.count_words(DOCUMENTS)


def test_json_lines_on_stdin_are_not_taken_for_plain_text(cli):
    data = b'{"text": "aaaa"}\n'
    assert "its keys: 'body'" in cli("train", "-", stdin=data.replace(b"text", b"body")).err
    assert cli("train", "-", stdin=data).code == 0
    assert tokkit.Tokenizer.load("tokenizer.json").merges == [(b"a", b"a"), (b"aa", b"aa")]


def test_an_iterator_is_not_silently_empty_the_second_time():
    corpus = Corpus.from_texts(iter(["a"]))
    assert list(corpus) == ["a"]
    with pytest.raises(ValueError, match="read already"):
        list(corpus)


def test_named_and_sampled_sources_on_the_command_line(cli):
    write("a.jsonl")
    write("b.jsonl", python_sources(10))
    cli("train", "odd:a.jsonl:0.25", "code:b.jsonl:1", "--seed", 3, "--vocab-size", 1000)
    corpus = Corpus([Corpus("a.jsonl", fraction=0.25, seed=3), "b.jsonl"])
    with warnings.catch_warnings(action="error"):
        assert tokkit.Tokenizer.load("tokenizer.json").merges == tokkit.train_bpe(corpus, 1000)[1]


def test_files_of_one_name_are_sampled_independently():
    paths = [write(f"d/{number}/text.jsonl", [str(number)]) for number in range(100)]
    kept = sorted(Corpus(paths, fraction=0.5))
    assert 30 < len(kept) < 70
    assert kept == sorted(Corpus("d/*/text.jsonl", fraction=0.5))
    assert kept == sorted(Corpus([Corpus(path, fraction=0.5) for path in paths[::-1]]))


def test_a_separator_matches_with_windows_line_ends_too():
    Path("a.txt").write_bytes(b"a\r\nb\r\n\r\nc\n\nd")
    assert list(Corpus("a.txt", separator="\n\n")) == ["a\r\nb", "c", "d"]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_damaged_later_stream_is_an_error(suffix):
    data = write("a.jsonl" + suffix).read_bytes()
    Path("a.jsonl" + suffix).write_bytes(data + b"X" + data[1:])
    with pytest.raises(DataError, match="fetch it again"):
        list(Corpus("a.jsonl" + suffix))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.7z", b"", "unpack it"),
        ("a.json", b'{\n "tags": [\n"x"\n]\n}', "all its 1 records were skipped"),
        ("a.txt", gzip.compress(b"text", mtime=0), "give it its suffix"),
    ],
)
def test_what_is_no_corpus_is_not_read_as_one(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(DataError, match=message):
        tokkit.count_words(Corpus(name, on_bad="skip"))


def test_paths_in_other_containers():
    path = str(write("a.jsonl"))
    assert tokkit.count_words({path}) == tokkit.count_words(path)
    write("d/e/b.jsonl")
    for paths in iter([path]), glob.iglob("*.jsonl"), glob.iglob("d/**", recursive=True):
        with pytest.raises(DataError, match=r"is also a path.*put the paths in a list"):
            tokkit.count_words(paths)
    assert list(Corpus.from_texts(iter([path]))) == [path]
    with pytest.raises(DataError, match="put the list in a Corpus"):
        tokkit.bpe.train({"en": path}, 257, parity={"en": [path]})


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "array.json", "a.parquet", *RECORDS, "a.zip"])
def test_a_blank_text_is_no_document(name):
    path = write(name, ["", "one", "  ", "\r\n", "\u3000\xa0", " two ", "\n"])
    assert list(corpus_of(path)) == ["one", " two "]
    assert list(corpus_of(path, clean=lambda text: None if text == "one" else text)) == [" two "]
    assert list(corpus_of(path, clean=lambda text: text.replace("one", ""))) == [" two "]


def test_the_users_own_strings_may_be_whitespace():
    assert list(Corpus.from_texts(["", " ", "a"])) == [" ", "a"]
    assert list(Corpus(pa.table({"text": ["", " ", "a"]}))) == ["a"]


@pytest.mark.parametrize("separator", [END, "\n", "\n\n", None])
@pytest.mark.parametrize("pattern", ["gpt2", r"\s|\S+", "cl100k"])
def test_blank_documents_in_plain_text_against_a_naive_split(separator, pattern, block_size):
    atoms = ["a", "b c", " ", " ", "\n", "\n", "\t", "\u3000", "1", END]
    for seed in range(40):
        rng = random.Random(seed)
        text = "x" * (seed % 2) + random_text(rng, rng.choice([3, 30, 200]), atoms)
        expected = [
            each for each in (text.split(separator) if separator else [text]) if each.strip()
        ]
        block_size(rng.choice([8, 11, 20, 50, 1 << 20]))
        corpus, seen = Corpus(put("a.txt", text), separator=separator), []
        assert list(corpus) == expected
        if expected:
            counts = tokkit.count_words(
                corpus, pattern=pattern, max_workers=2, progress=seen.append
            )
            assert dict(counts) == reference.count_words(expected, pattern)
            assert seen[-1].documents == len(expected)


@pytest.mark.parametrize("seed", range(6))
def test_small_files_are_read_together_as_they_are_alone(seed):
    rng = random.Random(seed)
    odd = ["\ufeffmarked", f"a{END}b", " \n", "x" * 9000 + "\0"][seed : seed + 1]
    texts = [random_text(rng, 9).replace("\0", "") for _ in range(50)] + odd
    for number, text in enumerate(rng.sample(texts, len(texts))):
        put(f"d/{number}.txt", text)
    corpus = Corpus("d", separator=END)
    assert dict(tokkit.count_words(corpus)) == reference.count_words(list(corpus))
    tok = tokkit.Tokenizer(BYTES, [], [END])
    tokkit.data.write_shards("d", tok, "out")
    assert [tok.decode(ids[:-1]) for ids in tokkit.data.Shards("out")] == list(corpus)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.txt", "", {}, "its files are empty"),
        ("a.txt", " \n", {}, "its files are empty"),
        ("a.csv", "id,text\n1,\n", {}, "its files are empty"),
        ("a.jsonl", '{"body": "a"}\n' * 2, {"on_bad": "skip"}, "all its 2 records were skipped"),
    ],
)
def test_an_empty_corpus_is_an_error(name, content, options, message, cli):
    corpus, tok = Corpus(put(name, content), **options), tokkit.Tokenizer(BYTES, [], [END])
    for job in (
        tokkit.count_words,
        lambda corpus: tokkit.bpe.train(corpus, 300),
        lambda corpus: tokkit.unigram.train(corpus, 300),
        lambda corpus: tokkit.train_like("wordpiece", corpus, 300),
        lambda corpus: tokkit.bpe.extend(tok, corpus, 1),
        lambda corpus: tokkit.data.write_shards(corpus, tok, "out"),
    ):
        with pytest.raises(DataError, match=f"no documents.*{message}"):
            job(corpus)
    assert cli("train", name, "--on-bad", "skip").code == 1
    assert not os.path.exists("tokenizer.json")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.jsonl", {"separator": END}),
        ("a.parquet", {"separator": END}),
        ("a.txt", {"text_key": "text"}),
        ("a.tar", {"text_key": "text"}),
        ("a.jsonl", {"split": "test"}),
    ],
)
def test_an_option_that_can_have_no_effect(name, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} would have no effect"):
        list(Corpus(write(name), **options))


def test_a_flag_needs_an_effect_on_only_one_input(cli):
    write("a.txt"), write("b.jsonl")
    assert cli("count", "a.txt", "b.jsonl", "--separator", END, "--text-key", "text").code == 0
    assert "no effect" in cli("count", "b.jsonl", "--separator", END).err
    assert "no effect" in cli("count", "-", "--text-key", "body", stdin=b"plain").err
    assert "no effect" in cli("train", "words.counts", "--text-key", "text").err


RECORDS_AS_JSON = [{"id": 1, "text": "one, é"}, {"id": 2, "text": 'a "b"\nc'}]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS_AS_JSON)


@pytest.mark.parametrize("size", [7, 1 << 20])
@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.jl", "wiki_00", "a.jsonl.gzip"])
@pytest.mark.parametrize(
    "text",
    [
        LINES,
        LINES.rstrip(),
        "\ufeff\n" + LINES.replace("\n", "\r\n\r\n"),
        LINES.replace("\n", "\r"),
        LINES.replace('"text"', '"Text"'),
        json.dumps(RECORDS_AS_JSON),
        json.dumps(RECORDS_AS_JSON, indent=2).replace('"text"', '"TEXT"'),
        "".join(json.dumps(record, indent=2) + "\n" for record in RECORDS_AS_JSON),
        "".join(json.dumps(record, indent=0).replace("\n", "\r\n") for record in RECORDS_AS_JSON),
    ],
    ids=range(9),
)
def test_json_as_people_save_it(name, text, size, block_size):
    block_size(size)
    corpus = Corpus(put(name, gzip.compress(text.encode()) if "gz" in name else text))
    expected = [record["text"] for record in RECORDS_AS_JSON]
    assert list(corpus) == expected
    assert dict(tokkit.count_words(corpus, max_workers=2)) == reference.count_words(expected)


def test_one_indented_object_in_each_file():
    for record in RECORDS_AS_JSON:
        put(f"d/{record['id']}.json", json.dumps(record, indent=4))
    assert list(Corpus("d")) == [record["text"] for record in RECORDS_AS_JSON]


def test_lines_that_end_with_cr():
    assert list(Corpus(put("a.txt", "one\rtwo\r"), separator="\n")) == ["one", "two"]
    with pytest.raises(DataError, match="line 3, has no key"):
        list(Corpus(put("a.jsonl", (LINES + "{}\n").replace("\n", "\r"))))


def test_the_case_of_a_key_counts_only_if_it_must():
    pq.write_table(pa.table({"Text": ["a"], "Meta": [{"Body": "b"}]}), "a.parquet")
    assert list(Corpus("a.parquet", text_key=["text", "meta.body"])) == ["a\n\nb"]
    assert list(Corpus("a.parquet")) == ["a"]
    assert list(Corpus(put("a.jsonl", '{"Text": "no", "text": "yes"}'))) == ["yes"]
    with pytest.raises(DataError, match="its keys: 'Text', 'TEXT'"):
        list(Corpus(put("a.jsonl", '{"Text": "a", "TEXT": "b"}')))


def test_a_json_array_may_hold_whatever_python_writes():
    """ijson refuses the NaN, and joins the surrogate with the letter after it into U+100E9."""
    records = [{"score": float("nan"), "id": 10**30, "text": "\ud800é!"}]
    assert list(Corpus(put("a.json", json.dumps(records)))) == ["\ufffdé!"]


def test_each_format_but_the_archives_can_be_named():
    assert set(FORMAT_NAMES) == {"auto", *FORMATS} - set(ARCHIVES)


def test_a_peek_may_reach_past_what_is_buffered():
    """`io.BufferedReader` would give only the last 4 bytes of its buffer."""
    data = bytes(range(100))
    reader = ForwardReader(io.BytesIO(data).read, 16)
    assert (reader.read(12), reader.peek(50), reader.read(200)) == (
        data[:12],
        data[12:62],
        data[12:],
    )
