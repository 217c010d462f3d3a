"""Where the objects of images come from: a file, the data itself, or a detector."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tellmore import features  # each of its names is imported on use, and a detector's needs torch
from tellmore.features import Picture, with_colours
from tellmore.grounding.linker_table import LINKERS
from tellmore.grounding.links import MIN_SCORE
from tellmore.grounding.vocabulary import likely_labels
from tellmore.lexicon import COCO_LABELS
from tellmore.records import Example, ImageObject, read_objects
from tellmore.records.objects import read_labels
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.images import UnreadableImageError
from tellmore.runtime.pretrained import revision
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import name_to_load, user_path

_DETECTOR_SETTINGS = ("detector", "detector_size", "min_score", "max_regions")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FoundObjects:
    """The objects that one source has for some images, by the examples' ids.

    `vocabulary` is every label that the source could have given, or only those that occur if it is `guessed`.
    `detector` holds the detector's settings, if one was run.
    """

    name: str
    objects: Mapping[str, tuple[ImageObject, ...]]
    vocabulary: frozenset[str]
    min_score: float
    detector: Mapping[str, object] | None = None
    guessed: bool = False

    def record(self) -> dict[str, object]:
        return {
            "name": self.name,
            "images": len(self.objects),
            "labels": len(self.vocabulary),
            "only_labels_seen": self.guessed,
            "min_score": self.min_score,
        }

    def coloured(self, images: Mapping[str, Path]) -> "FoundObjects":
        """A copy in which each object that has no attribute has a colour from its pixels."""
        pairs = {key: (images[key], found) for key, found in self.objects.items() if key in images}
        painted, unreadable = {(image, found): found for image, found in pairs.values()}, []
        with progress("Reading colours", len(painted)) as advance:
            for image, found in painted:
                try:
                    painted[image, found] = with_colours(image, found)
                except UnreadableImageError:
                    unreadable.append(image)
                advance(1)
        if unreadable:
            _log.warning("these images cannot be read, so their objects get no colours: %s", some_of(unreadable, 3))
        return replace(self, objects={**self.objects, **{key: painted[pair] for key, pair in pairs.items()}})


@dataclass(frozen=True, kw_only=True)
class ObjectFinder:
    """Reads or detects the objects of images. Its settings are checked at once, before a job generates any text.

    Args:
        file: A file or folder of objects, as `read_objects` takes it, in place of the examples' own.
        detector: For images that have no objects, or `"none"`. By default DETR.
        labels: A file of labels or the labels themselves: what a zero-shot detector looks for, or what the source
            of the given objects could have found.
        min_score: Objects below it count as absent. By default 0.4, or a zero-shot detector's usual threshold.
    """

    file: str | Path | None = None
    detector: str | None = None
    labels: str | Path | Sequence[str] | None = None
    min_score: float | None = None

    def __post_init__(self) -> None:
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise InputError(f"the least score of an object must lie in 0..1, not {self.min_score}")
        if self.file is not None and not user_path(self.file).exists():
            raise InputError(f"{self.file}: no such file or folder")
        if self.vocabulary == ():
            raise InputError(f"{self.labels}: the vocabulary has no label")
        if self.names_detector:
            revision(detector := name_to_load(str(self.detector)))
            features.detector_scope(detector, self.vocabulary)

    @classmethod
    def for_linker(cls, linker: str, **settings: Any) -> "ObjectFinder":
        """A linker that searches the image takes the detector for itself, and has no use for the other settings."""
        if linker not in LINKERS or "objects" in LINKERS[linker].needs:
            return cls(**settings)
        if settings.pop("detector", None) == "none":
            raise InputError(f"the linker {linker} searches the image, so it cannot do without a detector")
        if any(value is not None for value in settings.values()):
            _log.warning(
                "the linker %s finds its own boxes: it ignores --objects, --vocabulary and their score", linker
            )
        return cls(**settings)

    @property
    def names_detector(self) -> bool:
        return self.detector not in (None, "none")

    @property
    def labels_file(self) -> str | Path | None:
        return self.labels if isinstance(self.labels, str | Path) else None

    @cached_property
    def vocabulary(self) -> tuple[str, ...] | None:
        labels = read_labels(self.labels) if isinstance(self.labels, str | Path) else self.labels
        return None if labels is None else tuple(dict.fromkeys(label.strip() for label in labels if label.strip()))

    def may_detect(self, example: Example) -> bool:
        """Whether a detector runs on the example's image, unless the file covers it.

        Beside a file of objects, a detector runs only if it is named: figures from two sources do not mean the same.
        """
        return self.names_detector if self.file is not None else self.detector != "none" and example.objects is None

    def find(
        self, examples: Sequence[Example], pictures: Sequence[Picture], model: Mapping[str, Any] | None = None
    ) -> list[FoundObjects]:
        """The given objects, and the detector's for the other pictures. `model` is the record of the texts' model."""
        sources = [self._given(examples)]
        unseen = [picture for picture in pictures if picture.example.id not in sources[0].objects]
        if unseen := [picture for picture in unseen if self.may_detect(picture.example)]:
            sources.append(self._detected(unseen, (model or {}).get("regions", {})))
        return [source for source in sources if source.objects]

    def _given(self, examples: Sequence[Example]) -> FoundObjects:
        """The objects of the file, or else of the examples themselves."""
        name, vocabulary = "the data", self.vocabulary
        objects = {example.id: example.objects for example in examples if example.objects is not None}
        if self.file is not None:
            read = read_objects(self.file, examples, labels=self.labels_file)
            name, objects = f"{self.file} ({read.format})", dict(read.objects)
            vocabulary = vocabulary or read.vocabulary
        labels = frozenset(vocabulary) if vocabulary else likely_labels(objects.values())
        min_score = MIN_SCORE if self.min_score is None else self.min_score
        return FoundObjects(name, objects, labels, min_score, guessed=not vocabulary and labels is not COCO_LABELS)

    def _detected(self, pictures: Sequence[Picture], regions: Mapping[str, Any]) -> FoundObjects:
        """A detector's objects. A model that saw detections is judged on those, unless another detector is named."""
        from modeling_relation_transformer import RegionSettings
        from tellmore.features.detections import detect_objects, detector_record, detector_scope

        chosen = {key: regions[key] for key in _DETECTOR_SETTINGS if regions.get("detector")}
        if self.detector:
            chosen["detector"] = name_to_load(self.detector)
        settings = RegionSettings(**chosen)
        scope = detector_scope(str(settings.detector), self.vocabulary)
        sought = scope.vocabulary if scope.usual_score else None
        if self.labels is not None and not sought and self.file is None:
            raise InputError(f"{settings.detector} has fixed classes. --vocabulary needs a zero-shot --detector")
        detections = detect_objects(pictures, settings, vocabulary=sought)
        name = self.detector or str(settings.detector)
        return FoundObjects(
            name,
            {picture.example.id: found for picture, found in zip(pictures, detections, strict=True)},
            frozenset(scope.vocabulary),
            scope.usual_score or MIN_SCORE if self.min_score is None else self.min_score,
            detector_record(settings, sought) | {"name": name},
        )


def guides(sources: Sequence[FoundObjects], pictures: Sequence[Picture]) -> list[tuple[ImageObject, ...]]:
    """Each picture's objects for a decoder that they steer: those that reach their source's threshold."""
    found = {
        key: tuple(item for item in objects if item.score >= source.min_score)
        for source in sources
        for key, objects in source.objects.items()
    }
    if not found:
        raise InputError("a steered decoder needs objects: give them with the data or --objects, or allow a --detector")
    return [found.get(picture.example.id, ()) for picture in pictures]
