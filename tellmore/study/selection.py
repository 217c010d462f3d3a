"""Which rows of the data a job works on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tellmore.images import UnreadableImageError, open_image
from tellmore.records import Data, Example, in_split, seeded_splits
from tellmore.records.fields import split_name
from tellmore.records.held_out import record_of, splits_as_trained
from tellmore.records.hub_datasets import PendingImages
from tellmore.records.sources import read_data
from tellmore.records.splits import has_splits, sizes_of


@dataclass(frozen=True)
class Selection:
    """The `examples` of one `split`, out of `everything`, and what needs saying about the choice."""

    everything: list[Example]
    split: str
    examples: list[Example]
    notes: list[str]


def read_selection(
    data: Data, data_dir: str | Path | None, split: str | None, limit: int | None, model: str | Path | None = None
) -> Selection:
    """Of the images inside a data set, only those up to the split's first `limit` usable ones get a file."""
    pending = PendingImages()
    everything = read_data(data, data_dir, pending if limit and not data.regions else None)
    if pending and model and not has_splits(everything) and record_of(model):
        pending.copy(everything)  # a checkpoint knows its training images by their content
    chosen, usable = select(everything, data, split, model), 0
    for example in chosen.examples:
        if not pending or usable == limit:
            break
        pending.copy([example])
        with suppress(UnreadableImageError):
            usable += bool(example.image and open_image(example.image))
    return chosen


def select(everything: list[Example], data: Data, split: str | None, model: str | Path | None = None) -> Selection:
    """Data without splits is used whole, unless a split is asked for or `model` was trained on a part of it."""
    notes = []
    if not has_splits(everything) and split_name(split or "") != "all":
        if drawn := model and splits_as_trained(model, everything):
            everything, how = drawn, "those that the model's training drew"
        elif split:
            everything, how = seeded_splits(everything, data.split_seed), f"drawn with the seed {data.split_seed}"
        if has_splits(everything):
            notes.append(
                f"The data has no splits, so they are {how}: {sizes_of(everything)}. --split all takes every row."
            )
    split = split or _default_split(everything)
    if split != "all" and (unassigned := sum(example.split is None for example in everything)):
        notes.append(f"{unassigned:,} rows have no split, and are left out. --split all takes every row.")
    return Selection(everything, split, in_split(everything, split, data), notes)


def _default_split(examples: Sequence[Example]) -> str:
    present = {example.split for example in examples}
    only = (next(iter(present)) or "all") if len(present) == 1 else "test"
    return next((split for split in ("test", "validation") if split in present), only)
