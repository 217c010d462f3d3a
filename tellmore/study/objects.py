"""Where a study's objects come from: a file, the data itself, or a detector."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from modeling_relation_transformer import RegionSettings
from tellmore.features import Picture, detect_objects, detector_scope, with_colours
from tellmore.features.detections import detector_record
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
class Source:
    """The objects of some images, by id, from one source that could have given the labels in `vocabulary`.

    `detector` says what shaped them, if a detector was run for them.
    """

    name: str
    objects: Mapping[str, tuple[ImageObject, ...]]
    vocabulary: frozenset[str]
    min_score: float
    detector: Mapping[str, object] | None = None
    guessed: bool = False  # the vocabulary is only the labels that occur

    def record(self) -> dict[str, object]:
        return {
            "name": self.name,
            "images": len(self.objects),
            "labels": len(self.vocabulary),
            "only_labels_seen": self.guessed,
            "min_score": self.min_score,
        }

    def coloured(self, images: Mapping[str, Path]) -> "Source":
        """Objects that have no attribute get a colour from the pixels."""
        pairs = {key: (images[key], some) for key, some in self.objects.items() if key in images}
        painted, unreadable = {(image, some): some for image, some in pairs.values()}, []
        with progress("Reading colours", len(painted)) as advance:
            for image, some in painted:
                try:
                    painted[image, some] = with_colours(image, some)
                except UnreadableImageError:
                    unreadable.append(image)
                advance(1)
        if unreadable:
            _log.warning("these images cannot be read, so their objects get no colours: %s", some_of(unreadable, 3))
        return replace(self, objects={**self.objects, **{key: painted[pair] for key, pair in pairs.items()}})


@dataclass(frozen=True, kw_only=True)
class ObjectFinder:
    """The arguments of `study` that have the same names. `labels` is a file of labels, or the labels themselves."""

    file: str | Path | None = None
    detector: str | None = None
    labels: str | Path | Sequence[str] | None = None
    min_score: float | None = None
    device: str | None = None

    def check(self) -> None:
        """What is misspelt should fail now, and not after the texts are written."""
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise InputError(f"the least score of an object must lie in 0..1, not {self.min_score}")
        if self.file is not None and not user_path(self.file).exists():
            raise InputError(f"{self.file}: no such file or folder")
        vocabulary = self.vocabulary()
        if self.detector not in (None, "none"):
            revision(detector := name_to_load(str(self.detector)))
            detector_scope(detector, vocabulary)

    def vocabulary(self) -> tuple[str, ...] | None:
        if self.labels is None:
            return None
        labels = read_labels(self.labels) if isinstance(self.labels, str | Path) else self.labels
        if not (labels := tuple(dict.fromkeys(label.strip() for label in labels if label.strip()))):
            raise InputError(f"{self.labels}: the vocabulary has no label")
        return labels

    def find(self, examples: Sequence[Example], pictures: Sequence[Picture], model: Mapping[str, Any]) -> list[Source]:
        """`model` is the record of the model that wrote the texts, if one did.

        A file takes the place of the data's objects. The detector sees the images that are left, but beside a file
        only if it is named: figures from two sources do not mean the same.
        """
        sources = [self.given(examples)]
        unseen = [one for one in pictures if one.example.id not in sources[0].objects]
        if unseen and self.detector != "none" and (self.detector or self.file is None):
            sources.append(self._detected(unseen, model.get("regions", {})))
        return [source for source in sources if source.objects]

    def given(self, examples: Sequence[Example]) -> Source:
        """The objects of the file, or else of the examples themselves."""
        vocabulary = self.vocabulary()
        if self.file is None:
            name, objects = "the data", {one.id: one.objects for one in examples if one.objects is not None}
        else:
            found = read_objects(
                self.file, examples, labels=self.labels if isinstance(self.labels, str | Path) else None
            )
            name, objects, vocabulary = (
                f"{self.file} ({found.format})",
                dict(found.objects),
                vocabulary or found.vocabulary,
            )
        labels = frozenset(vocabulary) if vocabulary else likely_labels(objects.values())
        guessed = not vocabulary and labels is not COCO_LABELS
        return Source(name, objects, labels, MIN_SCORE if self.min_score is None else self.min_score, guessed=guessed)

    def _detected(self, pictures: Sequence[Picture], regions: Mapping[str, Any]) -> Source:
        """A model that saw detections is judged on those same detections, unless another detector is named."""
        own = {key: regions[key] for key in _DETECTOR_SETTINGS if regions.get("detector")}
        if self.detector:
            own["detector"] = name_to_load(self.detector)
        settings = RegionSettings(**own)
        scope = detector_scope(str(settings.detector), self.vocabulary())
        asked = scope.vocabulary if scope.usual_score else None
        if self.labels is not None and not asked and self.file is None:
            raise InputError(f"{settings.detector} has fixed classes. --vocabulary needs a zero-shot --detector")
        found = detect_objects(pictures, settings, self.device, asked)
        name = self.detector or str(settings.detector)
        return Source(
            name,
            {picture.example.id: some for picture, some in zip(pictures, found, strict=True)},
            frozenset(scope.vocabulary),
            scope.usual_score or MIN_SCORE if self.min_score is None else self.min_score,
            detector_record(settings, asked) | {"name": name},
        )


def guides(sources: Sequence[Source], pictures: Sequence[Picture]) -> list[tuple[ImageObject, ...]]:
    """Each picture's objects for the decoder `gr`: those that count by their source's threshold."""
    found = {
        key: tuple(item for item in some if item.score >= source.min_score)
        for source in sources
        for key, some in source.objects.items()
    }
    if not found:
        raise InputError("the decoder gr needs objects: give them with the data or --objects, or allow a --detector")
    return [found.get(picture.example.id, ()) for picture in pictures]
