"""Region features, through the cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from modeling_relation_transformer.images import open_image
from modeling_relation_transformer.regions import Backbone, RegionSettings, backbone_source
from tellmore.features.cache import Cache
from tellmore.features.detections import detect_objects
from tellmore.features.images import Picture
from tellmore.pretrained import find_device, loading, revision
from tellmore.progress import progress
from tellmore.records import Box
from tellmore.storage import digest

_BATCH = 8


@dataclass(frozen=True)
class Regions:
    """An image's boxes. Their features stay on disk until they are asked for."""

    boxes: Sequence[Box]
    cache: Cache
    key: str

    @property
    def features(self) -> np.ndarray:
        """[regions, feature size] in float16, memory-mapped."""
        return self.cache.require_array(self.key)


def backbone_record(settings: RegionSettings) -> dict[str, object]:
    """All that shapes the features of a box."""
    with loading(settings.backbone, "timm backbone"):
        source = backbone_source(settings.backbone)
    return {"name": source, "revision": revision(source), "size": settings.backbone_size}


def extract_regions(
    pictures: Sequence[Picture],
    settings: RegionSettings,
    device: str | None = None,
    origin: Mapping[str, object] | None = None,
) -> list[Regions]:
    """Each picture's regions, as the processor makes them of a raw image. Only what the cache lacks is computed.

    `origin` is the `backbone_record` of the model that `settings.backbone` is a copy of.
    """
    cache = Cache("regions", origin or backbone_record(settings))
    regions = [
        Regions(boxes, cache, digest([picture.digest, boxes]))
        for picture, boxes in zip(pictures, _boxes(pictures, settings, device), strict=True)
    ]
    lacking = {one.key: (picture.path, one) for picture, one in zip(pictures, regions, strict=True)}
    pending = [job for key, job in lacking.items() if cache.read_array(key) is None]
    if pending:
        with loading(settings.backbone, "timm backbone"):
            backbone = Backbone(settings, find_device(device))
        with progress("Extracting features", len(pending)) as advance:
            for start in range(0, len(pending), _BATCH):
                paths, batch = zip(*pending[start : start + _BATCH], strict=True)
                pooled = backbone([backbone.pixels(open_image(path)) for path in paths], [one.boxes for one in batch])
                for one, features in zip(batch, pooled, strict=True):
                    cache.write_array(one.key, features.numpy())
                advance(len(batch))
    return regions


def _boxes(pictures: Sequence[Picture], settings: RegionSettings, device: str | None) -> list[list[Box]]:
    objects = (picture.example.objects for picture in pictures)
    given = [None if some is None else [item.box for item in some] for some in objects]
    unboxed = [picture for picture, own in zip(pictures, given, strict=True) if settings.needs_detector(own)]
    detected = iter(detect_objects(unboxed, settings, device))
    return [
        settings.choose_boxes(own, [item.box for item in next(detected)] if settings.needs_detector(own) else ())
        for own in given
    ]
