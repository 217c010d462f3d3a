"""The interface of every back end, and the values that pass through it. It imports no heavy library."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Flag, auto
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest

if TYPE_CHECKING:
    from tellmore.features import Picture
    from tellmore.records import ImageObject

Objects = Sequence[Sequence["ImageObject"]]  # those of each image of a batch
_log = logging.getLogger(__name__)
PRECISIONS = ("auto", "fp32", "bf16", "int8")
IMAGE_SIZE = 1024
"""The longest side, in pixels, of an image for a model whose cost grows with it, or that is served."""


class DecoderRefused(InputError):
    """A decoder that the back end cannot run. A server may show that only when it is asked."""


class Capability(Flag):
    """What a back end can do beyond greedy search. Combine several with `|`."""

    SAMPLING = auto()
    BEAMS = auto()
    LOGITS_PROCESSORS = auto()
    LOG_PROBABILITIES = auto()
    JUDGING = auto()
    INSTRUCTIONS = auto()  # it follows each request's prompt
    CONTEXTS = auto()  # it reads each request's context as an input of its own
    REGIONS = auto()  # it reads region features, which may be precomputed
    ATTENTION_MAPS = auto()
    CONTINUING = auto()  # it goes on from a request's opening, for as many sentences as a run asks

    def __str__(self) -> str:
        return " and ".join(str(member.name).lower().replace("_", " ") for member in self)


@dataclass(frozen=True)
class ModelOptions:
    """The user's settings for a model, which are the keyword arguments of `load_model`."""

    prompt: str | None = None
    sentences: int = 0
    max_new_tokens: int | None = None
    precision: str = "auto"
    keep_encodings: bool = False
    max_image_size: int | None = None


@dataclass(frozen=True)
class Request:
    """An image to write about, with its prompt and its context.

    Args:
        prompt: The whole question for a chat model, including any context that it is to be shown.
        opening: Words that the answer is made to begin with, and that are not part of the text.
        objects: The image's objects, for a decoder that is steered by them.
        sample_key: The request's `key`, if that is not to be the example's id.
    """

    picture: "Picture"
    prompt: str | None = None
    opening: str = ""
    objects: Sequence["ImageObject"] = ()
    sample_key: str | None = None

    @property
    def image(self) -> Path:
        """The image file."""
        return self.picture.path

    @property
    def key(self) -> str:
        """What seeds this request's random stream, together with the run's seed."""
        return self.sample_key or self.picture.example.id

    @property
    def context(self) -> str | None:
        """The caption or paragraph that stands near the image."""
        return self.picture.example.context


@dataclass(frozen=True)
class Completion:
    """One candidate text. It is `cut_off` if it reached the limit on tokens before it ended.

    A server may also give a `refusal` in place of the text, the `reasoning` that preceded it, and the tokens it used.
    """

    text: str
    cut_off: bool = False
    log_probability: float | None = None
    refusal: str | None = None
    reasoning: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


Candidates = list[list[Completion]]  # those of each request of a batch


@dataclass(frozen=True)
class Question:
    """A question about an image, and the one-word `answers` to weigh. They follow the words of `opening`."""

    text: str
    answers: tuple[str, ...] = ("yes", "no")
    opening: str = ""


@dataclass(frozen=True)
class Strategy:
    """What a back end sees of a decoder. `settings` have the names of the arguments of `generate()`."""

    name: str
    description: str
    settings: Mapping[str, Any]

    @property
    def samples(self) -> bool:
        """Whether its texts depend on a seed."""
        return bool(self.settings.get("do_sample"))

    @property
    def beams(self) -> int:
        """The number of beams, which is 1 without beam search."""
        return self.settings.get("num_beams", 1)

    @property
    def needs(self) -> Capability:
        """The capabilities that a back end must have to run it."""
        needs = Capability.SAMPLING if self.samples else Capability.BEAMS if self.beams > 1 else Capability(0)
        return needs | Capability.LOGITS_PROCESSORS if "num_beam_groups" in self.settings else needs

    def logits_processors(self, tokenizer: Any, objects: Objects | None) -> list[Any]:
        """Makes the processors that steer the search for one batch of images."""
        return []


@dataclass(frozen=True)
class Run:
    """One decoder with one seed.

    Args:
        system: The name of its texts: `n50`, or `n50@1` among several seeds.
        count: The number of candidates for each request, which is at most the number of beams.
        log_probabilities: Whether each candidate is to carry the model's own log-probability.
        guidance: Given a tokenizer, makes logits processors that act before the decoder's.
        sentences: How many to write, in place of the model's own number. A model that has none may write fewer.
    """

    decoder: Strategy
    seed: int | None
    system: str
    _: KW_ONLY
    count: int = 1
    log_probabilities: bool = False
    guidance: Callable[[Any], Sequence[Any]] | None = None
    sentences: int | None = None

    def logits_processors(self, tokenizer: Any, requests: Sequence[Request]) -> list[Any]:
        """Makes the processors for one batch, in the order in which they apply."""
        guiding = self.guidance(tokenizer) if self.guidance else ()
        return [*guiding, *self.decoder.logits_processors(tokenizer, [request.objects for request in requests])]


class Backend(ABC):
    """A model that writes texts about images. A subclass implements `generate`, and declares its `capabilities`.

    `notes` are warnings about the pictures that were last prepared. `device` is only recorded in results. With a
    `concurrency` above 1, that many threads call it at once. `tokens` counts what a server has been asked for so far.
    """

    capabilities = Capability(0)
    batch_size = 16
    concurrency = 1
    tokens: Mapping[str, int] = MappingProxyType({})
    device: str | None = None
    notes: Sequence[str] = ()

    @abstractmethod
    def generate(self, requests: Sequence[Request], run: Run) -> Candidates:
        """Writes `run.count` candidates for each request, the best first."""

    def generate_all(self, requests: Sequence[Request], runs: Sequence[Run]) -> Iterator[tuple[Run, Candidates]]:
        """Yields each run with its candidates, in any order. Override it if runs can share work."""
        return ((run, self.generate(requests, run)) for run in runs)

    def judge(self, picture: "Picture", questions: Sequence[Question]) -> list[list[float]]:
        """Gives the log-probability of each answer to each question. Needs `Capability.JUDGING`."""
        raise InputError("this model cannot judge statements. Choose a chat model")

    def attention(self, pictures: Sequence["Picture"], texts: Sequence[str]) -> list[Any]:
        """Gives the attention maps for the words of each picture's text. Needs `Capability.ATTENTION_MAPS`."""
        raise InputError("this model has no attention maps")

    def record(self) -> dict[str, Any]:
        """Gives the back end's own settings that shape its texts. Stored texts are reused only if these are equal."""
        return {}

    def prepare(self, pictures: Sequence["Picture"]) -> list[str]:
        """Does any work that precedes generation, and gives a fingerprint of what the model reads of each picture."""
        if self.can(Capability.CONTEXTS):
            return [digest([picture.digest, picture.example.context]) for picture in pictures]
        return [picture.digest for picture in pictures]

    def truncate(self, text: str, max_tokens: int) -> tuple[str, bool]:
        """Gives the first tokens of a text, and whether it had more. Without a tokenizer, words are counted."""
        words = text.split()
        return " ".join(words[:max_tokens]), len(words) > max_tokens

    def can(self, capability: Capability) -> bool:
        """Whether it has all of these capabilities."""
        return capability in self.capabilities

    def lacks(self, decoder: Strategy) -> str | None:
        """Names what it lacks to run a decoder, or gives None."""
        return str(decoder.needs & ~self.capabilities) or None

    def may_ignore(self, decoder: Strategy) -> list[str]:
        """Names those of a decoder's settings that it passes on, without knowing whether they have an effect."""
        return []


@dataclass(frozen=True)
class LoadedModel:
    """A model's name and back end, with the `record` of its revision and of every setting that shapes its texts."""

    name: str
    backend: Backend
    record: dict[str, Any]

    @property
    def writer(self) -> Backend:
        """Another name for `backend`."""
        return self.backend

    def check_decoders(self, decoders: Iterable[Strategy]) -> None:
        """Raises an `InputError` that names each decoder that the back end cannot run."""
        lacking = {decoder.name: self.backend.lacks(decoder) for decoder in decoders}
        if refused := [f"{name} (which needs {needs})" for name, needs in lacking.items() if needs]:
            raise DecoderRefused(f"{self.name} cannot run the decoder {' or '.join(refused)}. Choose others")

    def log_tokens(self) -> None:
        """Says how many tokens its server has used since it was loaded."""
        if used := self.backend.tokens:
            counts = f"{used['prompt']:,} prompt tokens and {used['completion']:,} completion tokens"
            _log.info("%s used %s in %s requests", self.name, counts, f"{used['requests']:,}")


def check_precision(name: str) -> None:
    if name not in PRECISIONS:
        raise InputError(f"unknown precision {name!r}: choose {', '.join(PRECISIONS)}")
