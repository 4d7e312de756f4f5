"""tar and zip archives, and the other formats that are read as a stream of records."""

import gzip
import io
import lzma
import tarfile

import pyarrow as pa
import pytest
import reference
from corpus_files import DOCUMENTS, content, put, tar, wet, write, zip_of
from samples import END, NEEDS_REGEX

import tokkit
from tokkit import Corpus, DataError

PACKERS = pytest.mark.parametrize(("name", "pack"), [("a.tar", tar), ("a.zip", zip_of)])


@PACKERS
@pytest.mark.parametrize("size", [200, 1 << 20])
def test_an_archive_is_read_as_its_folder_is(name, pack, size, block_size, caplog):
    block_size(size)
    names = ["a.jsonl", "b/c.jsonl.gz", "d.csv", "e.parquet", "f.tar.xz", "g.zip", "h.arrow"]
    members = {"README.md": b"About", ".hidden": b"\xff", "b/._c": b"\xff"}
    members |= {each: write(each, DOCUMENTS[:30]).read_bytes() for each in names}
    for each, data in members.items():
        put(f"folder/{each}", data)
    packed = Corpus(put(name, pack({f"./{k}": v for k, v in members.items()})), separator=END)
    assert list(packed) == list(Corpus("folder", separator=END)) == DOCUMENTS[:30] * len(names)
    assert f"{name}/README.md" in caplog.text


@PACKERS
def test_in_an_archive_of_text_a_readme_is_text(name, pack):
    assert list(Corpus(put(name, pack({"README": b"a", "b.py": b"b"})))) == ["a", "b"]


@PACKERS
def test_worker_processes_get_the_text_of_large_members(name, pack, block_size):
    block_size(300)
    path = put(name, pack({each: content(each, DOCUMENTS) for each in ("a.jsonl", "b.csv")}))
    counts = tokkit.count_words(path, pattern=NEEDS_REGEX, max_workers=2)
    assert dict(counts) == reference.count_words(DOCUMENTS * 2, NEEDS_REGEX)


@pytest.mark.parametrize("format", ["auto", "text"])
def test_an_archive_is_known_without_its_suffix(format, cli):
    data = tar({"a": b"one", "b": b"two"})
    assert list(Corpus(put("part_data.xz", lzma.compress(data)), format=format)) == ["one", "two"]
    assert list(Corpus(put("download", zip_of({"a": b"one"})), format=format)) == ["one"]
    cli("count", "-", "--input-format", format, "-o", "w.counts", stdin=data)
    assert dict(tokkit.WordCounts.load("w.counts")) == {b"one": 1, b"two": 1}


def test_the_format_applies_to_the_members():
    assert list(Corpus(put("a.tar", tar({"a.txt": b'"one"'})), format="jsonl")) == ["one"]


def test_joined_tars_are_read_whole():
    assert list(Corpus(put("a.tar", tar({"a": b"one"}) + tar({"b": b"two"})))) == ["one", "two"]


def test_a_link_is_reported(caplog):
    with tarfile.open("a.tar", "w") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, "elsewhere"
        archive.addfile(link)
    assert list(Corpus("a.tar")) == []
    assert "a.tar/link (a link)" in caplog.text


@PACKERS
def test_an_error_names_the_member(name, pack):
    with pytest.raises(DataError, match=rf"{name}/b/c\.jsonl, line 2, has no key"):
        list(Corpus(put(name, pack({"b/c.jsonl": b'"a"\n{}\n'}))))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.tar", "a.zip", "a.arrow", "a.feather", "a.warc.wet"])
def test_a_cut_off_file_is_never_a_shorter_corpus(name):
    documents = ["one " * 200, "two", "three"]
    data = content(name, documents)
    # A WET file has no mark at its end, so a cut between two records can't be seen.
    between = {at for at in range(len(data)) if data[at : at + 9].lstrip().startswith(b"WARC/")}
    for size in sorted({*range(1, min(len(data), 4000), 3), *range(8, len(data), 8)} - between):
        try:
            assert list(Corpus(put(name, data[:size]), separator=END, on_bad="skip")) == documents
        except DataError as error:
            assert name in str(error)


def test_damage_inside_an_archive():
    data = tar({"a": b"one", "b": b"two"})
    put("a.tar", data[:1024] + b"X" + data[1025:])
    put("b.tgz", gzip.compress(data)[:-8] + bytes(8))
    put("c.zip", zip_of({"a": b"one"}).replace(b"\xf1\x86\x6c\x7a", b"1234"))
    for name in "a.tar", "b.tgz", "c.zip":
        with pytest.raises(DataError, match=rf"{name} is cut off, damaged"):
            list(Corpus(name))


@pytest.mark.parametrize("suffix", [".txt", ".jsonl"])
@pytest.mark.parametrize("members", [2, 30])
def test_a_tar_whose_tail_is_zeroed(suffix, members):
    data = tar({f"{n:02}{suffix}": b'"some text"\n' * 1000 for n in range(members)})
    places = [13_000 + 9_000, 13_000 + 1_000] + [12_800] * (members > 2)  # The last is a header.
    for place in places:
        put("a.tar", data[:place].ljust(len(data), b"\0"))
        with pytest.raises(DataError, match=r"a\.tar"):
            list(Corpus("a.tar", on_bad="skip"))


def test_a_tar_may_be_padded_to_a_large_block():
    data = tar({"a": b"one"})
    assert list(Corpus(put("a.tar", data.ljust(1 << 20, b"\0")))) == ["one"]


def test_archives_nest_only_so_deep():
    data = b"text"
    for _ in range(4):
        data = tar({"inner": data})
    assert list(Corpus(put("a.tar", data))) == ["text"]
    with pytest.raises(DataError, match="inside 4 other archives"):
        list(Corpus(put("a.tar", tar({"inner": data}))))


def test_wet_pages():
    pages = ["WARC/1.0\r\nContent-Length: 1\r\n\r\n", "bad \udcff"]
    with pytest.raises(DataError, match="WARC record 3, is not valid utf-8 at byte 4"):
        list(Corpus(put("a.wet", wet(pages))))
    assert list(Corpus("a.wet", errors="replace")) == [pages[0], "bad \ufffd"]
    with pytest.raises(DataError, match=r"'resource'.*\.warc\.wet\.gz"):
        list(Corpus(put("a.warc", wet(["<html>"], "resource"))))


def test_an_arrow_file_with_wrong_offsets():
    with pa.ipc.new_stream(file := io.BytesIO(), pa.schema({"text": pa.string()})) as writer:
        writer.write_table(pa.table({"text": ["a" * 77, "b"]}))
    data = file.getvalue().replace(b"\0\0\0\0M\0\0\0N", b"\0\0\0\0M\0\0\x7fN")
    with pytest.raises(DataError, match="damaged or not Arrow"):
        list(Corpus(put("a.arrow", data)))
