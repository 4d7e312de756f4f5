"""Files on S3, HTTP, FTP and the Hub, against servers on loopback."""

import gzip
import json
import os
import random
import threading
import traceback
from pathlib import Path

import fsspec
import pytest
import reference
import servers
from corpus_files import DOCUMENTS, content, put, write, zip_of
from hypothesis import given
from hypothesis import strategies as st
from samples import BYTES, END, python_sources
from shard_readers import contents
from werkzeug import Request, Response

import tokkit
from tokkit import Corpus, DataError
from tokkit._corpus import remote
from tokkit.data import ShardLoader, write_shards

TOK = tokkit.Tokenizer(BYTES, [], [END])
SOURCES = [f"{n} {text}" for n in range(8) for text in python_sources()]  # about 10 MB


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    pytest.importorskip("aiohttp")
    monkeypatch.setattr(remote, "PAUSES", (0, 0, 0))


@pytest.fixture
def s3(monkeypatch):
    with servers.s3(monkeypatch) as server:
        yield server


def served(request, data, has_ranges=True):
    response = Response(data, mimetype="application/octet-stream")
    ranges = {"accept_ranges": True, "complete_length": len(data)} if has_ranges else {}
    return response.make_conditional(request, **ranges)


@pytest.fixture(params=[True, False], ids=["ranges", "no ranges"])
def site(request):
    """Serves the current folder. Each of `faults` is what to do with one request for content."""

    @Request.application
    def app(asked):
        path = Path(asked.path[1:] or ".")
        if path.is_dir():
            return Response("<html>Index</html>", mimetype="text/html")
        if not path.exists():
            return Response(status=404)
        fault = server.faults.pop(0) if server.faults and asked.method == "GET" else server.always
        if isinstance(fault, int):
            return Response(status=fault)
        response = served(asked, path.read_bytes(), request.param)
        if fault == "break off":
            whole = response.get_data()
            response.response = [whole[: len(whole) // 2]]
        return response

    with servers.serving(app) as server:
        server.faults, server.always, server.has_ranges = [], None, request.param
        yield server


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.jsonl", "a.txt", "a.jsonl.gz", "a.parquet"])
def test_a_file_on_s3_is_fetched_once(s3, name):
    size = write(name, SOURCES).stat().st_size
    s3.system.put(name, f"bucket/{name}")
    s3.sent = 0
    counts = tokkit.count_words(f"s3://bucket/{name}", max_workers=8)
    assert counts == tokkit.count_words(name)
    assert size * 0.95 < s3.sent < size * 1.1
    s3.sent, options = 0, {"max_workers": 8, "shard_tokens": 10**6}
    manifest = write_shards(f"s3://bucket/{name}", TOK, "remote", **options)
    assert size * 0.95 < s3.sent < size * 1.15
    assert manifest["shards"] == write_shards(name, TOK, "local", **options)["shards"]


def test_small_files_on_s3_take_one_request_each(s3):
    files = {f"{n:02}.jsonl": content("a.jsonl", [text]) for n, text in enumerate(DOCUMENTS[:30])}
    s3.system.pipe({f"bucket/set/{name}": data + b" " * 200 for name, data in files.items()})
    s3.requests.clear()
    assert list(Corpus("s3://bucket/set/*.jsonl")) == DOCUMENTS[:30]
    assert sum(line.startswith("GET /bucket/set/") for line in s3.requests) == 30


def test_a_loader_on_s3_fetches_only_its_rows(s3):
    write_shards(iter(SOURCES[:40]), TOK, "s3://bucket/out")
    loader = ShardLoader("s3://bucket/out", 4, 100)
    s3.sent = 0
    assert loader[0][0].shape == (4, 100)
    assert s3.sent == 4 * 101 * 2


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.csv"])
def test_a_file_over_http(site, name):
    size = write(name, SOURCES).stat().st_size
    assert tokkit.count_words(f"{site.url}/{name}", max_workers=8) == tokkit.count_words(name)
    # A server without ranges starts to send the whole file when it is asked for one byte.
    assert size <= site.sent < size * (1.1 if site.has_ranges else 2.01)


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
@pytest.mark.parametrize("fault", [503, 429, "break off"])
@pytest.mark.parametrize("after", [0, 1, 2])
def test_a_failed_request_is_made_again(site, name, fault, after):
    write(name, SOURCES[:40])
    site.faults += [None] * after + [fault]
    assert list(Corpus(f"{site.url}/{name}")) == SOURCES[:40]


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.tar", "a.arrow"])
def test_a_network_error_is_named_as_one(site, name, cli):
    write(name)
    corpus = Corpus(f"{site.url}/{name}")
    site.always = 503
    with pytest.raises(ConnectionError, match=rf"network error \(HTTP status 503\).*{name}"):
        list(corpus)
    assert f"{name}: A network error" in cli("count", f"{site.url}/{name}").err
    site.always = 403
    with pytest.raises(PermissionError, match="check the login"):
        list(corpus)
    with pytest.raises(FileNotFoundError):
        Corpus(f"{site.url}/missing.txt")


def test_an_http_folder_is_refused(site):
    put("set/a.txt", "one")
    assert list(Corpus(f"{site.url}/set/a.txt")) == ["one"]
    for url in f"{site.url}/set", f"{site.url}/set/":
        with pytest.raises(DataError, match=r"is a web page.*URL of each file"):
            list(Corpus(url))


def test_a_remote_file_that_changes_before_a_resume(site):
    put("a.txt", "one")
    write_shards(f"{site.url}/a.txt", TOK, "out")
    put("a.txt", "two")
    with pytest.raises(DataError, match=r"inputs changed.*/a\.txt"):
        write_shards(f"{site.url}/a.txt", TOK, "out")


@pytest.mark.parametrize("form", ["http://{}/{}?sig=SECRET&v=1", "http://me:SECRET@{}/{}"])
def test_a_secret_in_a_url_is_never_shown_or_stored(site, form, cli):
    TOK.save("tokenizer.json")
    write("a.jsonl"), put("bad.jsonl", "{}\n")
    url, bad, missing = (form.format(site.url[7:], n) for n in ("a.jsonl", "bad.jsonl", "no.txt"))
    runs = [
        cli("report", url, "-o", "out/r.html", "-o", "out/r.json", "-o", "out/r.txt"),
        cli("shard", url, "-o", "out"),
    ]
    assert [run.code for run in runs] == [0, 0] and b"a.jsonl" in runs[0].out
    runs += [cli("count", bad), cli("count", missing), cli("count", "--workers", url)]
    runs += [cli("inspect", url), cli("encode", "-t", url, "--text", "a"), cli("encode", missing)]
    shown = [run.out.decode() + run.err for run in runs]
    shown += [repr(Corpus(url)), json.dumps(tokkit.evaluate({"t": TOK}, {url: url}).to_dict())]
    for site.always, source in (None, bad), (None, missing), (503, url), (403, url):
        with pytest.raises((DataError, OSError)) as error:
            list(Corpus(source))
        shown += traceback.format_exception(error.value)
    assert not [text for text in shown if "SECRET" in text]
    assert not [name for name, data in contents("out").items() if b"SECRET" in data]


def test_a_folder_on_ftp_keeps_its_host_and_login():
    pytest.importorskip("pyftpdlib")
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.handlers import FTPHandler
    from pyftpdlib.servers import ThreadedFTPServer

    write("set/a.jsonl"), write("set/more/b.jsonl.gz"), write("set/c.jsonl", SOURCES[:40])
    users = DummyAuthorizer()
    users.add_user("me", "SECRET", os.getcwd())
    settings = {"authorizer": users, "auth_failed_timeout": 0}
    server = ThreadedFTPServer(("127.0.0.1", 0), type("Handler", (FTPHandler,), settings))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    host = f"127.0.0.1:{server.address[1]}"
    try:
        for path in "set", "set/", "set/*.jsonl", "set/**/*.gz", "set/a.jsonl":
            assert list(Corpus(f"ftp://me:SECRET@{host}/{path}")) == list(Corpus(path))
        counts = tokkit.count_words(f"ftp://me:SECRET@{host}/set", max_workers=4)
        assert counts == tokkit.count_words("set")
        with pytest.raises(PermissionError, match=f"check the login: 'ftp://{host}/set'"):
            Corpus(f"ftp://me:WRONG@{host}/set")
    finally:
        server.close_all()


def test_a_glob_in_a_chain(s3, block_size):
    block_size(2000)
    files = {name: content(name, DOCUMENTS) for name in ("a.jsonl", "b.jsonl", "d/c.csv")}
    s3.system.pipe("bucket/a.zip", put("a.zip", zip_of(files)).read_bytes())
    for outer in "a.zip", "s3://bucket/a.zip":
        assert list(Corpus(f"zip://*.jsonl::{outer}")) == DOCUMENTS * 2
        assert list(Corpus(f"zip://d::{outer}")) == DOCUMENTS
        counts = tokkit.count_words(f"zip://**::{outer}", max_workers=3)
        assert dict(counts) == reference.count_words(DOCUMENTS * 3)


def test_a_large_folder_on_the_hub_takes_few_api_calls(monkeypatch):
    """The real `HfFileSystem` talks to a stand-in for the Hub, which lists 1,000 files a page."""
    names = [f"data/{n // 100:02}-{n:04}.jsonl.gz" for n in range(2500)]
    data = gzip.compress(content("a.jsonl", DOCUMENTS[:20]))

    @Request.application
    def hub(request):
        if "/resolve/" in request.path:
            return served(request, data)
        if "/tree/" not in request.path:
            return Response(json.dumps({"id": "some/set", "sha": "0" * 40}))
        if not request.path.endswith("data") and request.args["recursive"].lower() != "true":
            return Response(json.dumps([{"type": "directory", "path": "data", "oid": "1"}]))
        start = int(request.args.get("start", 0))
        page = [{"type": "file", "path": n, "size": len(data), "oid": "2"} for n in names]
        more = f'<{request.base_url}?recursive=true&start={start + 1000}>; rel="next"'
        headers = {"Link": more} if start + 1000 < len(names) else {}
        return Response(json.dumps(page[start : start + 1000]), headers=headers)

    with servers.serving(hub) as server:
        monkeypatch.setitem(fsspec.config.conf, "hf", {"endpoint": server.url, "token": False})
        counts = tokkit.count_words("hf://datasets/some/set/data/07-*", max_workers=8)
    assert dict(counts) == reference.count_words(DOCUMENTS[:20] * 100)
    calls = sum("/api/" in line for line in server.requests)
    assert calls <= 12, server.requests
    assert len(server.requests) - calls <= 200


@given(st.integers(0, 2**32))
def test_the_reader_gives_what_a_local_file_would(seed):
    rng = random.Random(seed)
    data, position = rng.randbytes(rng.choice([1, 9000, 70_000])), 0
    fsspec.filesystem("memory").pipe("/reader", data)
    with remote.RemoteReader(remote.Store("memory://"), "/reader", len(data), "it") as reader:
        for _ in range(20):
            if rng.random() < 0.4:
                position = reader.seek(rng.randrange(len(data) + 5))
            size = rng.choice([0, 1, 100, 8192, 30_000])
            expected = data[position : position + size]
            assert reader.read(size) == expected
            position += len(expected)
    fsspec.filesystem("memory").rm("/reader")


def test_a_remote_glob_that_matches_folders():
    memory = fsspec.filesystem("memory")
    for name in "en/a.txt", "en/.b.txt", "de/more/c.txt", "d.txt":
        memory.pipe(f"/globbed/{name}", put(f"globbed/{name}", name).read_bytes())
    try:
        for glob in "globbed/*", "globbed/e*", "globbed/**":
            assert list(Corpus(f"memory://{glob}")) == list(Corpus(glob))
    finally:
        memory.rm("/globbed", recursive=True)
