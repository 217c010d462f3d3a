"""Grounding and structure over many images, each with its count, and with the statistics that give intervals."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tellmore.discourse import tallies
from tellmore.discourse.measures import ByImage, mean, positions_of
from tellmore.discourse.sentence_order import SentenceOrder
from tellmore.grounding.links import STATUSES
from tellmore.grounding.relations import RELATIONS
from tellmore.scoring.measurement import Statistics
from tellmore.scoring.scores import Scores, summarize
from tellmore.scoring.significance import intervals


@dataclass(frozen=True)
class Rates:
    """Measures with one row for each image, which is the unit that intervals and tests resample."""

    statistics: Mapping[str, Statistics]

    @classmethod
    def of(cls, names: Sequence[str], by_image: Sequence[Sequence[Mapping[str, tallies.Tally]]]) -> "Rates":
        def summed(name: str) -> np.ndarray:
            return np.array([np.sum([tally[name] for tally in some] or [(0, 0)], axis=0) for some in by_image], float)

        return cls({name: Statistics(summed(name).reshape(-1, 2), _quotient) for name in names})

    @property
    def values(self) -> dict[str, float | None]:
        return {name: defined(part.corpus) for name, part in self.statistics.items()}

    @property
    def counts(self) -> dict[str, int]:
        """What each is a share or a mean of: phrases, texts, kinds of object, relations, pairs or moves."""
        return {name: int(part.table[:, 1].sum()) for name, part in self.statistics.items()}

    @property
    def rows(self) -> dict[str, list[float | None]]:
        return {name: [defined(value) for value in part.rows] for name, part in self.statistics.items()}

    def as_scores(self, names: Collection[str] | None = None) -> Scores:
        """Those of `names` that are defined, for `tellmore.scoring.intervals` and `compare`."""
        kept = [name for name, value in self.values.items() if value is not None and (names is None or name in names)]
        return summarize([{name: self.statistics[name] for name in kept}], dict.fromkeys(kept, ""), (), "")

    def to_json(self) -> dict[str, object]:
        scores = self.as_scores()
        return {**self.values, "intervals": intervals(scores) if scores.corpus else {}, "counts": self.counts}


def defined(value: np.ndarray | float) -> float | None:
    return None if np.isnan(value) else float(value)


def _quotient(sums: np.ndarray) -> np.ndarray:
    return np.divide(sums[..., 0], sums[..., 1], out=np.full(sums.shape[:-1], np.nan), where=sums[..., 1] != 0)


def grounding_rates(by_image: ByImage) -> Rates:
    return Rates.of(tallies.GROUNDING, [[tallies.grounding(text) for text in some] for some in by_image])


def structure_rates(by_image: ByImage, references: ByImage, order: SentenceOrder | None = None) -> Rates:
    """A text is never compared with itself, so the references can be given as both arguments."""
    rows = [
        [tallies.structure(text, [other for other in others if other is not text]) for text in some]
        for some, others in zip(by_image, references, strict=True)
    ]
    if order is None:
        return Rates.of(tallies.STRUCTURE, rows)
    scores = order.score([text.text for some in by_image for text in some])
    for row, score in zip((row for some in rows for row in some), scores, strict=True):
        row["sentence_order"] = (0, 0) if score is None else (score, 1)
    return Rates.of((*tallies.STRUCTURE, "sentence_order"), rows)


def count_statuses(by_image: ByImage) -> dict[str, int]:
    """Phrases about the images whose objects are known."""
    counts = [tallies.status_counts(text) for some in by_image for text in some if text.objects is not None]
    return {status: sum(count[status] for count in counts) for status in STATUSES}


def count_relations(by_image: ByImage) -> dict[str, dict[str, int]]:
    """For each relation: how often it is stated, how often both sides have a box, and how often the boxes agree."""
    found = Counter(pair for some in by_image for text in some for pair in text.relations)
    return {
        name: {
            "stated": found[name, True] + found[name, False] + found[name, None],
            "checked": found[name, True] + found[name, False],
            "true": found[name, True],
        }
        for name in RELATIONS
    }


def structure_by_sentence(by_image: ByImage, positions: range | None = None) -> dict[str, list[float | None]]:
    """The mean numbers of new and repeated mentions, and the mean shift of attention, at each position."""
    texts = [text for some in by_image for text in some]
    positions = positions or positions_of(by_image)
    mentions = Counter(pair for text in texts for pair in text.novelty)
    shifts = [text.attention_shifts for text in texts]
    return {
        "new_mentions": [mentions[at, True] / len(texts) if texts else None for at in positions],
        "repeated_mentions": [mentions[at, False] / len(texts) if texts else None for at in positions],
        "attention_shift": [mean(some[at] for some in shifts if len(some) > at) for at in positions],
    }
