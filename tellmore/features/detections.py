"""A detector's objects, through the cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig

from modeling_relation_transformer.backbones import RegionSettings
from modeling_relation_transformer.regions import Detector
from tellmore.features import zero_shot
from tellmore.features.cache import Cache, fill
from tellmore.features.images import Picture
from tellmore.lexicon import COCO_LABELS
from tellmore.records import ImageObject
from tellmore.runtime.devices import find_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.images import open_image
from tellmore.runtime.pretrained import loading, revision

# COCO numbers 91 classes but has boxes for 80. A detector's config may name the rest, and it never finds one.
_NEVER_ANNOTATED = {*"N/A,street sign,hat,shoe,eye glasses,plate,mirror,window,desk,door,blender,hair brush".split(",")}
_ACCELERATOR_BATCH = 32


@dataclass(frozen=True)
class DetectorScope:
    """The labels that a detector can give. `usual_score` is a zero-shot detector's own threshold."""

    vocabulary: tuple[str, ...]
    usual_score: float | None


def detector_scope(name: str, vocabulary: Sequence[str] | None = None) -> DetectorScope:
    """Finds the labels that a detector can give, and its usual threshold.

    A zero-shot detector needs a `vocabulary`, and any other has its own.
    """
    with loading(name, "object detector"):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    if config.model_type not in zero_shot.USUAL_SCORES:
        labels = set(config.id2label.values())
        unlearnt = _NEVER_ANNOTATED if COCO_LABELS <= labels <= COCO_LABELS | _NEVER_ANNOTATED else {"N/A"}
        return DetectorScope(tuple(sorted(labels - unlearnt)), None)
    if not vocabulary:
        raise InputError(f"{name} is a zero-shot detector: name the things to look for with --vocabulary")
    return DetectorScope(tuple(vocabulary), zero_shot.USUAL_SCORES[config.model_type])


def detector_record(settings: RegionSettings, vocabulary: Sequence[str] | None = None) -> dict[str, object]:
    """All that shapes the detections."""
    model = {"name": settings.detector, "revision": revision(str(settings.detector))}
    if vocabulary:
        kept = {"min_score": zero_shot.LEAST_KEPT, "max_regions": zero_shot.MOST_KEPT}
        return {**model, "vocabulary": list(vocabulary), **kept}
    return {
        **model,
        "size": settings.detector_size,
        "min_score": settings.min_score,
        "max_regions": settings.max_regions,
    }


def detect_objects(
    pictures: Sequence[Picture],
    settings: RegionSettings,
    device: str | None = None,
    vocabulary: Sequence[str] | None = None,
) -> list[tuple[ImageObject, ...]]:
    """Runs an object detector on each picture, and returns its detections, best first.

    The detector is loaded only if the cache lacks some.

    With a `vocabulary`, `settings.detector` is a zero-shot detector that looks for those things.
    """
    if not pictures:
        return []
    cache = Cache("detections", detector_record(settings, vocabulary))
    paths = {picture.digest: picture.path for picture in pictures}
    if not all(map(cache.has_json, paths)):
        _detect(paths, cache, settings, find_device(device), vocabulary)
    return [
        tuple(ImageObject(row["label"], tuple(row["box"]), row["score"]) for row in cache.require_json(picture.digest))
        for picture in pictures
    ]


def _detect(
    paths: Mapping[str, Path],
    cache: Cache,
    settings: RegionSettings,
    place: torch.device,
    vocabulary: Sequence[str] | None,
) -> None:
    name = str(settings.detector)
    with loading(name, "object detector"):
        detector = zero_shot.ZeroShotDetector(name, vocabulary, place) if vocabulary else Detector(settings, place)

    def store(keys: Sequence[str], inputs: list[Any]) -> None:
        for key, found in zip(keys, detector.detect(inputs), strict=True):
            cache.write_json(key, [vars(detection) for detection in found])

    fill(
        "Detecting objects",
        cache.folder,
        list(paths),
        size=1 if place.type == "cpu" or vocabulary else _ACCELERATOR_BATCH,
        has=cache.has_json,
        read=lambda key: detector.inputs(open_image(paths[key])),
        store=store,
    )
