import re

import pytest
from PIL import Image

from tellmore.backends import Backend, Capability, register_backend

SHOWN = {"red": {"towel", "sink"}, "blue": {"dog"}}  # what the synthetic picture of each colour is taken to show


class Oracle(Backend):
    """Knows the things of `SHOWN`, that all are white, and that there are two of each. It notes what it is asked."""

    capabilities = Capability.JUDGING
    calls = []  # noqa: RUF012

    def __init__(self, name, options):
        pass

    def generate(self, requests, run):
        raise NotImplementedError

    def judge(self, picture, questions):
        self.calls.append((picture.path.stem, list(questions)))
        return [[0 if word == self._answer(picture, one) else -20 for word in one.answers] for one in questions]

    def _answer(self, picture, question):
        if question.opening:
            return "white" if "color" in question.text else "two"
        thing = re.match(r"(?:Is|Are) there (?:an? )?(\w+?)s? in the image", question.text)
        wrong = re.search(r"\b(red|five|under|far)\b", question.text)
        return "no" if wrong or (thing and thing[1] not in SHOWN[picture.path.stem]) else "yes"


@pytest.fixture
def oracle(tmp_path, monkeypatch, tiny_owl):
    """The arguments that make `verify` use the oracle, with red.png and blue.png beside the test's files."""
    from tellmore.backends.models import BACKENDS
    from tellmore.grounding.spacy_model import english

    english()  # from the usual cache
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / "cache"))
    for colour in SHOWN:
        Image.new("RGB", (64, 48), colour).save(tmp_path / f"{colour}.png")
    register_backend("oracle", "knows the test's pictures", Oracle)
    Oracle.calls.clear()
    yield {"judge": "oracle:one", "detector": tiny_owl}
    del BACKENDS["oracle"]


@pytest.fixture
def asked():
    return Oracle.calls
