"""A judge's answers about images. Each question is asked once for an image, and its answer is cached."""

import json
from collections.abc import Iterable, Sequence

from tellmore.backends.endpoint import ModelLike, Served
from tellmore.backends.interface import Capability, Question
from tellmore.backends.models import load_model
from tellmore.features import Picture
from tellmore.features.cache import Cache
from tellmore.runtime.errors import InputError
from tellmore.runtime.threads import side_by_side

DEFAULT_JUDGE = "HuggingFaceTB/SmolVLM-500M-Instruct"
_SETTINGS_FOR_WRITING = ("prompt", "sentences", "max_new_tokens")
_ENOUGH_TO_TELL = 200  # questions, so that one refused image at the start does not end a job

Answers = dict[Question, dict[str, float]]
"""For each question, the log-probability of each of its answers."""


class Judge:
    """Any model whose back end has `Capability.JUDGING`."""

    def __init__(self, name: ModelLike = DEFAULT_JUDGE, precision: str = "fp32") -> None:
        if precision not in ("fp32", "bf16"):
            raise InputError(f"a judge computes in fp32 or bf16, not in {precision!r}")
        self.model = load_model(name, precision="auto" if isinstance(name, Served) else precision, keep_encodings=True)
        self.name, self._backend = self.model.name, self.model.backend
        if not self._backend.can(Capability.JUDGING):
            raise InputError(f"{self.name} cannot answer questions about an image. Choose a chat model as the judge")
        self.record = {key: value for key, value in self.model.record.items() if key not in _SETTINGS_FOR_WRITING}
        self.cache = Cache("judge-answers", self.record)
        self._asked = self._unanswered = 0

    @property
    def notes(self) -> list[str]:
        note = f"{self.name} said neither yes nor no to {self._unanswered:,} of {self._asked:,} questions"
        return [f"{note}, so only the detector judges those claims."] if self._unanswered else []

    def ask(self, picture: Picture, questions: Iterable[Question]) -> Answers:
        """Asks the questions that have no cached answer: in one call of a local model, or side by side of a server."""
        keys = {question: json.dumps([question.text, question.opening, *question.answers]) for question in questions}
        known, found = self.cache.read_json(picture.digest) or {}, {}
        new = [question for question, key in keys.items() if key not in known]
        calls = [[question] for question in new] if self._backend.batch_size == 1 else [new] * bool(new)

        def judge(some: list[Question]) -> Iterable[tuple[Question, list[float]]]:
            return zip(some, self._backend.judge(picture, some), strict=True)

        try:
            for question, scores in side_by_side(judge, calls, self._backend.concurrency):
                found[keys[question]] = [round(score, 4) for score in scores]
        finally:
            if answered := {key: scores for key, scores in found.items() if not self._is_no_answer(scores)}:
                self.cache.write_json(picture.digest, (self.cache.read_json(picture.digest) or {}) | answered)
        known |= found
        self._count([known[key] for question, key in keys.items() if "yes" in question.answers])
        return {question: dict(zip(question.answers, known[key], strict=True)) for question, key in keys.items()}

    def _is_no_answer(self, scores: Sequence[float]) -> bool:
        return len(set(scores)) == 1 and "endpoint" in self.record

    def _count(self, answers: Sequence[Sequence[float]]) -> None:
        self._asked += len(answers)
        self._unanswered += sum(map(self._is_no_answer, answers))
        if self._asked >= _ENOUGH_TO_TELL:
            self.require_answers()

    def require_answers(self) -> None:
        """Fails if most questions so far got no answer."""
        if self._unanswered > self._asked / 2:
            raise InputError(
                f"{self.name} said neither yes nor no to {self._unanswered:,} of {self._asked:,} questions. "
                "Choose another judge"
            )
