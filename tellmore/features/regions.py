"""Region features, through the cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from modeling_relation_transformer.backbones import Backbone, RegionSettings, backbone_source
from tellmore.features.cache import Cache, fill
from tellmore.features.detections import detect_objects
from tellmore.features.images import Picture
from tellmore.records import Box
from tellmore.runtime.devices import find_device
from tellmore.runtime.images import open_image
from tellmore.runtime.pretrained import loading, revision
from tellmore.runtime.storage import digest

_CPU_BATCH, _ACCELERATOR_BATCH = 8, 64


@dataclass(frozen=True)
class Regions:
    """An image's boxes and their cached features. Their features stay on disk until they are asked for."""

    boxes: Sequence[Box]
    cache: Cache
    key: str

    @property
    def features(self) -> np.ndarray:
        """[regions, feature size] in float16, memory-mapped."""
        return self.cache.require_array(self.key)


def backbone_record(settings: RegionSettings) -> dict[str, object]:
    """All that shapes the features of a box."""
    with loading(settings.backbone, "backbone"):
        source = backbone_source(settings.backbone)
    return {"name": source, "revision": revision(source), "size": settings.backbone_size}


def extract_regions(
    pictures: Sequence[Picture],
    settings: RegionSettings,
    device: str | None = None,
    origin: Mapping[str, object] | None = None,
) -> list[Regions]:
    """Computes each picture's region features, as the processor does for a raw image.

    Only what the cache lacks is computed.

    `origin` is the `backbone_record` of the model that `settings.backbone` is a copy of.
    """
    cache = Cache("regions", origin or backbone_record(settings))
    regions = [
        Regions(boxes, cache, digest([picture.digest, boxes]))
        for picture, boxes in zip(pictures, _boxes(pictures, settings, device), strict=True)
    ]
    jobs = {stored.key: (picture.path, stored.boxes) for picture, stored in zip(pictures, regions, strict=True)}
    if all(map(cache.has_array, jobs)):
        return regions
    place = find_device(device)
    with loading(settings.backbone, "backbone"):
        backbone = Backbone(settings, place)

    def store(keys: Sequence[str], pixels: list[Tensor]) -> None:
        for key, features in zip(keys, backbone(pixels, [jobs[key][1] for key in keys]), strict=True):
            cache.write_array(key, features.numpy())

    fill(
        "Extracting features",
        cache.folder,
        list(jobs),
        size=_CPU_BATCH if place.type == "cpu" else _ACCELERATOR_BATCH,
        has=cache.has_array,
        read=lambda key: backbone.pixels(open_image(jobs[key][0])),
        store=store,
    )
    return regions


def _boxes(pictures: Sequence[Picture], settings: RegionSettings, device: str | None) -> list[list[Box]]:
    objects = (picture.example.objects for picture in pictures)
    given = [None if some is None else [item.box for item in some] for some in objects]
    unboxed = [picture for picture, own in zip(pictures, given, strict=True) if settings.needs_detector(own)]
    detected = iter(detect_objects(unboxed, settings, device))
    boxes = (
        settings.choose_boxes(own, [item.box for item in next(detected)] if settings.needs_detector(own) else ())
        for own in given
    )
    cells = settings.choose_boxes(None)
    return [cells if some == cells else some for some in boxes]  # a grid is held once, and not once an image
