"""Object tags: the names of an image's regions, best first."""

import logging
from collections.abc import Sequence
from pathlib import Path

from modeling_relation_transformer.backbones import RegionSettings
from tellmore.features.detections import detect_objects
from tellmore.features.images import Picture
from tellmore.records import Example, ImageObject
from tellmore.records.objects import detected_objects
from tellmore.records.regions.rows import RegionRow, by_key, is_region_file, region_rows
from tellmore.runtime.errors import some_of

_log = logging.getLogger(__name__)


def object_tags(
    pictures: Sequence[Picture], settings: RegionSettings | None, device: str | None = None
) -> list[list[str]]:
    """From where `extract_regions` takes the boxes, or without `settings` from the files of precomputed regions.

    The cells of a grid have no names.
    """
    examples = [picture.example for picture in pictures]
    if settings is None:
        given = given_tags(examples)
        if lacking := [example.id for example, names in zip(examples, given, strict=True) if names is None]:
            _log.warning(
                "%d of %d images have no labels, in the files of regions or beside them, and so no tags: ids %s",
                *(len(lacking), len(examples), some_of(lacking, 3)),
            )
        return [names or [] for names in given]
    unboxed = [picture for picture in pictures if settings.needs_detector(picture.example.objects)]
    detected = dict(
        zip((picture.example.id for picture in unboxed), detect_objects(unboxed, settings, device), strict=True)
    )
    return [
        _names(detected.get(example.id, example.objects if settings.given_boxes and example.objects else ()))
        for example in examples
    ]


def given_tags(examples: Sequence[Example]) -> list[list[str] | None]:
    """Those that come with precomputed regions, or else with the data. None for an image that has neither."""
    stored = _stored_objects(examples)
    objects = (stored.get(example.id, example.objects) for example in examples)
    return [None if some is None else _names(some) for some in objects]


def _names(objects: Sequence[ImageObject]) -> list[str]:
    return [item.label for item in sorted(objects, key=lambda item: -item.score)]


def _stored_objects(examples: Sequence[Example]) -> dict[str, tuple[ImageObject, ...]]:
    rows = [(example, example.regions) for example in examples if example.regions]
    beside = {path: _labels_beside(path) for path in {row.file.path for _, row in rows if not row.has_labels}}
    found = [(example, row if row.has_labels else beside[row.file.path].get(row.key)) for example, row in rows]
    labelled = [(example, row) for example, row in found if row]
    return dict(detected_objects(labelled).objects) if labelled else {}


def _labels_beside(features: Path) -> dict[str, RegionRow]:
    """VinVL writes `features.tsv` and `predictions.tsv`, and OSCAR's data has `X.feature.tsv` and `X.label.tsv`."""
    names = (features.name.replace("feature", other) for other in ("label", "prediction"))
    files = [path for name in names if (path := features.with_name(name)) != features and is_region_file(path)]
    return by_key([row for row in region_rows(files[:1]) if row.has_labels])
