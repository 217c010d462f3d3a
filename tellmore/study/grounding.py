"""The objects of a study's images, and every text linked to them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from modeling_relation_transformer import RegionSettings
from tellmore.discourse import LinkedText, Linker
from tellmore.features import detect_objects
from tellmore.features.detections import detector_record
from tellmore.records import ImageObject
from tellmore.study.material import Material

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Grounding:
    """`references` and each of `systems` hold, for each example, its linked texts."""

    references: list[list[LinkedText]]
    systems: dict[str, list[list[LinkedText]]]
    given: int  # images whose objects came with the data
    detected: int
    detector: dict[str, object] | None


def ground(
    material: Material, runs_of: Mapping[str, Sequence[str]], linker: Linker, detector: str | None, device: str | None
) -> Grounding:
    """Objects that come with the data are used as they are. `detector` finds the others, unless it is `"none"`."""
    objects: dict[str, Sequence[ImageObject] | None] = {example.id: example.objects for example in material.examples}
    given = sum(some is not None for some in objects.values())
    settings = _detector_settings(material, detector)
    unseen = [picture for picture in material.pictures if picture.example.objects is None and detector != "none"]
    objects |= zip((picture.example.id for picture in unseen), detect_objects(unseen, settings, device), strict=True)

    _log.info("Linking noun phrases to objects")
    groups = [[list(example.references) for example in material.examples]]
    for runs in runs_of.values():
        groups.append([[row.text for row in rows] for rows in zip(*(material.texts[run] for run in runs), strict=True)])
    flat = [
        (text, some) for group in groups for texts, some in zip(group, objects.values(), strict=True) for text in texts
    ]
    linked = iter(linker.link([text for text, _ in flat], [some for _, some in flat]))
    references, *systems = ([[next(linked) for _ in texts] for texts in group] for group in groups)
    record = detector_record(settings) if unseen else None
    return Grounding(references, dict(zip(runs_of, systems, strict=True)), given, len(unseen), record)


def _detector_settings(material: Material, detector: str | None) -> RegionSettings:
    """A model that saw detections is judged on those same detections, unless another detector is named."""
    regions = material.settings.get("model", {}).get("regions", {})
    own = {
        key: regions[key]
        for key in ("detector", "detector_size", "min_score", "max_regions")
        if regions.get("detector")
    }
    if detector:
        own["detector"] = detector
    return RegionSettings(**own)
