"""The grounded measures of rated texts, with objects from their rows or from their images."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from modeling_relation_transformer import RegionSettings
from tellmore.discourse import Linker, text_measures
from tellmore.features import check_images, detect_objects, detector_scope, with_colours
from tellmore.features.detections import detector_record
from tellmore.records import Example, Prediction
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import name_to_load

_WITHOUT_OBJECTS = frozenset(["order_agreement", "new_mention_rate", "head_noun_dice"])
_log = logging.getLogger(__name__)


def grounded_values(
    texts: Sequence[Prediction], metrics: Sequence[str], linker: Linker, detector: str | None, device: str | None
) -> tuple[dict[str, np.ndarray], dict[str, object]]:
    """Each metric's values, NaN where one is undefined, and all that shaped them."""
    present = {text.image: text for text in texts if text.image and text.image.is_file()}
    pictures, _ = check_images([Example(text.id, path, origin=text.origin) for path, text in present.items()])
    bare = {text.image for text in texts if text.objects is None}
    unseen = [picture for picture in pictures if picture.path in bare]
    settings = RegionSettings(detector=name_to_load(detector)) if detector else RegionSettings()
    found = dict(zip((picture.path for picture in unseen), detect_objects(unseen, settings, device), strict=True))
    all_detected = bool(found) and all(text.objects is None for text in texts)
    texts = [
        replace(text, objects=found.get(text.image)) if text.objects is None and text.image else text for text in texts
    ]
    _check_objects(texts, metrics)
    paintable = {picture.path for picture in pictures if linker.reads_pixel_colours}
    paint = cache(with_colours)
    objects = [
        paint(one.image, one.objects) if one.objects and one.image in paintable else one.objects for one in texts
    ]
    _log.info("Linking noun phrases to objects")
    measures = text_measures(
        [text.text for text in texts],
        [text.references for text in texts],
        objects,
        linker=linker,
        vocabulary=detector_scope(str(settings.detector)).vocabulary if all_detected else None,
    )
    record: dict[str, object] = {"linker": linker.record(), "detector": detector_record(settings) if found else None}
    return {name: np.array(measures[name], float) for name in metrics}, record


def _check_objects(texts: Sequence[Prediction], metrics: Sequence[str]) -> None:
    needing = [name for name in metrics if name not in _WITHOUT_OBJECTS]
    if not needing or not (lacking := [text for text in texts if text.objects is None]):
        return
    first = lacking[0]
    cause = f"the row has no 'objects', and {f'its image {first.image} cannot be read' if first.image else 'no image'}"
    if len(lacking) == len(texts):
        raise InputError(f"{first.origin}: {needing[0]} needs objects, but {cause}. Add them, or give --image-dir")
    _log.warning("%s: %s. %d such texts count in no measure that needs objects", first.origin, cause, len(lacking))
