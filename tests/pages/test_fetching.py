import asyncio
import gzip
import socket
import time
from email.utils import formatdate
from itertools import pairwise
from types import SimpleNamespace

import pytest

from tellmore.corpus import Fetching
from tellmore.pages.fetching import Fetcher, FetchError


def get(url, **limits):
    with Fetcher(Fetching(**{"rate": 1000} | limits)) as fetcher:
        return fetcher.get(url)


def drip(start):
    def answer(handler):
        handler.wfile.write(start)
        for _ in range(100):
            time.sleep(0.05)
            handler.wfile.write(b"x")

    return answer


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.0 200 OK\r\nX-Slow: "])
def test_the_time_limit_holds_against_a_slow_drip(server, start):
    server.routes["/a"] = drip(start)
    with pytest.raises(FetchError, match=r"not complete after 0\.3 s"):
        get(f"{server.url}/a", seconds=0.3)


def test_redirects_share_one_time_limit(server):
    server.routes["/a"] = lambda handler: (time.sleep(0.15), handler.reply(status=302, headers={"Location": "/a"}))
    with pytest.raises(FetchError, match="not complete"):
        get(f"{server.url}/a", seconds=0.4)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda handler: handler.reply(bytes(20_000)), "larger than 0.01 MB"),
        (lambda handler: handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + bytes(20_000)), "larger than"),
        (lambda handler: handler.reply(gzip.compress(bytes(10**6)), 200, {"Content-Encoding": "gzip"}), "larger than"),
        (lambda handler: handler.reply(status=302, headers={"Location": "/a"}), "more than 5 redirects"),
        (lambda handler: handler.reply(status=302, headers={"Location": "file:///a.png"}), "not an http or https"),
        (None, "HTTP 404"),
    ],
)
def test_lasting_failures(server, answer, cause):
    server.routes["/a"] = answer
    with pytest.raises(FetchError, match=cause) as caught:
        get(f"{server.url}/a", megabytes=0.01)
    assert caught.value.lasting


def test_requests_say_who_sends_them_and_keep_to_the_rate(server):
    server.routes |= {"/a": lambda handler: handler.reply(status=301, headers={"Location": "b"}), "/b": b"body"}
    with Fetcher(Fetching(rate=10, contact="me@example.org")) as fetcher:
        assert [fetcher.get(f"{server.url}/a") for _ in range(2)] == [b"body"] * 2
    assert all(r.agent.startswith("tellmore/") and "me@example.org" in r.agent for r in server.requests)
    assert min(later.at - earlier.at for earlier, later in pairwise(server.requests)) >= 0.1


@pytest.mark.parametrize("header", ["90", formatdate(1090, usegmt=True)])
def test_retry_after_is_obeyed_as_seconds_and_as_a_date(server, monkeypatch, header):
    waits = []
    stopped = SimpleNamespace(time=lambda: 1000, monotonic=lambda: 0, sleep=waits.append)
    monkeypatch.setattr("tellmore.pages.fetching.time", stopped)
    server.routes["/a"] = lambda handler: (
        handler.reply(b"body") if len(server.requests) > 1 else handler.reply(b"", 429, {"Retry-After": header})
    )
    assert get(f"{server.url}/a") == b"body"
    assert waits == [0, 90]


def test_a_host_that_asks_for_too_long_a_wait_is_not_asked_again(server):
    server.routes["/a"] = lambda handler: handler.reply(b"", 503, {"Retry-After": 86400})
    with Fetcher(Fetching()) as fetcher:
        for path in ("a", "b"):
            with pytest.raises(FetchError, match="asks for a wait"):
                fetcher.get(f"{server.url}/{path}")
    assert len(server.requests) == 1


def test_a_host_that_refuses_connections_is_given_up(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(FetchError, match="cannot be reached") as caught:
            get(f"http://127.0.0.1:{closed.getsockname()[1]}/a")
    assert not caught.value.lasting


def test_it_works_inside_a_running_event_loop(server):
    async def notebook_cell():
        return get(f"{server.url}/a")

    server.routes["/a"] = b"body"
    assert asyncio.run(notebook_cell()) == b"body"
