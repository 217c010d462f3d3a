import io
import json
import random
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest
from PIL import Image


@pytest.fixture
def png():
    """The bytes of a picture of noise, which differs for each seed."""

    def make(seed=0, size=(24, 16)):
        stream = io.BytesIO()
        Image.frombytes("RGB", size, random.Random(seed).randbytes(3 * size[0] * size[1])).save(stream, "PNG")
        return stream.getvalue()

    return make


@pytest.fixture
def site(tmp_path):
    """Writes files, given as text or bytes by their paths, and returns their folder."""

    def write(files):
        for name, content in files.items():
            path = tmp_path / "site" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "site"

    return write


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        self.query = dict(parse_qsl(address.query))
        self.server.requests.append(
            SimpleNamespace(path=address.path, query=self.query, agent=self.headers["User-Agent"], at=time.monotonic())
        )
        route = self.server.routes.get(address.path)
        with suppress(ConnectionError):
            if callable(route):
                route(self)
            else:
                self.reply(route or b"", 200 if route else 404)

    def reply(self, body=b"", status=200, headers=None):
        self.send_response(status)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    """A loopback server. `routes` maps a path to bytes or to a function of the handler, and `requests` is its log."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.routes, running.requests, running.url = {}, [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()
