"""Which texts a participant gets, and in what order."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from tellmore.ratings.design import Design


@dataclass(frozen=True)
class Slot:
    """An item, and how many participants have rated it or are about to."""

    item: int
    image: str
    system: str
    load: int


def open_slots(slots: Sequence[Slot], design: Design) -> list[Slot]:
    return [slot for slot in slots if design.ratings_per_item is None or slot.load < design.ratings_per_item]


def assign(slots: Sequence[Slot], checks: Sequence[int], design: Design, random: Random) -> list[tuple[int, str]]:
    """The item and the image of each trial, in random order. It is empty once every item has its ratings.

    The items with the fewest ratings go first. Among those, new images and the systems least seen so far are
    preferred; a balanced design takes the systems in turn before all else.
    """
    left = open_slots(slots, design)
    random.shuffle(left)
    images: Counter[str] = Counter()
    systems: Counter[str] = Counter()
    trials: list[tuple[int, str]] = []
    while left and len(trials) < design.trials - len(checks):
        chosen = min(
            left,
            key=lambda slot: (
                design.balanced * systems[slot.system],
                slot.load,
                images[slot.image],
                systems[slot.system],
            ),
        )
        trials.append((chosen.item, chosen.image))
        images[chosen.image] += 1
        systems[chosen.system] += 1
        left = [slot for slot in left if slot is not chosen and (design.repeat_images or slot.image != chosen.image)]
    if not trials:
        return []
    spare = sorted({slot.image for slot in slots})
    random.shuffle(spare)
    spare.sort(key=lambda image: images[image])
    trials += [(check, spare[place % len(spare)]) for place, check in enumerate(checks)]
    random.shuffle(trials)
    return trials
