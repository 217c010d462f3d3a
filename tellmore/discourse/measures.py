"""Tables 4 to 8 of Ilinykh and Dobnik (2022): one value for each sentence of the longest text.

A missing sentence has no phrases. Where an image has several references, or a system several seeds, every text
counts once, and every pair of a generated text and a reference of the same image counts once.
"""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from tellmore.discourse.heatmaps import correlation, heatmap
from tellmore.grounding.links import LinkedText

POSITIONS = range(5)  # the paper's, which every list of values covers
ByImage = Sequence[Sequence[LinkedText]]
"""For each image, its texts."""


@dataclass(frozen=True)
class Profile:
    """What one system's texts, or the references, are like by themselves."""

    texts: int
    present: list[int]  # texts that have this sentence
    noun_phrases: list[float | None]
    linkable: list[int]  # phrases about images whose objects are known
    linked: list[float | None]  # percent of those
    heatmaps: list[np.ndarray]


@dataclass(frozen=True)
class Agreement:
    """How one system's texts compare with the references."""

    over: list[float | None]
    under: list[float | None]
    more: list[int]
    fewer: list[int]
    same: list[int]
    dice: list[float | None]
    dice_pairs: list[int]
    dice_left_out: list[int]  # pairs in which neither sentence has a linked object
    heatmap_r: list[float | None]


def positions_of(*groups: ByImage) -> range:
    """The sentence positions that any of the texts reaches, and at least the paper's five."""
    lengths = (len(text.text.spans) for by_image in groups for some in by_image for text in some)
    return range(max(len(POSITIONS), max(lengths, default=0)))


def dice(generated: Set[object], reference: Set[object]) -> float | None:
    """Sørensen-Dice overlap, which two empty sets do not have."""
    return 2 * len(generated & reference) / (len(generated) + len(reference)) if generated or reference else None


def sentence_dice(
    text: LinkedText, reference: LinkedText, by_head: bool, positions: range | None = None
) -> list[float | None]:
    """At each position, over the two sets of linked objects, or of head nouns."""
    named = LinkedText.heads_in if by_head else LinkedText.objects_in
    return [dice(named(text, at), named(reference, at)) for at in positions or positions_of([[text, reference]])]


def profile(by_image: ByImage, positions: range | None = None) -> Profile:
    """Profiles that are to be compared need the same `positions`."""
    positions = positions or positions_of(by_image)
    texts = [text for some in by_image for text in some]
    grounded = [text for text in texts if text.objects is not None]
    links = [[link for text in grounded for link in text.links_in(position)] for position in positions]
    return Profile(
        texts=len(texts),
        present=[sum(len(text.text.spans) > position for text in texts) for position in positions],
        noun_phrases=[mean([len(text.links_in(position)) for text in texts]) for position in positions],
        linkable=[len(some) for some in links],
        linked=[mean([100 * bool(link.objects) for link in some]) for some in links],
        heatmaps=[heatmap(texts, position) for position in positions],
    )


def agreement(generated: ByImage, references: ByImage, own: Profile, people: Profile) -> Agreement:
    """`own` and `people` are the profiles of `generated` and `references`."""
    positions = range(len(own.present))
    pairs = [
        (ours, theirs) for some, others in zip(generated, references, strict=True) for ours in some for theirs in others
    ]
    by_pair = [sentence_dice(ours, theirs, False, positions) for ours, theirs in pairs if ours.objects is not None]
    counts = [[(len(ours.links_in(at)), len(theirs.links_in(at))) for ours, theirs in pairs] for at in positions]
    overlaps = [[row[at] for row in by_pair] for at in positions]
    return Agreement(
        over=[mean([100 * ours / theirs for ours, theirs in some if ours > theirs > 0]) for some in counts],
        under=[mean([100 * ours / theirs for ours, theirs in some if ours < theirs]) for some in counts],
        more=[sum(ours > theirs for ours, theirs in some) for some in counts],
        fewer=[sum(ours < theirs for ours, theirs in some) for some in counts],
        same=[sum(ours == theirs for ours, theirs in some) for some in counts],
        dice=[mean(some) for some in overlaps],
        dice_pairs=[len(some) - some.count(None) for some in overlaps],
        dice_left_out=[some.count(None) for some in overlaps],
        heatmap_r=[correlation(ours, theirs) for ours, theirs in zip(own.heatmaps, people.heatmaps, strict=True)],
    )


def mean_by_position(values: Sequence[float | None], counts: Sequence[int]) -> float | None:
    """The mean over positions. One past the fifth weighs less the fewer texts reach it, or one long text would rule."""
    weights = [
        1 if at in POSITIONS else min(count / max(*counts[: len(POSITIONS)], 1), 1) for at, count in enumerate(counts)
    ]
    defined = [(value, weight) for value, weight in zip(values, weights, strict=True) if value is not None and weight]
    return fmean(*zip(*defined, strict=True)) if defined else None


def mean(values: Iterable[float | None]) -> float | None:
    """Of the values that are defined."""
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None
