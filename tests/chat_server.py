"""A mock of an OpenAI-compatible chat server, on loopback."""

import base64
import io
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


def answer(text, finish="stop", logprobs=None, **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text, **message}}
    choice["logprobs"] = logprobs and {"content": logprobs}
    return {"choices": [choice], "usage": {"prompt_tokens": 70, "completion_tokens": 9}}


def prompt_of(body):
    return body["messages"][0]["content"][1]["text"]


def image_of(body):
    url = body["messages"][0]["content"][0]["image_url"]["url"]
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


class ChatServer(ThreadingHTTPServer):
    """`reply` takes a request's body, and gives an answer, or a status with content and headers."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reply = lambda body: answer(f"A chair stands by a table. It is number {body.get('seed', 0)}.")
        self.models, self.bodies, self.keys = ["mock"], [], set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        self.server.keys.add(self.headers["Authorization"])
        reply = self.server.reply(body)
        self._send(*reply) if isinstance(reply, tuple) else self._send(200, reply)

    def _send(self, status, content, headers=None):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        with suppress(OSError):  # the client has given up
            self.send_response(status)
            for name, value in (
                {"Content-Type": "application/json", "Content-Length": len(data)} | (headers or {})
            ).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
