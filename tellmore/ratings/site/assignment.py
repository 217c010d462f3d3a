"""Which texts a participant gets, and in what order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import NamedTuple

from tellmore.ratings.design import Design


class Slot(NamedTuple):
    """An item, and how many participants have rated it or are about to."""

    item: int
    image: str
    system: str
    load: int


def assign(slots: Sequence[Slot], checks: Sequence[int], design: Design, random: Random) -> list[tuple[int, str]]:
    """The item and the image of each trial, in random order. It is empty once every item has its ratings.

    The items with the fewest ratings go first. Among those, new images and the systems least seen so far are
    preferred; a balanced design takes the systems in turn before all else.
    """
    left = [slot for slot in slots if design.ratings_per_item is None or slot.load < design.ratings_per_item]
    random.shuffle(left)
    queues: dict[str, dict[Slot, int]] = defaultdict(dict)  # each system's items, the least rated first, and their lots
    for lot, slot in sorted(enumerate(left), key=lambda entry: entry[1].load):
        queues[slot.system][slot] = lot
    images: Counter[str] = Counter()
    systems: Counter[str] = Counter()

    def rank(slot: Slot) -> tuple[int, ...]:
        seen = systems[slot.system]
        return design.balanced * seen, slot.load, images[slot.image], seen, queues[slot.system][slot]

    trials: list[tuple[int, str]] = []
    while len(trials) < design.trials - len(checks):
        rivals = [slot for queue in queues.values() for slot in _contenders(queue, images, design)]
        if not rivals:
            break
        chosen = min(rivals, key=rank)
        del queues[chosen.system][chosen]
        trials.append((chosen.item, chosen.image))
        images[chosen.image] += 1
        systems[chosen.system] += 1
    if not trials:
        return []
    spare = sorted({slot.image for slot in slots})
    random.shuffle(spare)
    spare.sort(key=lambda image: images[image])
    trials += [(check, spare[place % len(spare)]) for place, check in enumerate(checks)]
    random.shuffle(trials)
    return trials


def _contenders(queue: Iterable[Slot], shown: Counter[str], design: Design) -> Iterator[Slot]:
    """No item behind the first one with a new image can beat that one, so the rest of a long queue is never read."""
    for slot in queue:
        if design.repeat_images or not shown[slot.image]:
            yield slot
        if not shown[slot.image]:
            break
