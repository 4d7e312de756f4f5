"""Which files are the data, and which format each has."""

import gzip
import logging
import os
import shutil
import sysconfig
from pathlib import Path

import fsspec
import pytest
from corpus_files import content, put, tar, write, zip_of
from samples import END

import tokkit
from tokkit import Corpus, DataError
from tokkit._runtime.escaping import for_display

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
LINES = '{"id": "1", "text": "one"}\n{"id": "2", "text": "two"}\n'
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


def folder(files):
    for name, data in files.items():
        put(f"set/{name}", data)
    return "set"


def encoded(files):
    return {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}


EACH_CONTAINER = pytest.mark.parametrize(
    "pack",
    [
        folder,
        lambda files: folder(files) + "/**",
        lambda files: put("a.zip", zip_of(encoded(files))),
        lambda files: put("a.tgz", gzip.compress(tar(encoded(dict(sorted(files.items())))))),
        lambda files: put("a.tar", tar({f"dev-kit/{k}": v for k, v in encoded(files).items()})),
    ],
    ids=["folder", "glob", "zip", "tar", "tar with a top folder"],
)


def named(names):
    """Files whose one document is their name."""
    records = (".jsonl", ".csv", ".parquet")
    return {n: content(n, [n]) if n.endswith(records) else n for n in names.split()}


@EACH_CONTAINER
@pytest.mark.parametrize(
    ("read", "left_out"),
    [
        ("train.jsonl", "dev.jsonl test.jsonl"),
        ("x_train.csv", "x_test.csv"),
        ("Train.csv", "Test.csv"),
        ("evaluation.md index.md testing.md training.md", ""),
        ("a.txt b.txt c.txt train.txt", "test.txt"),
        ("a.py b.py c.py train.jsonl", "test.jsonl"),
        ("split=train/0.jsonl", "split=test/0.jsonl"),
        ("trainset.jsonl", "devset.jsonl testset.jsonl"),
        ("train.en train.pl", "test.en test.pl"),
        ("wiki.train.raw", "wiki.valid.raw wiki.test.raw README.md prepare.sh"),
        ("train.de train.en", "test2016.de test2016.en val.de val.en"),
        ("data/train-00000-of-00001.parquet", "data/validation-00000-of-00001.parquet"),
        ("train/a.txt train/test_cricket.txt", "test/train_station.txt"),
        ("train_test_split/train.jsonl", "train_test_split/test.jsonl"),
        ("0.jsonl 1.jsonl 2.jsonl", "eval.jsonl"),
        ("corpus.txt", "valid.txt"),
        ("extra.jsonl train.jsonl", ""),
        ("test-0.jsonl test-1.jsonl", ""),
        ("contest.jsonl devices.jsonl training.jsonl", ""),
        ("a.txt b.txt c.txt test_cricket.txt train_station.txt", ""),
        ("main.py test/a.txt test/b.jsonl test/test_a.py train.py", ""),
        ("Project.toml src/train.jl test/runtests.jl", ""),
        ("a.jsonl", "load.py README.md LICENSE a.jsonl.bak a.jsonl~ _temporary/0/a.jsonl"),
        ("a.jsonl b.txt", "a.jsonl.sha256 tokenizer.json"),
        ("README.md a.txt b.md", ""),
    ],
)
def test_what_is_read(pack, read, left_out, caplog):
    assert sorted(Corpus(pack(named(f"{read} {left_out}")))) == read.split()
    assert all(name in caplog.text for name in sorted(left_out.split())[:2])
    assert ("left out" in caplog.text) == bool(left_out)


@EACH_CONTAINER
def test_another_split_can_be_chosen(pack, cli):
    source = pack(named("dev.jsonl test.jsonl train.jsonl"))
    for split, name in ("train", "train"), ("validation", "dev"), ("test", "test"):
        assert list(Corpus(source, split=split)) == [f"{name}.jsonl"]
    assert len(list(Corpus(source, split="all"))) == 3
    assert len(list(Corpus(source, format="text"))) == 1
    cli("count", source, "--split", "test")
    assert b"test" in tokkit.WordCounts.load("words.counts")


@EACH_CONTAINER
def test_a_split_that_is_not_there(pack):
    source = pack(named("dev.jsonl test.jsonl"))
    for split in "auto", "train":
        with pytest.raises(DataError, match="no train split, but test and validation: choose"):
            list(Corpus(source, split=split))


@EACH_CONTAINER
def test_side_files_beside_splits(pack):
    files = {"train.csv": "text\n" + "a" * 200, "test.csv": "text\nb", "imdb.vocab": "the"}
    assert list(Corpus(pack(files | {"sample_submission.csv": "id,target\n1,0\n"}))) == ["a" * 200]


@EACH_CONTAINER
@pytest.mark.parametrize(
    ("unclear", "others"),
    [
        ("books.jsonl", "squad/dev.jsonl squad/train.jsonl"),
        ("books.txt", "test.txt train.txt"),
        ("dev.to.jsonl", "hn.jsonl reddit.jsonl"),
    ],
)
def test_data_is_never_left_out_on_a_guess(pack, unclear, others):
    source = pack(named(f"{unclear} {others}"))
    with pytest.raises(DataError, match=f"don't show whether .*{unclear} is training data"):
        list(Corpus(source))
    assert unclear not in list(Corpus(source, split="train"))
    assert len(list(Corpus(source, split="all"))) == 3


def test_source_code_with_a_large_record():
    files = {f"{n}.py": "pass" for n in range(30)}
    files["z.jsonl"] = f'{{"text": "{"b" * 300_000}"}}\n'
    assert list(Corpus(folder(files))) == ["pass"] * 30 + ["b" * 300_000]


@pytest.mark.parametrize("name", ["reviews.csv", "text8"])
def test_an_archive_beside_its_one_file(name):
    files = named(name)
    with pytest.raises(DataError, match="may hold the same data"):
        Corpus(folder(files | {f"{name}.zip": zip_of(encoded(files))}))


@pytest.mark.parametrize("rows", ["id,body\n1,a\n\n2,text\n3,b\n", "sentence\na\n\ntext\nb\n"])
def test_a_record_after_a_blank_row_is_no_header(rows):
    with pytest.raises(DataError, match="no column 'text'"):
        list(Corpus(put("a.csv", rows)))


def test_a_log_line_does_not_start_an_array():
    with pytest.warns(UserWarning, match="skipped 1 bad record"):
        assert list(Corpus(put("a.jsonl", "[INFO] a\n" + LINES), on_bad="skip")) == ["one", "two"]


def test_an_open_file_of_records():
    with open(put("a.jsonl", LINES)) as file, pytest.raises(TypeError, match="give its path"):
        tokkit.count_words(file)


@pytest.mark.parametrize("url", ["http://h/my data.txt?sig=SECRET", "s3://key:SEC/RET@h/a.txt"])
def test_secrets_in_urls_that_are_not_quoted(url):
    assert "RET" not in for_display(url) and for_display(url).endswith(".txt")


def test_an_output_never_replaces_a_split_that_is_left_out(cli):
    folder(files := named("train.jsonl validation.jsonl"))
    cli("train", "set", "--vocab-size", "258")
    assert "would replace" in cli("encode", "set", "-o", "set/validation.jsonl").err
    assert Path("set/validation.jsonl").read_bytes() == files["validation.jsonl"]


def test_files_that_are_named_are_always_read():
    folder(named("train/a.jsonl test/a.jsonl README.md"))
    assert list(Corpus("set/test")) == list(Corpus("set/test/*")) == ["test/a.jsonl"]
    assert len(list(Corpus(["set/train", "set/test", "set/README.md"]))) == 3


def test_a_tar_that_shows_its_splits_too_late(monkeypatch):
    monkeypatch.setattr("tokkit._corpus.readers.archive.LOOK_AHEAD_BYTES", 0)
    path = put("a.tar", tar(encoded(named("dev.jsonl test.jsonl train.jsonl"))))
    assert list(Corpus(path)) == ["train.jsonl"]
    path = put("a.tar", tar(encoded(named("extra.jsonl test.jsonl train.jsonl"))))
    with pytest.raises(DataError, match=r"extra\.jsonl was read, and only the later.*unpack"):
        list(Corpus(path))
    assert len(list(Corpus(path, split="all"))) == 3


@EACH_CONTAINER
@pytest.mark.parametrize("other", ["a.jsonl.gz", "a.parquet"])
def test_two_copies_of_the_data(pack, other):
    files = named("a.jsonl") | {other: write(other).read_bytes()}
    with pytest.raises(DataError, match="may hold the same data"):
        list(Corpus(pack(files)))


def test_an_archive_beside_what_it_was_unpacked_to():
    files = named("data/a.jsonl")
    with pytest.raises(DataError, match=r"data\.zip may hold the same data"):
        Corpus(folder(files | {"data.zip": zip_of(files)}))


@EACH_CONTAINER
def test_a_state_json_is_read_if_it_holds_records(pack):
    files = {"city.json": LINES, "state.json": LINES, "config.json": '{"name": "places"}'}
    assert list(Corpus(pack(files))) == ["one", "two"] * 2


@EACH_CONTAINER
def test_among_source_files_a_data_file_without_the_field_is_text(pack):
    texts = {"README.md": "About", "package.json": '{\n "name": "a"\n}', "a.csv": "id,size\n1,2\n"}
    texts |= {"package-lock.json": '{"a": 1}', "words.json": '["a", "b"]', "cut.json": '{"text"'}
    texts |= {f"src/{name}.js": f"// {name}" for name in "abcde"}
    assert sorted(Corpus(pack(texts | {"posts.jsonl": LINES}))) == sorted(
        [*texts.values(), "one", "two"]
    )


def test_json_lines_without_a_suffix(cli):
    for name in "AA/wiki_00", "AA/wiki_01":
        put(name, LINES)
    put("AA/README", "About")
    assert list(Corpus("AA")) == ["one", "two"] * 2
    assert list(Corpus("AA/wiki*", format="text")) == [LINES] * 2
    with pytest.raises(DataError, match=r"has no key 'body' \(its keys: 'id', 'text'\)"):
        list(Corpus("AA", text_key="body"))
    with pytest.raises(DataError, match=r"its keys: 'id', 'body'.*format=\"text\""):
        list(Corpus(put("a.jl", LINES.replace("text", "body"))))
    cli("count", "-", "-o", "w.counts", stdin=LINES.encode())
    assert dict(tokkit.WordCounts.load("w.counts")) == {b"one": 1, b"two": 1}


def test_a_key_makes_records_of_a_txt_but_not_of_source_code():
    assert list(Corpus(put("a.txt", LINES))) == list(Corpus(put("a.py", LINES))) == [LINES]
    assert list(Corpus("a.txt", text_key="text")) == ["one", "two"]
    assert list(Corpus(put("b.txt", "id\tbody\n1\tone\n"), text_key="body")) == ["one"]
    with pytest.raises(DataError, match="text_key would have no effect"):
        Corpus("a.py", text_key="text")


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.feather", "a.wet", "array", "a.csv"])
def test_other_formats_without_a_suffix(name):
    assert list(Corpus(put("part-0", content(name, ["a", "b"])))) == ["a", "b"]


@EACH_CONTAINER
@pytest.mark.parametrize("name", ["z.txt", "z.png", "z"])
def test_a_binary_file_far_into_a_folder(pack, name, caplog):
    source = pack({f"{n:02}.txt": "text" for n in range(64)} | {name: b"head\0\0\1tail"})
    for job in list, tokkit.count_words:
        with pytest.raises(DataError, match=rf"{name} is not text.*on_bad=.*format=\"text\""):
            job(Corpus(source))
    assert list(Corpus(source, format="text"))[-1] == "head\0\0\1tail"
    assert list(Corpus(source, on_bad="skip")) == ["text"] * 64
    assert f"/{name}" in caplog.text


def test_where_a_nul_is_just_a_character(block_size):
    block_size(1000)
    text = "word " * 2000 + "\0 and more"
    assert dict(tokkit.count_words(put("a.txt", text)))[b" \0"] == 1
    with pytest.raises(DataError, match=r"is not text.*UTF-16.*encoding="):
        list(Corpus(put("a.txt", "some text".encode("utf-16-le")), on_bad="skip"))
    with pytest.raises(DataError, match="ends in zeros"):
        list(Corpus(put("a.txt", text.encode() + bytes(600))))


def test_pythons_library_with_its_tests_needs_the_one_option_that_the_error_names(cli, caplog):
    """The parts of it that have binary files, other encodings, damaged archives and JSON."""
    library = Path(sysconfig.get_path("stdlib"))
    for name in "json", "test", "idlelib", "ensurepip":
        if (library / name).is_dir():
            put("lib/README", "")
            os.symlink(library / name, f"lib/{name}")
    caplog.set_level(logging.ERROR)
    assert "--on-bad skip" in cli("train", "lib", "--special", END).err
    assert cli("train", "lib", "--special", END, "--on-bad", "skip").code == 0
    assert "--on-bad skip" in cli("shard", "lib").err
    assert cli("shard", "lib", "--on-bad", "skip").code == 0
    shutil.copytree(library / "json", "json")  # with its __pycache__
    assert cli("shard", "json", "-o", "json-shards").code == 0


def test_a_control_code_in_a_name_is_escaped(caplog):
    put("set/\x1b[31m.bak", "old")
    with pytest.raises(DataError, match=r"\\x1b\[2J\.jsonl, line 1") as error:
        list(Corpus(folder({"\x1b[2J.jsonl": "{}\n"})))
    assert str(error.value).isprintable()
    assert r"\x1b[31m.bak" in caplog.messages[0] and caplog.messages[0].isprintable()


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


def test_a_folder_that_datasets_saved_twice():
    datasets = pytest.importorskip("datasets")
    table = datasets.Dataset.from_dict({"text": ["a", "b", "c"]})
    table.save_to_disk("set", num_shards=3)
    table.select([2]).save_to_disk("set")
    assert list(Corpus("set")) == ["c"]


def test_a_spreadsheet():
    with pytest.raises(DataError, match="save it as CSV"):
        Corpus(put("a.xlsx", "PK\3\4"))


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
