"""From evidence to a probability and a verdict. `benchmarks/fit_verifier.py` fits the weights in `calibration.json`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from importlib.resources import files
from math import prod

from scipy.special import expit

from tellmore.grounding.claims import Claim, ClaimKey, existence
from tellmore.grounding.verdicts import SUPPORTED, UNSUPPORTED, UNSURE
from tellmore.runtime.storage import digest

_LEAST_SUPPORT = 0.0001


@dataclass(frozen=True)
class Calibration:
    """A logistic regression for each form of claim, and the thresholds of the verdicts.

    Args:
        unsupported_below: The support below which an `object` claim is unsupported, and that for any other `detail`.
        weights: For each form, the weight of each piece of evidence, and a `bias`.
        at_chance: The forms whose evidence is no better than chance, and which are therefore always unsure.
    """

    judge: str
    detector: str
    unsupported_below: Mapping[str, float]
    supported_from: float
    at_chance: list[str]
    weights: Mapping[str, Mapping[str, float]]

    @classmethod
    def load(cls) -> "Calibration":
        return cls(**json.loads((files("tellmore.verification") / "calibration.json").read_bytes()))

    def record(self) -> dict[str, object]:
        thresholds = {"unsupported_below": self.unsupported_below, "supported_from": self.supported_from}
        return {"digest": digest(asdict(self)), **thresholds}

    def probability(self, form: str, evidence: Mapping[str, float]) -> float:
        """That a claim of this form is true, given that the things it is about are there."""
        weights = self.weights[form]
        return float(expit(weights["bias"] + sum(weights[name] * value for name, value in evidence.items())))

    def support(self, claim: Claim, evidence: Mapping[ClaimKey, Mapping[str, float]]) -> float:
        """That the claim is true and its things are there. `evidence` is what `Verifier.evidence` gives."""
        parts = dict.fromkeys(part.key for part in (claim, *map(existence, claim.things)))
        product = prod(self.probability(form, evidence[form, question]) for form, question in parts)
        return max(round(product, 6), _LEAST_SUPPORT)

    def verdict(self, form: str, support: float) -> str:
        if form in self.at_chance:
            return UNSURE
        if support < self.unsupported_below["object" if form == "object" else "detail"]:
            return UNSUPPORTED
        return SUPPORTED if support >= self.supported_from else UNSURE
