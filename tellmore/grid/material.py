"""The images with their descriptions, captions and paragraphs, and the examples of each cell."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tellmore.features import Picture, require_inputs
from tellmore.grid.design import Cell, Condition, Design
from tellmore.records import Data, Example, Text, in_split, read_examples, seeded_splits
from tellmore.runtime.errors import InputError, some_of

SCORED_SPLITS = ("test", "validation")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Material:
    """`pictures` are the same rows for each model, some with that model's own regions. `texts` are by kind and id."""

    name: str
    pictures: Mapping[str, Sequence[Picture]]
    texts: Mapping[str, Mapping[str, str]]
    prompted: Collection[str] = ()  # the names of the models that are not trained

    def examples(self, condition: Condition, split: str) -> list[Example]:
        """As they are scored."""
        return [
            item.example for item in self._posed(next(iter(self.pictures)), condition) if item.example.split == split
        ]

    def of_cell(self, cell: Cell) -> list[Picture]:
        """In a control, each training row gets the context or the image of another.

        A model that is not trained gets other rows' contexts when it writes.
        """
        pictures, row = self._posed(cell.model, cell.condition), cell.condition
        if not (row.random_context or row.shuffled_images):
            return pictures
        mixed, pairs = list(pictures), list[tuple[int, int]]()
        for split in SCORED_SPLITS if cell.model in self.prompted else ["train"]:
            places = [place for place, picture in enumerate(pictures) if picture.example.split == split]
            order = np.random.default_rng(cell.seed).permutation(places).tolist()
            pairs += zip(order, [*order[1:], order[0]], strict=True)
        for place, other in pairs:
            own, given = pictures[place].example, pictures[other].example
            if row.random_context:
                mixed[place] = replace(pictures[place], example=replace(own, context=given.context))
            else:
                seen = replace(own, image=given.image, objects=given.objects, regions=given.regions)
                mixed[place] = replace(pictures[other], example=seen)
        return mixed

    def _posed(self, model: str, condition: Condition) -> list[Picture]:
        targets, contexts = self.texts[condition.target], self.texts.get(condition.context or "", {})

        def posed(example: Example) -> Example:
            return replace(example, references=(Text(targets[example.id]),), context=contexts.get(example.id))

        return [replace(item, example=posed(item.example)) for item in self.pictures[model]]


def read_material(design: Design, data: Data) -> Material:
    """Rows that lack an image or a target are left out of every cell, so that all cells are scored alike."""
    if data.columns.reference:
        raise InputError("a grid takes its texts from the columns description and caption, not --reference-column")
    contexts = {row.context for row in design.conditions() if row.context}
    texts: dict[str, dict[str, str]] = {}
    for kind in sorted({*design.targets, *contexts & {"description", "caption"}}):
        examples = read_examples(replace(data, columns=replace(data.columns, reference=(kind,))))
        texts[kind] = {example.id: example.references[0].string for example in examples if example.references}
    texts["paragraph"] = {
        example.id: example.context for example in examples if example.context and example.context.strip()
    }

    if lacking := [
        example.id for example in examples if any(example.id not in texts[target] for target in design.targets)
    ]:
        _log.warning("%d rows lack a text to learn, and are left out: ids %s", len(lacking), some_of(lacking, 3))
    unusable = set(lacking)
    examples = [example for example in seeded_splits(examples, data.split_seed) if example.id not in unusable]
    pictures = require_inputs(in_split(examples, "train", data))[0]
    for kind in sorted(contexts):
        if not any(picture.example.id in texts[kind] for picture in pictures):
            advice = ". It is the column `context`, or --context-column" if kind == "paragraph" else ""
            raise InputError(f"{data}: no training row has a {kind} to use as its context{advice}")
    for row in design.conditions():
        if row.context and texts[row.context].items() <= texts[row.target].items():
            raise InputError(f"{data}: every {row.context} equals its {row.target}, which cannot be its own context")
    for split in SCORED_SPLITS:
        if len(scored := require_inputs(in_split(examples, split, data), design.limit)[0]) < 2:
            raise InputError(f"{data}: CIDEr needs at least 2 images in the split {split!r}")
        pictures += scored
    by_model = {name: _with_regions(pictures, column.regions) for name, column in design.models.items()}
    return Material(str(data), by_model, texts, [name for name, one in design.models.items() if one.prompted])


def _with_regions(pictures: list[Picture], paths: Sequence[str]) -> list[Picture]:
    if not paths:
        return pictures
    examples = read_examples(Data([picture.example for picture in pictures], regions=[Path(path) for path in paths]))
    if lacking := [example.id for example in examples if example.regions is None]:
        raise InputError(f"{', '.join(paths)}: there are no regions for the ids {some_of(lacking)}")
    return require_inputs(examples)[0]
