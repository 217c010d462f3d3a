"""Claims that were checked against their image."""

from dataclasses import dataclass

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
