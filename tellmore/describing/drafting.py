"""Candidates for a batch of images, from every decoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tellmore.backends.guidance import Guide
from tellmore.backends.prompted_writer import PromptedWriter
from tellmore.backends.writer import Writer
from tellmore.decoding.presets import Decoder, Run
from tellmore.describing.purposes import Context, Purpose
from tellmore.describing.results import Candidate
from tellmore.features import Picture
from tellmore.records import ImageObject
from tellmore.scoring.copying import is_near_copy


@dataclass(frozen=True)
class Subject:
    picture: Picture
    context: Context | None
    objects: Sequence[ImageObject] | None

    @property
    def text(self) -> str:
        return self.context.text if self.context else ""


def most_candidates(decoder: Decoder, wanted: int) -> int:
    """A search has one text for each beam."""
    return wanted if decoder.samples else min(wanted, decoder.settings.get("num_beams", 1))


class Drafter:
    def __init__(self, writer: Writer, purpose: Purpose, decoders: Sequence[Decoder], count: int, seed: int) -> None:
        self.writer, self.purpose, self.decoders, self.count, self.seed = writer, purpose, decoders, count, seed
        self.chat = writer if isinstance(writer, PromptedWriter) and writer.chats else None
        weights = purpose.weights
        self.guide = Guide(writer.tokenizer, purpose.opening, weights) if self.chat and weights else None

    def draft(self, subjects: Sequence[Subject]) -> list[list[Candidate]]:
        """Under guidance, a text that still only repeats its context gives way to one written from the image alone."""
        drafts = self._write(subjects)
        copying = [
            (subject, texts, copies)
            for subject, texts in zip(subjects, drafts, strict=True)
            if self.guide
            if (copies := [at for at, one in enumerate(texts) if is_near_copy(one.text, subject.text)])
        ]
        if copying:
            again = self._write([replace(subject, context=None) for subject, _, _ in copying])
            for (_, texts, copies), others in zip(copying, again, strict=True):
                for at in copies:
                    texts[at] = others[at]
        return [self._ranked(texts) for texts in drafts]

    def _write(self, subjects: Sequence[Subject]) -> list[list[Candidate]]:
        pictures = [subject.picture for subject in subjects]
        requests = [self.purpose.request(subject.context) for subject in subjects]
        inputs = self.chat.encode(pictures, requests) if self.chat else self.writer.encode(pictures)
        options: dict[str, Any] = {"objects": [subject.objects for subject in subjects]}
        if self.guide:
            options["guidance"] = partial(self.guide.processors, [subject.text for subject in subjects])
        digests = [picture.digest for picture in pictures]  # so that a sample does not depend on the other images
        drafts: list[list[Candidate]] = [[] for _ in subjects]
        for run, count in self._runs():
            found = self.writer.candidates(inputs, run, digests, count=count, **options)
            for draft, subject, request, texts in zip(drafts, subjects, requests, found, strict=True):
                draft += [
                    Candidate(
                        _tidied(written.text) if self.guide else written.text,
                        run.decoder.name,
                        log_probability,
                        written.cut_off,
                        used_context=bool((self.chat or self.writer.reads_context) and subject.context),
                        prompt=request.prompt if self.chat else self.writer.record().get("prompt"),
                        opening=request.opening if self.chat and request.opening else None,
                    )
                    for written, log_probability in texts
                ]
        return drafts

    def _runs(self) -> list[tuple[Run, int]]:
        """Each with the number of texts to take from it. Samples come from the seeds `seed`, `seed + 1` and so on."""
        runs = []
        for decoder in self.decoders:
            if decoder.samples:
                runs += [(Run(decoder, self.seed + turn, decoder.name), 1) for turn in range(self.count)]
            else:
                runs.append((Run(decoder, None, decoder.name), most_candidates(decoder, self.count)))
        return runs

    def _ranked(self, texts: Sequence[Candidate]) -> list[Candidate]:
        order = [decoder.name for decoder in self.decoders]
        return sorted(texts, key=lambda one: (order.index(one.decoder), not one.used_context, -one.log_probability))


def _tidied(text: str) -> str:
    """As a sentence of its own. The full stop that ends a text may have come inside a quotation."""
    text = " ".join(text.split()).lstrip(":,; ")
    return text[:1].upper() + text[1:] + '"' * (text.count('"') % 2)
