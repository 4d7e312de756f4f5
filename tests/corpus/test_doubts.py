"""Files whose reading is in doubt, and files that are not the data."""

import functools
import http.server
import os
import threading

import fsspec
import pytest
from corpus_files import content, put, tar, write

import tokkit
from tokkit import Corpus, DataError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
LINES = '{"id": "1", "text": "one"}\n{"id": "2", "text": "two"}\n'
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


def test_json_lines_without_a_suffix(cli):
    for name in "AA/wiki_00", "AA/wiki_01":
        put(name, LINES)
    assert list(Corpus("AA", text_key="text")) == ["one", "two"] * 2
    assert list(Corpus("AA", format="text")) == [LINES] * 2
    with pytest.warns(
        UserWarning, match="wiki_00 looks like JSON Lines.*plain text.*text_key"
    ) as seen:
        tokkit.bpe.train("AA", 260, superword_from=258)
    assert len(seen) == 1
    with pytest.raises(DataError, match="has no key 'body'"):
        list(Corpus("AA", text_key="body"))
    cli("count", "-", "--text-key", "text", "-o", "w.counts", stdin=LINES.encode())
    assert dict(tokkit.WordCounts.load("w.counts")) == {b"one": 1, b"two": 1}


@pytest.mark.parametrize("name", ["a.txt", "a.py"])
def test_a_key_never_turns_text_into_records(name):
    with pytest.warns(UserWarning, match="format"):
        assert list(Corpus(put(name, LINES), text_key="text")) == [LINES]


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.feather", "a.wet", "array", "a.csv"])
def test_other_formats_without_a_suffix(name):
    assert list(Corpus(put("part-0", content(name, ["a", "b"])), text_key="text")) == ["a", "b"]


def test_utf16_without_a_mark():
    with pytest.warns(UserWarning, match="UTF-16.*encoding="):
        list(Corpus(put("a.txt", "some text".encode("utf-16-le"))))


def test_what_describes_a_dataset_is_left_out(caplog):
    write("set/data/a.jsonl", ["one"])
    for name in "README.md", "LICENSE", "data/_SUCCESS", "dataset_info.json", "SHA256SUMS":
        put(f"set/{name}", "{\n}")
    assert list(Corpus("set")) == list(Corpus("set/*")) == ["one"]
    assert all(name in caplog.text for name in ("README.md", "_SUCCESS", "dataset_info.json"))
    assert list(Corpus("set/README.md")) == ["{\n}"]
    assert len(list(Corpus("set", format="text"))) == 6


def test_a_folder_that_datasets_saved():
    datasets = pytest.importorskip("datasets")
    datasets.DatasetDict(train=datasets.Dataset.from_dict({"text": ["a"]})).save_to_disk("set")
    datasets.load_from_disk("set").map(lambda row: {"text": "b"})  # It leaves a cache there.
    assert list(Corpus("set")) == ["a"]


def test_in_a_folder_of_code_a_readme_is_text():
    for name in "README.md", "main.py", "table.csv":
        put(f"src/{name}", f"text\n{name}")
    put("src/other.py", "")
    with pytest.warns(UserWarning, match=r"table\.csv is read as plain text.*text_key"):
        assert list(Corpus("src")) == ["text\nREADME.md", "text\nmain.py", "text\ntable.csv"]
    assert list(Corpus("src", text_key="text"))[-1] == "table.csv"


def test_a_folder_that_datasets_saved_twice():
    datasets = pytest.importorskip("datasets")
    table = datasets.Dataset.from_dict({"text": ["a", "b", "c"]})
    table.save_to_disk("set", num_shards=3)
    table.select([2]).save_to_disk("set")
    assert list(Corpus("set")) == ["c"]


def test_what_may_describe_a_dataset_and_is_read():
    files = {"load.py": b"x", "README.md": b"y"} | {f"{n}.jsonl": b'"z"' for n in range(3)}
    paths = [put(f"set/{name}", data) for name, data in files.items()]
    for source, read in ("set", "zzzx"), (paths, "xyzzz"), (put("a.tar", tar(files)), "xyzzz"):
        with pytest.warns(UserWarning, match=r"may only describe.*load\.py"):
            assert "".join(Corpus(source)) == read


def test_all_splits_of_a_dataset():
    for split in "train", "test":
        write(f"set/{split}/a.jsonl", [split])
    with pytest.warns(UserWarning, match=r"splits are read.*test.a\.jsonl"):
        assert list(Corpus("set")) == ["test", "train"]
    assert list(Corpus(["set/train", "set/test"])) == ["train", "test"]


@pytest.mark.parametrize(
    ("name", "text", "doubt"),
    [
        ("a.tsv", 'id\ttext\n1\t"Hello\n2\tmiddle\n3\tbye"\n', "joins lines.*plain-tsv"),
        ("a.tsv", "text\n1\thello\n", "one column in its header"),
        ("a.csv", "Text\nid;text\n1;a\n", "one column in its header"),
        ("a.tab", "id\ttext\n1\ta\n", "looks like CSV"),
        ("a.wet.txt", "WARC/1.0\r\nWARC-Type: x\r\n", "looks like WET"),
    ],
)
def test_rows_that_could_be_read_in_another_way(name, text, doubt):
    with pytest.warns(UserWarning, match=doubt):
        list(Corpus(put(name, text)))


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("a.csv", "id,text,\n1,hello, you\n", "line 2, has 3 fields, and the header has 2"),
        (
            "a.csv",
            "id,text\n1,a\ntext,id\nb,2\n",
            "line 3, is a header with the columns in another",
        ),
        ("a.csv", 'text\n"a, b",\n', "line 2, has a quoted field"),
        ("a.xlsx", "PK\3\4", "save it as CSV"),
    ],
)
def test_rows_that_would_lose_text(name, text, fault):
    with pytest.raises(DataError, match=fault) as error:
        list(Corpus(put(name, text)))
    assert str(error.value).isprintable()


def test_hidden_members_are_named(caplog):
    assert not list(Corpus(put("a.tar", tar({"home/.cache/a.txt": b"a"}))))
    assert "home/.cache/a.txt (hidden)" in caplog.text


def test_a_large_member_that_needs_seeking_under_any_name(block_size):
    block_size(100)
    archive = tar({"a.arrow": content("a.feather", ["a", "b"])})
    assert list(Corpus(put("a.tar", archive))) == ["a", "b"]


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl.gz", "a.csv", "a.parquet", "a.zip", "a"])
def test_a_git_lfs_pointer(name):
    put(f"set/{name}", POINTER)
    with pytest.raises(DataError, match=f"{name} is a Git LFS pointer.*git lfs pull"):
        tokkit.count_words("set")


def test_a_remote_glob_that_matches_folders():
    memory = fsspec.filesystem("memory")
    for name in "en/a.txt", "en/.b.txt", "de/more/c.txt", "d.txt":
        memory.pipe(f"/globbed/{name}", put(f"globbed/{name}", name).read_bytes())
    try:
        for glob in "globbed/*", "globbed/e*", "globbed/**":
            assert list(Corpus(f"memory://{glob}")) == list(Corpus(glob))
    finally:
        memory.rm("/globbed", recursive=True)


@pytest.fixture
def site(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_http_folder_is_refused(site):
    pytest.importorskip("aiohttp")
    put("set/a.txt", "one")
    assert list(Corpus(f"{site}/set/a.txt")) == ["one"]
    for url in f"{site}/set", f"{site}/set/":
        with pytest.raises(DataError, match=r"is a web page.*URL of each file"):
            list(Corpus(url))


def test_a_remote_file_that_changes_before_a_resume(site):
    pytest.importorskip("aiohttp")
    tok = tokkit.bpe.train(iter(["a b"]), 257, special_tokens=["<|endoftext|>"])
    put("a.txt", "one")
    tokkit.data.write_shards(f"{site}/a.txt", tok, "out")
    put("a.txt", "two")
    with pytest.raises(DataError, match=r"inputs changed.*/a\.txt"):
        tokkit.data.write_shards(f"{site}/a.txt", tok, "out")


@pytest.mark.parametrize("where", ["", "memory://changing/"])
@pytest.mark.parametrize("new", [b'"two"\n' * 99, b'"one"\n' * 100])
def test_a_file_that_changes_while_it_is_read(where, new, block_size):
    block_size(60)
    system, path = fsspec.url_to_fs(where + "a.jsonl")

    def change(text):
        if system.cat(path) != new:
            system.pipe(path + ".new", new)
            system.mv(path + ".new", path)
        return text

    system.pipe(path, b'"one"\n' * 99)
    if not where:
        os.utime(path, (0, 0))
    with pytest.raises(DataError, match=r"a\.jsonl (had 594 bytes|was written again)"):
        tokkit.count_words(Corpus(where + "a.jsonl", clean=change), max_workers=1)
    system.rm(path)


def test_a_file_may_grow_between_jobs():
    corpus = Corpus(put("a.txt", "a"))
    put("a.txt", "a b")
    assert dict(tokkit.count_words(corpus)) == {b"a": 1, b" b": 1}


def test_the_command_says_what_it_found(cli):
    for name in "set/a.jsonl.gz", "set/b.jsonl.gz", "set/c.csv":
        write(name)
    put("set/README.md", "About")
    first, second, *_ = cli("count", "set").err.splitlines()
    size = os.path.getsize("set/c.csv") / 1000
    assert first.startswith("found 2 JSON Lines files (")
    assert first.endswith(f"kB, compressed), 1 CSV file ({size:.1f} kB)")
    assert second == f"left out, as not part of the data: {os.path.join('set', 'README.md')}"
    assert "found" not in cli("count", "set", "--quiet").err
