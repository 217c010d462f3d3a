"""From a text and its image to verdicts: split it into claims, find their boxes, ask the judge, weigh the evidence."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from tellmore.backends.endpoint import ModelLike, Served
from tellmore.features import Picture
from tellmore.grounding.claims import Claim, ClaimKey, claims_of, existence, sentence_claims
from tellmore.grounding.links import MIN_SCORE, Link, LinkedText
from tellmore.grounding.open_linker import OpenLinker
from tellmore.grounding.reading import ReadText
from tellmore.grounding.verdicts import UNSUPPORTED, CheckedClaim
from tellmore.records import ImageObject, Text
from tellmore.runtime.devices import on_device
from tellmore.verification import evidence
from tellmore.verification.calibration import Calibration
from tellmore.verification.gist import Gist
from tellmore.verification.judge import DEFAULT_JUDGE, Judge

_log = logging.getLogger(__name__)


class Verifier(OpenLinker):
    """The open linker, with a verdict on each claim. A phrase is `unsupported` exactly if its thing's claim is.

    Args:
        judge: A chat model that reads images, as `load_model` names it.
        detector: An OWL-ViT or OWLv2.
        precision: A local judge's. `bf16` is faster on hardware that has it, and changes supports slightly.
    """

    activity = "Checking images"

    def __init__(
        self,
        judge: ModelLike | None = None,
        detector: str | None = None,
        device: str | None = None,
        precision: str = "fp32",
    ) -> None:
        with on_device(device):
            super().__init__(detector=detector)
            self.calibration, self.judge = Calibration.load(), Judge(judge or DEFAULT_JUDGE, precision)
            self.gist = Gist()
        fitted_on, models = (self.calibration.judge, self.calibration.detector), (self.judge.name, self.detector.name)
        self._notes = []
        if models != fitted_on or isinstance(judge, Served):
            self._notes.append(
                f"The probabilities are calibrated for a local {' with '.join(fitted_on)}. With {' and '.join(models)} "
                "they still rank claims, but may be too high or too low, and so may the number of unsupported claims."
            )
            _log.warning("%s", self._notes[0])

    @property
    def notes(self) -> list[str]:
        """Warnings about the models, and about the claims checked so far."""
        return [*self._notes, *self.judge.notes]

    def report_use(self) -> dict[str, object]:
        """Logs what a served judge was asked and left unanswered, and gives the tokens that it used for results."""
        self.judge.model.log_tokens()
        for note in self.judge.notes:
            _log.warning("%s", note)
        return {"judge_tokens": dict(used)} if (used := self.judge.model.backend.tokens) else {}

    def record(self) -> dict[str, object]:
        judge = {"name": self.judge.name, **self.judge.record}
        return super().record() | {"judge": judge, "gist": self.gist.record(), "calibration": self.calibration.record()}

    def evidence(self, picture: Picture, claims: Sequence[Claim]) -> dict[ClaimKey, dict[str, float]]:
        """The evidence for each claim, and for each thing that one is about, by the claim's `key`."""
        distinct = {asked.key: asked for claim in claims for asked in (claim, *map(existence, claim.things))}
        asked = [question for claim in distinct.values() for question in evidence.questions(claim).values()]
        answers = self.judge.ask(picture, asked)
        self.detector.embed(phrase for claim in distinct.values() for phrase in evidence.phrases(claim))
        search = self.detector.search(picture)
        return {key: evidence.gather(claim, answers, search) for key, claim in distinct.items()}

    def link(
        self,
        texts: Sequence[Text],
        objects: Sequence[Sequence[ImageObject] | None],
        vocabulary: Collection[str] | None = None,
        min_score: float = MIN_SCORE,
        pictures: Sequence[Picture | None] = (),
    ) -> list[LinkedText]:
        """Links and checks each text against the picture at the same index."""
        linked = super().link(texts, objects, vocabulary, min_score, pictures)
        self.judge.require_answers()
        return linked

    def link_one(self, picture: Picture | None, texts: Sequence[ReadText]) -> list[LinkedText]:
        linked = super().link_one(picture, texts)
        if picture is None:
            return linked
        claims = [claims_of(text) for text in texts]
        sentences = [sentence_claims(*pair) for pair in zip(texts, claims, strict=True)]
        whole = [claim for some in sentences for claim in some if claim]
        found = self.evidence(picture, [*chain.from_iterable(claims), *whole])
        judged = [self._judged(*parts, found) for parts in zip(linked, claims, sentences, strict=True)]
        gists = iter(self.gist.of(picture, [text.text for text in judged if len(text.claims or ()) > 1]))
        return [replace(text, gist=next(gists)) if len(text.claims or ()) > 1 else text for text in judged]

    def _judged(
        self,
        text: LinkedText,
        claims: Sequence[Claim],
        sentences: Sequence[Claim | None],
        found: Mapping[ClaimKey, Mapping[str, float]],
    ) -> LinkedText:
        calibration, boxes = self.calibration, {link.phrase.start: link.objects for link in text.mentions}
        checked, absent = [], set()
        for claim in claims:
            there = [calibration.support(existence(thing), found) for thing in claim.things]
            lacking = [calibration.verdict("object", probability) == UNSUPPORTED for probability in there]
            support = calibration.support(claim, found)
            verdict = calibration.verdict(claim.form, support)
            absent |= {start for start, lacks in zip(claim.mentions, lacking, strict=False) if lacks}
            objects = dict.fromkeys(index for start in claim.mentions if start not in absent for index in boxes[start])
            inherited = verdict == UNSUPPORTED and claim.form != "object" and any(lacking)
            checked.append(CheckedClaim(claim, support, verdict, tuple(objects), inherited))
        supports = tuple(calibration.support(whole, found) if whole else None for whole in sentences)
        links, pronouns = (tuple(_following(some, text, absent)) for some in (text.links, text.pronouns))
        return replace(text, links=links, pronouns=pronouns, claims=tuple(checked), sentence_support=supports)


def _following(links: Sequence[Link], text: LinkedText, absent: set[int]) -> Iterator[Link]:
    """Takes the boxes from each mention of an absent thing. A phrase that only lacks a box is no longer accused."""
    invented = {(link.thing, link.objects) for link in text.mentions if link.phrase.start in absent}
    for link in links:
        is_absent = link.phrase.start in absent or (bool(link.again) and (link.thing, link.objects) in invented)
        yield replace(link, objects=() if is_absent else link.objects, known=is_absent or bool(link.objects))
