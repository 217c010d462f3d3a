"""A review on loopback, with stand-ins for its models."""

import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import httpx2
import pytest
import uvicorn

from tellmore.alt_text import review_alt_text
from tellmore.alt_text.checked_drafts import Mark
from tellmore.describing import Candidate

DRAFTS = ["A boat at a quay.", "A red boat with a dog.", "Water."]


@pytest.fixture
def models(monkeypatch):
    """The writer writes `DRAFTS` whenever `gate` lets it, and the checker doubts the words `red` and `dog`."""
    state = SimpleNamespace(gate=threading.Event(), failure=None, asked=[])
    state.gate.set()

    def descriptions(image, count, decoder, seed):
        state.gate.wait(30)
        if state.failure:
            raise state.failure
        state.asked.append(image.caption)
        texts = [f"A harbour, seen from pier {seed}."] if decoder else DRAFTS
        return [Candidate(text, "g", None, False, True, None, None) for text in texts]

    def marked(draft):
        red = Mark(2, 5, "unsupported", "The boat is red.", [[0.1, 0.2, 0.6, 0.9]])
        return replace(draft, marks=(red, Mark(18, 21, "unsure", "There is a dog.", [])) * ("red" in draft.text))

    checker = SimpleNamespace(ranked=lambda _, drafts, __: [*map(marked, drafts)])
    checker.glance = SimpleNamespace(advice=lambda _: None)
    monkeypatch.setattr("tellmore.alt_text.reviewing.writer.Writer._checker", checker)
    monkeypatch.setattr(
        "tellmore.alt_text.reviewing.writer.Writer._describer", SimpleNamespace(descriptions=descriptions)
    )
    return state


class Client(httpx2.Client):
    def images(self):
        return {image["name"]: image for image in self.get("images").json()["images"]}

    def image(self, name):
        """Once its drafts are written."""
        for _ in range(600):
            if not (found := self.get(f"images/{self.images()[name]['key']}").json())["waiting"]:
                return found
            time.sleep(0.05)
        pytest.fail("no drafts came")

    def decide(self, name, action, text="", line=None, status=200):
        """With a `line`, as an exception for the last place on such a line."""
        image = self.get(f"images/{self.images()[name]['key']}").json()
        place = line and [place["id"] for place in image["places"] if place["line"] == line][-1]
        body = {"action": action, "text": text, "place": place, "seen": image["revision"]}
        response = self.post(f"images/{image['key']}/decision", json=body)
        assert response.status_code == status, response.text
        return response.json()


@pytest.fixture
def review(models, monkeypatch, tmp_path):
    """Starts a review into `out`, in place of any earlier one, and gives a client for it."""
    running = ExitStack()

    def start(pages, **options):
        running.close()
        ready, found = threading.Event(), SimpleNamespace(failure=None)

        def serve(app, listener):
            found.server = uvicorn.Server(uvicorn.Config(app, log_config=None))
            ready.set()
            found.server.run([listener])

        def run():
            try:
                review_alt_text(
                    pages, tmp_path / "out", browser=False, ready=lambda url: vars(found).update(url=url), **options
                )
            except Exception as error:
                found.failure = error
            ready.set()

        def stop():
            models.gate.set()
            found.server.should_exit = True
            thread.join()

        monkeypatch.setattr("tellmore.alt_text.reviewing.commands.serve_until_stopped", serve)
        (thread := threading.Thread(target=run, daemon=True)).start()
        ready.wait()
        if found.failure:
            raise found.failure
        running.callback(stop)
        return running.enter_context(Client(base_url=found.url, trust_env=False, timeout=60))

    start.stop = running.close
    with running:
        yield start
