"""Servers on loopback, which count the requests that they get and the bytes that they send."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest


@contextmanager
def serving(app):
    """Runs a WSGI app. The result has its `url`, its `requests` and the bytes it has `sent`."""
    from werkzeug.serving import WSGIRequestHandler, make_server

    seen, lock = SimpleNamespace(requests=[], sent=0), threading.Lock()

    def counted(environ, start_response):
        seen.requests.append(f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}")
        for data in app(environ, start_response):
            with lock:
                seen.sent += len(data)
            yield data

    class Quiet(WSGIRequestHandler):
        def log(self, *_):
            pass

    server = make_server("127.0.0.1", 0, counted, threaded=True, request_handler=Quiet)
    seen.url = f"http://127.0.0.1:{server.port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield seen
    finally:
        server.shutdown()


@contextmanager
def s3(monkeypatch):
    """moto's S3 server with an empty `bucket`. The result also has fsspec's `system` for it."""
    import fsspec

    pytest.importorskip("s3fs")
    from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app

    with serving(DomainDispatcherApplication(create_backend_app)) as server:
        settings = {"endpoint_url": server.url, "key": "test", "secret": "test"}
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setitem(fsspec.config.conf, "s3", settings)
        server.system = fsspec.filesystem("s3")
        server.system.mkdir("bucket")
        yield server
        server.system.rm("bucket", recursive=True)  # moto keeps it for the next server.
