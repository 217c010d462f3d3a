"""Detections and region features, cached on disk."""

from tellmore.features.colours import with_colours
from tellmore.features.detections import detect_objects, detector_scope
from tellmore.features.images import Picture, Skipped, check_images, require_images, require_inputs
from tellmore.features.regions import Regions, extract_regions
from tellmore.features.stored_regions import StoredRegions, stored_regions

__all__ = [
    "Picture",
    "Regions",
    "Skipped",
    "StoredRegions",
    "check_images",
    "detect_objects",
    "detector_scope",
    "extract_regions",
    "require_images",
    "require_inputs",
    "stored_regions",
    "with_colours",
]
