"""Which rows of the data a job works on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

from tellmore.records import Data, Example, in_split, seeded_splits
from tellmore.records.fields import split_name
from tellmore.records.held_out import record_of, splits_as_trained
from tellmore.records.hub_datasets import PendingImages
from tellmore.records.sources import read_data, read_hub_split
from tellmore.records.splits import has_splits, sizes_of
from tellmore.runtime.images import UnreadableImageError, open_image

_DEFAULT_SPLITS = ("test", "validation")
_SENTENCES_WITHOUT_REFERENCES = 5


@dataclass(frozen=True)
class Selection:
    """The `examples` of one `split`, out of `everything`, and what needs saying about the choice."""

    everything: list[Example]
    split: str
    examples: list[Example]
    notes: list[str]


def read_selection(
    data: Data,
    split: str | None,
    limit: int | None,
    model: str | Path | None = None,
    *,
    learns_order: bool = False,
) -> Selection:
    """A `limit` spares what it can: the other splits of a data set on the Hub, and copies of the images past it.

    A job that `learns_order` needs the train split too, if the references are paragraphs.
    """
    pending = PendingImages()
    deferred, everything = pending if limit and not data.regions else None, None
    wanted = (split_name(split),) if split else _DEFAULT_SPLITS
    if deferred is not None and wanted[0] not in ("all", "train"):
        everything = read_hub_split(data, wanted, deferred)
    if everything is None or (learns_order and typical_sentences(everything) > 1):
        everything = read_data(data, deferred)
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
    return next((split for split in _DEFAULT_SPLITS if split in present), only)


def typical_sentences(examples: Sequence[Example]) -> int:
    counts = [len(text.spans) for example in examples for text in example.references]
    return median_low(counts) if counts else _SENTENCES_WITHOUT_REFERENCES
