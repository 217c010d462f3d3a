import sqlite3
from collections import Counter
from contextlib import closing
from itertools import product
from random import Random

import pytest

from tellmore.ratings import load_design, prepare
from tellmore.ratings.site import participants
from tellmore.ratings.site.assignment import ItemLoad, assign, least_rated
from tellmore.ratings.site.database import Database
from tellmore.ratings.site.participants import Arrival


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
        slots = [ItemLoad(item, *pair, random.randint(0, 3)) for item, pair in enumerate(pairs)]
        chosen = sorted(item for item, _ in assign(slots, [], design, Random(seed)))
        assert chosen == sorted(by_brute_force(slots, design, Random(seed)))


def test_the_tally_offers_the_least_loaded_items_of_a_count_of_all_trials(predictions, database):
    """Simulated raters stop anywhere, and now and then another connection makes all of them silent."""
    all_loads = """SELECT system, items.number, count(CASE WHEN answered_at OR active_at THEN 1 END) FROM items
        LEFT JOIN trials ON item = items.number LEFT JOIN participants ON participant = participants.number
        GROUP BY 2"""
    random = Random(0)
    with closing(Database(prepare(predictions, database=database, systems=["decoder0"], trials=4))) as stored:
        for name in map(str, range(40)):
            participants.enrol(stored, Arrival(name))
            for _ in range(random.choice([1, 4, 4, 4])):
                participants.save_trial(stored, participants.with_id(stored, name), {}, False)
            if random.random() < 0.2:
                with closing(sqlite3.connect(database)) as other, other:
                    other.execute("UPDATE participants SET active_at = 0")
            with stored.transaction() as connection:
                offered = {slot.item: slot.load for slot in least_rated(connection, stored.design)}
            for system in ("decoder0", "reference"):
                loads = {item: load for its, item, load in stored.rows(all_loads) if its == system}
                own = {item: load for item, load in offered.items() if item in loads}
                assert own.items() < loads.items()
                assert sorted(own.values())[:4] == sorted(loads.values())[:4]
