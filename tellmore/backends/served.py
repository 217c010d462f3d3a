"""The back end of a model behind an OpenAI-compatible chat server. It needs no torch."""

import base64
import io
import json
import re
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from math import exp, log
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tellmore.backends.chat_client import MOST_RIVALS, SWITCHED_OFF, ChatClient
from tellmore.backends.endpoint import Served
from tellmore.backends.image_size import shrunk
from tellmore.backends.interface import (
    IMAGE_SIZE,
    Backend,
    Candidates,
    Capability,
    Completion,
    DecoderRefused,
    LoadedModel,
    ModelOptions,
    Question,
    Request,
    Run,
    Strategy,
)
from tellmore.backends.models import default_prompt
from tellmore.runtime.errors import InputError
from tellmore.runtime.images import open_image
from tellmore.runtime.storage import digest

if TYPE_CHECKING:
    from tellmore.features import Picture

_TOKEN_LIMIT = 1024  # reasoning counts towards it
_TOKENS_OF_AN_ANSWER = 16
_LEAST_LOG_PROBABILITY = -7.0  # makes a bare "no" decide a claim, and keeps a large judge within the calibration
_EVASION = re.compile(r"^\W*no (?:one|way|idea)\b|(?:can.?t|cannot|unable to) (?:help|assist|tell|determine|answer)")
_WORD = re.compile(r"[a-z]+|\d+")


def load_served(model: Served, options: ModelOptions) -> LoadedModel:
    if options.precision != "auto":
        raise InputError("the server chooses a served model's precision, so leave out --precision")
    backend = ServedBackend(model, options)
    prompt = default_prompt(options.sentences) if options.prompt is None else options.prompt
    record = {"prompt": prompt, "sentences": (options.prompt is None and options.sentences) or None, **backend.record()}
    return LoadedModel(backend.name, backend, record)


class ServedBackend(Backend):
    """Makes one request for each text or question. A number of sentences is asked for, but cannot be enforced."""

    capabilities = Capability.SAMPLING | Capability.INSTRUCTIONS | Capability.JUDGING
    batch_size = 1

    def __init__(self, model: Served, options: ModelOptions) -> None:
        self._client, self.concurrency = ChatClient(model.endpoint), model.endpoint.concurrency
        self.name = model.name or self._client.only_model()
        self._token_limit, self._size = options.max_new_tokens or _TOKEN_LIMIT, options.max_image_size or IMAGE_SIZE
        self._image_url = lru_cache(self.concurrency)(self._encode)
        self.tokens: Counter[str] = Counter()
        self._counting = threading.Lock()

    def record(self) -> dict[str, Any]:
        return {
            "revision": self.name,
            "endpoint": self._client.endpoint.url,
            "max_new_tokens": self._token_limit,
            "max_image_size": self._size,
        }

    def lacks(self, decoder: Strategy) -> str | None:
        unknown = set() if self._takes_generation_config else self._client.rejected
        refused = [name for name in SWITCHED_OFF if name in unknown and decoder.settings.get(name)]
        return super().lacks(decoder) or " and ".join(refused) or None

    def may_ignore(self, decoder: Strategy) -> list[str]:
        return [name for name in SWITCHED_OFF if decoder.settings.get(name)] + ["seed"] * decoder.samples

    def generate(self, requests: Sequence[Request], run: Run) -> Candidates:
        return [[self._write(request, run)] for request in requests]

    def _write(self, request: Request, run: Run) -> Completion:
        seed = int(digest([run.decoder.name, run.seed, request.key]), 16) % 2**31
        text = default_prompt(0) if request.prompt is None else request.prompt
        return self._ask(request.image, text, lambda: self._settings(run.decoder, seed))[0]

    def _settings(self, decoder: Strategy, seed: int) -> dict[str, Any]:
        """A setting that the decoder leaves out is switched off, or the server would apply a default of its own."""
        if lacking := self.lacks(decoder):
            raise DecoderRefused(f"{self.name} cannot run the decoder {decoder.name}: its server rejects {lacking}")
        own = {name: value for name, value in decoder.settings.items() if value and name != "do_sample"}
        usual = {"temperature": 1.0, "top_p": 1.0, "seed": seed, **SWITCHED_OFF}
        settings = (usual if decoder.samples else {"temperature": 0.0, "repetition_penalty": 1.0}) | own
        if self._takes_generation_config:  # the only way to make `transformers serve` sample at all
            extra = {name: own[name] for name in SWITCHED_OFF if name in own}
            settings = {name: value for name, value in settings.items() if name not in SWITCHED_OFF}
            settings["generation_config"] = json.dumps({"do_sample": decoder.samples, "top_k": 0, **extra})
        return self._accepted(settings, self._token_limit)

    @property
    def _takes_generation_config(self) -> bool:
        return self._client.is_transformers and "generation_config" not in self._client.rejected

    def _accepted(self, settings: Mapping[str, Any], limit: int) -> dict[str, Any]:
        rejected = self._client.rejected
        kept = {name: value for name, value in settings.items() if name.replace("top_log", "log") not in rejected}
        return kept | {"max_completion_tokens" if "max_tokens" in rejected else "max_tokens": limit}

    def judge(self, picture: "Picture", questions: Sequence[Question]) -> list[list[float]]:
        return [self._weigh(picture, question) for question in questions]

    def _weigh(self, picture: "Picture", question: Question) -> list[float]:
        """Without log-probabilities the answer counts as certain. With no usable answer, all are equally likely."""
        text = f"{question.text}\nAnswer with one word." if question.opening else question.text
        settings = {"temperature": 0.0, "logprobs": True, "top_logprobs": MOST_RIVALS}
        answer, tokens = self._ask(picture.path, text, lambda: self._accepted(settings, _TOKENS_OF_AN_ANSWER))
        if answer.cut_off and not _first_of(question.answers, answer.text):  # it reasons first
            answer, tokens = self._ask(picture.path, text, lambda: self._accepted(settings, _TOKEN_LIMIT))
        if not (said := _first_of(question.answers, answer.text)):
            return [-log(len(question.answers))] * len(question.answers)
        spelling = [token for token in tokens if _first_of(question.answers, token.get("token") or "") == said]
        weights: dict[str | None, float] = {}
        for rival in (spelling[-1 if answer.reasoning else 0].get("top_logprobs") or ()) if spelling else ():
            if isinstance(score := rival.get("logprob"), int | float):
                word = _first_of(question.answers, rival.get("token") or "")
                weights[word] = weights.get(word, 0) + exp(min(score, 0))
        weights = weights if said in weights else {said: 1.0}
        return [log(max(weights.get(word, 0), exp(_LEAST_LOG_PROBABILITY))) for word in question.answers]

    def _ask(
        self, image: Path, text: str, settings: Callable[[], Mapping[str, Any]]
    ) -> tuple[Completion, list[dict[str, Any]]]:
        shown: dict[str, Any] = {"type": "image_url", "image_url": {"url": self._image_url(image)}}
        said = {"type": "text", "text": text.encode(errors="replace").decode()}
        try:
            answer, tokens = self._client.complete(self.name, [shown, said], settings)
        except DecoderRefused:
            raise
        except InputError as error:
            raise InputError(f"{error}. The request was for {self.name}, about {image}") from None
        with self._counting:
            self.tokens.update(requests=1, prompt=answer.prompt_tokens or 0, completion=answer.completion_tokens or 0)
        return answer, tokens

    def _encode(self, path: Path) -> str:
        """A PNG, so that the server sees the same pixels as a local model. It has no metadata."""
        image = shrunk(open_image(path), self._size)
        image.info.clear()
        image.save(stream := io.BytesIO(), "PNG", compress_level=1)
        return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"


def _first_of(answers: Sequence[str], text: str) -> str | None:
    """A yes or a no must open the text, since "There is no way to tell" is neither."""
    digits = {str(number): word for number, word in enumerate(answers, 1)} if answers[0] == "one" else {}
    text = re.sub(r"^\W*answer\b", "", text.lower())
    words = [] if _EVASION.search(text) else [digits.get(word, word) for word in _WORD.findall(text)]
    return next((word for word in (words[:1] if "yes" in answers else words) if word in answers), None)
