"""Claims that were checked against their image, and a text's faithfulness."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from tellmore.grounding.claims import Claim

VERDICTS = SUPPORTED, UNSURE, UNSUPPORTED = "supported", "unsure", "unsupported"


@dataclass(frozen=True)
class CheckedClaim:
    """A claim with the probability that it is true, and the indices of its boxes among its text's `objects`.

    It is `inherited` if it is unsupported only because a thing that it is about is.
    """

    claim: Claim
    support: float
    verdict: str
    objects: tuple[int, ...] = ()
    inherited: bool = False

    @property
    def is_fault(self) -> bool:
        """Whether its own words are to be marked as wrong."""
        return self.verdict == UNSUPPORTED and not self.inherited


def faithfulness(claims: Sequence[CheckedClaim]) -> float | None:
    """The geometric mean of the claims' support, so that one false claim tells among many true ones."""
    return geometric_mean([checked.support for checked in claims]) if claims else None
