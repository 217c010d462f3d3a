"""Writing each image's candidates with every decoder, and keeping them in the cache."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tellmore.backends.interface import Capability, LoadedModel, Request, Run
from tellmore.decoding import Decoder
from tellmore.decoding.decoders import Writers
from tellmore.decoding.generation import generate_missing
from tellmore.describing.purposes import Context, Purpose
from tellmore.describing.results import Candidate, Described
from tellmore.features import Picture
from tellmore.features.cache import Cache
from tellmore.records import ImageObject
from tellmore.runtime.storage import digest
from tellmore.scoring.copying import is_near_copy

_MOST_ROWS = 64  # beams of all images of a batch


@dataclass(frozen=True)
class Subject:
    """An image to describe, with its context, and its objects if they were detected."""

    picture: Picture
    context: Context | None
    objects: Sequence[ImageObject] | None

    @property
    def text(self) -> str:
        return self.context.text if self.context else ""


class _Drafts:
    """The cache of candidates, as a store for the generation loop."""

    def __init__(self, cache: Cache) -> None:
        self.cache, self.folder = cache, cache.folder
        self.found: dict[str, list[Candidate]] = {}

    def missing(self, keys: Iterable[str]) -> set[str]:
        unread = set(keys) - self.found.keys()
        self.found |= {key: [Candidate(**row) for row in rows] for key in unread if (rows := self.cache.read_json(key))}
        return unread - self.found.keys()

    def add(self, texts: Mapping[str, list[Candidate]]) -> None:
        for key, candidates in texts.items():
            self.cache.write_json(key, [candidate.to_json() for candidate in candidates])
        self.found |= texts


class Drafter:
    """Writes up to `count` candidates with each decoder. Samples take the seeds `seed`, `seed + 1` and so on."""

    def __init__(
        self, model: LoadedModel, purpose: Purpose, decoders: Sequence[Decoder], count: int, seed: int
    ) -> None:
        self.model, self.backend, self.purpose, self.decoders = model, model.backend, purpose, decoders
        self.chats = self.backend.can(Capability.INSTRUCTIONS)
        self.weights = purpose.weights if self.chats and self.backend.can(Capability.LOGITS_PROCESSORS) else None
        self._guide: Any = None
        self._writers = Writers(model, decoders)
        run = partial(Run, log_probabilities=self.backend.can(Capability.LOG_PROBABILITIES))
        self.runs: list[Run] = []
        for decoder in decoders:
            if decoder.samples:
                self.runs += [run(decoder, seed + turn, f"{decoder.name}@{seed + turn}") for turn in range(count)]
            else:
                self.runs.append(run(decoder, None, decoder.name, count=min(count, decoder.beams)))

    def describe(self, subjects: Sequence[Subject], cache: Cache, batch_size: int | None) -> list[Described]:
        """Gives each subject's candidates, and writes only those that the cache lacks."""
        inputs = self.backend.prepare([subject.picture for subject in subjects])
        steered = any(decoder.needs_objects for decoder in self.decoders)
        keys = [
            digest([image, repr(subject.context), repr(subject.objects) if steered else None])
            for image, subject in zip(inputs, subjects, strict=True)
        ]
        store, by_key = _Drafts(cache), dict(zip(keys, subjects, strict=True))
        pending = store.missing(keys)
        order = sorted((key for key in by_key if key in pending), key=lambda key: len(by_key[key].text))  # less padding
        most = min(self.backend.batch_size, _MOST_ROWS // max(run.decoder.beams for run in self.runs))
        size = 1 if self.backend.batch_size == 1 else batch_size or most or 1
        batches = [order[start : start + size] for start in range(0, len(order), size)]

        def write(index: int, _: set[str]) -> Iterator[dict[str, list[Candidate]]]:
            yield dict(zip(batches[index], self._draft([by_key[key] for key in batches[index]]), strict=True))

        try:
            generate_missing(
                store, batches, write, min(size, len(order)), "Describing images", self.backend.concurrency
            )
        finally:
            self.model.log_tokens()
        return [
            Described(subject.picture.path, subject.text or None, store.found[key], subject.objects)
            for key, subject in zip(keys, subjects, strict=True)
        ]

    def _draft(self, subjects: Sequence[Subject]) -> list[list[Candidate]]:
        """Writes ranked candidates. One that only repeats its context is written again from the image alone."""
        drafts = self._write(subjects)
        copying = [
            (subject, texts, copies)
            for subject, texts in zip(subjects, drafts, strict=True)
            if self.chats and self.purpose.weights
            if (copies := [at for at, candidate in enumerate(texts) if is_near_copy(candidate.text, subject.text)])
        ]
        if copying:
            again = self._write([replace(subject, context=None) for subject, _, _ in copying])
            for (_, texts, copies), others in zip(copying, again, strict=True):
                for at in copies:
                    texts[at] = others[at]
        return [sorted(texts, key=self._rank) for texts in drafts]

    def _write(self, subjects: Sequence[Subject]) -> list[list[Candidate]]:
        requests, runs = [self._request(subject) for subject in subjects], self.runs
        if self.weights:
            guidance = partial(self._guidance, [subject.text for subject in subjects])
            runs = [replace(run, guidance=guidance) for run in runs]
        found = {run.system: texts for run, texts in self._writers.generate_all(requests, runs)}
        reads_context = self.chats or self.backend.can(Capability.CONTEXTS)
        return [
            [
                Candidate(
                    _tidied(completion.text) if self.weights else completion.text,
                    run.decoder.name,
                    completion.log_probability,
                    completion.cut_off,
                    used_context=bool(reads_context and subject.context),
                    prompt=request.prompt,
                    opening=request.opening or None,
                    refusal=completion.refusal,
                    reasoning=completion.reasoning,
                )
                for run in runs
                for completion in found[run.system][row]
            ]
            for row, (subject, request) in enumerate(zip(subjects, requests, strict=True))
        ]

    def _request(self, subject: Subject) -> Request:
        """Samples are keyed by the image's content, so that they do not depend on the other images."""
        prompt = self.purpose.question(subject.context) if self.chats else self.model.record.get("prompt")
        opening = self.purpose.opening if self.weights else ""
        return Request(subject.picture, prompt, opening, subject.objects or (), sample_key=subject.picture.digest)

    def _guidance(self, contexts: Sequence[str], tokenizer: Any) -> list[Any]:
        from tellmore.describing.guidance import Guide  # it needs torch

        assert self.weights
        self._guide = self._guide or Guide(tokenizer, self.purpose.opening, self.weights)
        return self._guide.processors(contexts)

    def _rank(self, candidate: Candidate) -> tuple[int, bool, bool, float]:
        decoder = [decoder.name for decoder in self.decoders].index(candidate.decoder)
        return decoder, not candidate.text, not candidate.used_context, -(candidate.log_probability or 0.0)


def _tidied(text: str) -> str:
    """Makes a sentence of a text that continued an opening, and closes a quotation in which it ended."""
    text = " ".join(text.split()).lstrip(":,; ")
    return text[:1].upper() + text[1:] + ('"' if text.count('"') % 2 else "")
