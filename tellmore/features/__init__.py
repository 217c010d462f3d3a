"""Detections and region features, cached on disk."""

from tellmore.features.detections import detect_objects
from tellmore.features.images import Picture, Skipped, check_images, require_images
from tellmore.features.regions import Regions, extract_regions

__all__ = ["Picture", "Regions", "Skipped", "check_images", "detect_objects", "extract_regions", "require_images"]
