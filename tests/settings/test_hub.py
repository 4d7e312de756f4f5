"""Loading by name, from a small Hub that runs in this process."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import constants, file_download, hf_api
from samples import BYTES, END

from tokkit import Tokenizer

NAME, FIRST, SECOND = "org/model", "1" * 40, "2" * 40
OLD = Tokenizer(BYTES, [], [END]).with_settings(eos_token="</s>", chat_template="chat")
NEW = OLD.with_settings(eos_token="<new>")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, parts = self.server.hub, self.path.partition("?")[0].strip("/").split("/")
        hub.requests.append(self.path)
        is_list = parts[0] == "api"
        if hub.refusal and (hub.refusal[1] != "GatedRepo" or not is_list):
            return self.answer(hub.refusal[0], {"X-Error-Code": hub.refusal[1]})
        revision = (parts[5:] or ["main"])[0] if is_list else parts[3]
        commit = hub.refs.get(revision, revision)
        if not (folder := hub.folder / commit).exists():
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if is_list and hub.lists:
            paths = [path.relative_to(folder) for path in folder.rglob("*.*")]
            files = [{"rfilename": path.as_posix()} for path in paths]
            info = {"id": NAME, "sha": commit, "siblings": files}
            return self.answer(200, {}, json.dumps(info).encode())
        if is_list or not (path := folder.joinpath(*parts[4:])).exists():
            return self.answer(404, {})  # as a mirror does, without saying what is missing
        etag = hashlib.sha1(content := path.read_bytes()).hexdigest()
        return self.answer(200, {"X-Repo-Commit": commit, "ETag": etag}, content)

    do_HEAD = do_GET

    def answer(self, status, headers, content=b""):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(content if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.hub = hub = SimpleNamespace(folder=tmp_path / "hub", refs={"main": FIRST, "v2": SECOND})
    hub.requests, hub.refusal, hub.lists = [], None, True
    OLD.save(hub.folder / FIRST)
    NEW.save(hub.folder / SECOND)
    url = f"http://127.0.0.1:{server.server_port}"
    for name, value in {
        "ENDPOINT": url,
        "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_ASSETS_CACHE": str(tmp_path / "assets"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
    }.items():
        monkeypatch.setattr(constants, name, value)
        for module in file_download, hf_api:  # Older versions keep copies of some constants.
            if hasattr(module, name):
                monkeypatch.setattr(module, name, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield hub
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("lists", [True, False])
def test_revision_subfolder_and_the_other_main_files(hub, lists):
    hub.lists = lists
    NEW.save(hub.folder / FIRST / "inner", "gpt2")
    assert Tokenizer.load(NAME).settings == OLD.settings
    assert Tokenizer.load(NAME, revision="v2").settings == NEW.settings
    inner = Tokenizer.load(NAME, subfolder="inner")
    assert (inner.special_tokens, inner.settings["eos_token"]) == (NEW.special_tokens, "<new>")
    with pytest.raises(FileNotFoundError, match=r"found none of tokenizer\.json"):
        Tokenizer.load(NAME, subfolder="absent")
    with pytest.raises(FileNotFoundError, match="no such revision"):
        Tokenizer.load(NAME, revision="absent")


def test_a_second_load_asks_nothing(hub):
    (templates := hub.folder / FIRST / "additional_chat_templates").mkdir()
    (templates / "tools.jinja").write_text("tools")
    first = Tokenizer.load(NAME)
    assert first.settings["chat_template"] == {"tools": "tools"}
    hub.requests.clear()
    assert Tokenizer.load(NAME)._model == first._model
    assert not hub.requests


def test_a_cached_tokenizer_json_keeps_its_ids_and_gets_its_own_side_files(hub, monkeypatch):
    path = huggingface_hub.hf_hub_download(NAME, "tokenizer.json")
    hub.refs["main"] = SECOND
    hub.refusal = 401, "RepoNotFound"
    with pytest.raises(FileNotFoundError, match=r"cache has only tokenizer\.json.*EOS"):
        Tokenizer.load(NAME)
    assert Tokenizer.load(path).vocab == OLD.vocab
    hub.refusal = None
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(FileNotFoundError, match=r"cache has only tokenizer\.json.*offline"):
            Tokenizer.load(NAME)
    tok = Tokenizer.load(NAME)
    assert (tok.vocab, tok.settings) == (OLD.vocab, OLD.settings)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Tokenizer.load(NAME).settings == OLD.settings


@pytest.mark.parametrize("refusal", [(401, "GatedRepo"), (403, "GatedRepo"), (401, "RepoNotFound")])
def test_a_gated_or_private_model_says_to_log_in(hub, refusal):
    hub.refusal = refusal
    with pytest.raises(FileNotFoundError, match=rf"log in with `hf auth login`.*{NAME}"):
        Tokenizer.load(NAME)


def test_a_revision_is_not_for_a_folder(tmp_path):
    with pytest.raises(ValueError, match="revision is for a name on the Hub"):
        Tokenizer.load(tmp_path, revision="main")
