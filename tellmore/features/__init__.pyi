from .colours import with_colours
from .detections import detect_objects, detector_scope
from .images import Picture, Skipped, check_images, require_images, require_inputs
from .precomputed import StoredRegions, stored_regions
from .regions import Regions, extract_regions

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
