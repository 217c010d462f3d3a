"""Train, validation and test, 80/10/10 by images, with each article in one split."""

from collections import Counter
from collections.abc import Sequence

from tellmore.corpus.building.results import Entry
from tellmore.pages.faults import words_of
from tellmore.runtime.storage import digest

SPLITS = ("train", "val", "test")
_HELD_OUT_SHARE = 0.1


def bound_to_train(entries: Sequence[Entry]) -> set[str]:
    """The articles with a repeated image, or with a caption that equals its description."""
    uses = Counter(identity for entry in entries for identity in entry.identities)
    return {
        entry.article_id
        for entry in entries
        if any(uses[identity] > 1 for identity in entry.identities)
        or words_of(entry.texts.description) == words_of(entry.texts.caption)
    }


def assign_splits(entries: Sequence[Entry], seed: int) -> dict[str, str]:
    """The split of each article. The order of the pages makes no difference."""
    sizes = Counter(entry.article_id for entry in entries)
    splits = dict.fromkeys(sizes, "train")
    free = sorted(sizes.keys() - bound_to_train(entries), key=lambda article: digest([seed, article]))
    wanted, held = _HELD_OUT_SHARE * len(entries), dict.fromkeys(SPLITS[1:], 0)
    for article in free:
        split = min(held, key=held.__getitem__)
        if held[split] + sizes[article] / 2 < wanted:  # it brings the split nearer to its share
            splits[article] = split
            held[split] += sizes[article]
    for split in (name for name, size in held.items() if not size):  # a small corpus still gets all three
        spare = [article for article in free if splits[article] == "train"]
        if spare and Counter(splits.values())["train"] > 1:
            splits[min(spare, key=sizes.__getitem__)] = split
    return splits
