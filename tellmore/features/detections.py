"""A detector's objects, through the cache."""

from collections.abc import Sequence

from modeling_relation_transformer.images import open_image
from modeling_relation_transformer.regions import Detector, RegionSettings
from tellmore.features.cache import Cache
from tellmore.features.images import Picture
from tellmore.pretrained import find_device, loading, revision
from tellmore.progress import progress
from tellmore.records import ImageObject


def detector_record(settings: RegionSettings) -> dict[str, object]:
    """All that shapes the detections."""
    return {
        "name": settings.detector,
        "revision": revision(str(settings.detector)),
        "size": settings.detector_size,
        "min_score": settings.min_score,
        "max_regions": settings.max_regions,
    }


def detect_objects(
    pictures: Sequence[Picture], settings: RegionSettings, device: str | None = None
) -> list[tuple[ImageObject, ...]]:
    """Each picture's detections, best first. The detector is loaded only if the cache lacks some."""
    if not pictures:
        return []
    cache = Cache("detections", detector_record(settings))
    found = {picture.digest: cache.read_json(picture.digest) for picture in pictures}
    pending = {picture.digest: picture.path for picture in pictures if found[picture.digest] is None}
    if pending:
        with loading(str(settings.detector), "object detector"):
            detector = Detector(settings, find_device(device))
        with progress("Detecting objects", len(pending)) as advance:
            for key, path in pending.items():
                found[key] = [vars(detection) for detection in detector(open_image(path))]
                cache.write_json(key, found[key])
                advance(1)
    return [
        tuple(ImageObject(row["label"], tuple(row["box"]), row["score"]) for row in found[picture.digest] or ())
        for picture in pictures
    ]
