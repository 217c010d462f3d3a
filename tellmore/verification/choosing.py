"""The decoder `vf`: the model proposes several next sentences, and the verifier chooses among them."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import log1p
from typing import Any

from tellmore.backends.interface import Candidates, Capability, Completion, LoadedModel, Request, Run, Strategy
from tellmore.features import Picture
from tellmore.features.images import picture_at
from tellmore.grounding.claims import Claim, ClaimKey, claims_of, existence
from tellmore.records import Text
from tellmore.records.sentences import sentence_ends, sentence_spans
from tellmore.runtime.devices import requested_device
from tellmore.runtime.errors import InputError
from tellmore.verification.verifier import Verifier

_GREEDY = Strategy("g", "greedy search", {"do_sample": False})


class VerifiedWriter:
    """Proposes the greedy continuation and some samples. A model that cannot continue a text proposes whole ones.

    Args:
        steering: `samples` is their number, `detail` the weight of a claim that names no new thing, and `greedy_lead`
            how much more a sample must be worth than the greedy proposal.
    """

    def __init__(self, model: LoadedModel, steering: Mapping[str, Any], verifier: Verifier | None) -> None:
        self._model, self._steering, self._given = model, steering, verifier
        self._device = requested_device()
        self._checking = threading.Lock()  # a server is asked from several threads

    @cached_property
    def _verifier(self) -> Verifier:
        return self._given or Verifier(device=self._device)

    def __call__(self, requests: Sequence[Request], run: Run) -> Candidates:
        pictures = [_with_pixels(request.picture) for request in requests]
        if self._model.backend.can(Capability.CONTINUING):
            return [[text] for text in self._by_sentence(requests, pictures, run)]
        proposals = self._propose(requests, replace(run, count=1), 0)
        return [[_charged(self._best(picture, "", own), own)] for picture, own in zip(pictures, proposals, strict=True)]

    def _by_sentence(self, requests: Sequence[Request], pictures: Sequence[Picture], run: Run) -> list[Completion]:
        """Each text gets as many sentences as greedy search would write, unless the model ends it without a stop."""
        backend, record = self._model.backend, self._model.record
        lengths = [record.get("sentences") or 0] * len(requests)
        if not lengths[0]:
            plain = backend.generate(requests, Run(_GREEDY, None, "g", guidance=run.guidance))
            lengths = [len(sentence_spans(best.text)) or 1 for (best,) in plain]
        texts = [Completion("")] * len(requests)
        for step in range(max(lengths)):
            if not (rows := [row for row, length in enumerate(lengths) if step < length and not texts[row].cut_off]):
                break
            begun = [replace(requests[row], opening=_joined(requests[row].opening, texts[row].text)) for row in rows]
            # Guidance is made for the whole batch, and for the start of a text.
            one = replace(run, count=1, sentences=1, guidance=None if step else run.guidance)
            for row, request, own in zip(rows, begun, self._propose(begun, one, step), strict=True):
                best = self._best(pictures[row], request.opening, own)
                whole = _joined(texts[row].text, best.text)
                kept, is_long = backend.truncate(whole, record.get("max_new_tokens") or len(whole))
                texts[row] = Completion(kept, True) if is_long else Completion(whole, best.cut_off)
                if not (record.get("sentences") or sentence_ends(best.text)):  # the model has ended its text
                    lengths[row] = 0
        return texts

    def _propose(self, requests: Sequence[Request], run: Run, step: int) -> Candidates:
        """The greedy proposal comes first."""
        run, decoder = replace(run, log_probabilities=False), run.decoder
        runs = [replace(run, decoder=_GREEDY, seed=None, system="g")] + [
            replace(run, decoder=Strategy(name, decoder.description, decoder.settings), system=name)
            for number in range(self._steering["samples"])
            for name in [f"{decoder.name}-{step}-{number}"]  # which seeds the sample
        ]
        found = {own.system: texts for own, texts in self._model.backend.generate_all(requests, runs)}
        return [[found[own.system][row][0] for own in runs] for row in range(len(requests))]

    def _best(self, picture: Picture, before: str, proposals: Sequence[Completion]) -> Completion:
        """A proposal that is whole goes first, then one that says something new, and then the one worth most."""
        with self._checking:
            verifier = self._verifier
            read = verifier.read([Text(before), *(Text(_joined(before, one.text)) for one in proposals)])
            earlier, *whole = map(claims_of, read)
            own = [[claim for claim in claims if claim.focus[0] >= len(before)] for claims in whole]
            evidence = verifier.evidence(picture, [claim for claims in own for claim in claims])
            verifier.judge.require_answers()
        said = {part.key for claim in earlier for part in (claim, *map(existence, claim.things))}

        def rank(at: int) -> tuple[bool, bool, float]:
            supports = {claim: verifier.calibration.support(claim, evidence) for claim in own[at]}
            gain, risk = _gain_and_risk(supports, said, self._steering["detail"])
            lead = self._steering["greedy_lead"] * (at == 0)
            return bool(proposals[at].text) and not proposals[at].cut_off, gain > 0, log1p(gain) - risk + lead

        return proposals[max(range(len(proposals)), key=rank)]


def _gain_and_risk(supports: Mapping[Claim, float], said: set[ClaimKey], detail: float) -> tuple[float, float]:
    """The expected number of true claims that are new, and that of false claims."""
    distinct = {claim.key: (1 if claim.form == "object" else detail, value) for claim, value in supports.items()}
    gain = sum(weight * support for key, (weight, support) in distinct.items() if key not in said)
    return gain, sum(weight * (1 - support) for weight, support in distinct.values())


def _joined(start: str, rest: str) -> str:
    return f"{start} {rest}".strip()


def _charged(best: Completion, proposals: Sequence[Completion]) -> Completion:
    """Gives the chosen text the tokens that a server used for all proposals."""
    if best.completion_tokens is None:
        return best
    prompt = sum(one.prompt_tokens or 0 for one in proposals)
    return replace(best, prompt_tokens=prompt, completion_tokens=sum(one.completion_tokens or 0 for one in proposals))


def _with_pixels(picture: Picture) -> Picture:
    example = picture.example
    if not example.regions:
        return picture
    if not (example.image and example.image.is_file()):
        raise InputError(f"{example.origin}: the decoder vf checks texts against the image, and there are only regions")
    return picture_at(example.image)
