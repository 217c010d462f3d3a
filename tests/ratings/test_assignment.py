from collections import Counter
from itertools import product
from random import Random

import pytest

from tellmore.ratings import load_design
from tellmore.ratings.assignment import Slot, assign


def by_brute_force(slots, design, random):
    """Each trial is the best of all the items that are left."""
    left, images, systems = [slot for slot in slots if slot.load < design.ratings_per_item], Counter(), Counter()
    random.shuffle(left)

    def rank(slot):
        return design.balanced * systems[slot.system], slot.load, images[slot.image], systems[slot.system]

    while left and images.total() < design.trials:
        yield (chosen := min(left, key=rank)).item
        images[chosen.image] += 1
        systems[chosen.system] += 1
        left = [slot for slot in left if slot != chosen and (design.repeat_images or slot.image != chosen.image)]


@pytest.mark.parametrize(("balanced", "repeat_images"), list(product([False, True], repeat=2)))
def test_the_queues_choose_what_a_search_of_all_items_would(balanced, repeat_images):
    design = load_design(trials=7, balanced=balanced, repeat_images=repeat_images)
    for seed in range(100):
        random = Random(seed)
        pairs = product("abcdefghij"[: random.randint(1, 10)], "xyz")
        slots = [Slot(item, *pair, random.randint(0, 3)) for item, pair in enumerate(pairs)]
        chosen = sorted(item for item, _ in assign(slots, [], design, Random(seed)))
        assert chosen == sorted(by_brute_force(slots, design, Random(seed)))
