"""A judge's answers about images. Each question is asked once for an image, and its answer is cached."""

import json
from collections.abc import Iterable
from pathlib import Path

from tellmore.backends.interface import Capability, Question
from tellmore.backends.models import load_model
from tellmore.features import Picture
from tellmore.features.cache import Cache
from tellmore.runtime.errors import InputError

DEFAULT_JUDGE = "HuggingFaceTB/SmolVLM-500M-Instruct"
_SETTINGS_FOR_WRITING = ("prompt", "sentences", "max_new_tokens")

Answers = dict[Question, dict[str, float]]
"""For each question, the log-probability of each of its answers."""


class Judge:
    """Any model whose back end has `Capability.JUDGING`."""

    def __init__(self, name: str | Path = DEFAULT_JUDGE, precision: str = "fp32") -> None:
        model = load_model(name, precision=precision, keep_encodings=True)
        if not model.backend.can(Capability.JUDGING):
            raise InputError(f"{name} cannot answer questions about an image. Choose a chat model as the judge")
        self.name, self._backend = model.name, model.backend
        self.record = {key: value for key, value in model.record.items() if key not in _SETTINGS_FOR_WRITING}
        self.cache = Cache("judge-answers", self.record)

    def ask(self, picture: Picture, questions: Iterable[Question]) -> Answers:
        """Asks all the questions that have no cached answer in one call of the back end."""
        keys = {question: json.dumps([question.text, question.opening, *question.answers]) for question in questions}
        known = self.cache.read_json(picture.digest) or {}
        if new := [question for question, key in keys.items() if key not in known]:
            for question, scores in zip(new, self._backend.judge(picture, new), strict=True):
                known[keys[question]] = [round(score, 4) for score in scores]
            self.cache.write_json(picture.digest, (self.cache.read_json(picture.digest) or {}) | known)
        return {question: dict(zip(question.answers, known[key], strict=True)) for question, key in keys.items()}
