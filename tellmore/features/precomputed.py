"""Regions that another extractor made. They are read from their file as they are needed, and need no cache."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modeling_relation_transformer.backbones import WHOLE_IMAGE
from tellmore.features.images import Picture
from tellmore.records.regions.boxes import BoxScaler
from tellmore.records.regions.content import read_content
from tellmore.records.regions.rows import RegionRow
from tellmore.runtime.errors import InputError
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import digest


@dataclass(frozen=True)
class StoredRegions:
    """An image's boxes and features in a file of precomputed regions.

    A row with no region gives the whole image as one, with features of 0.
    """

    boxes: np.ndarray
    row: RegionRow
    width: int
    key: str

    @property
    def features(self) -> np.ndarray:
        features = read_content(self.row).features
        return features if features is not None and len(features) else np.zeros((1, self.width), np.float32)


def stored_regions(pictures: Sequence[Picture], width: int | None = None) -> list[StoredRegions]:
    """The regions of each picture's example. Every row is checked, and must have features of one `width`."""
    scale, found, wanted = BoxScaler(), [], "the checkpoint was trained on"
    with progress("Checking regions", len(pictures)) as advance:
        for picture in pictures:
            if (row := picture.example.regions) is None:
                raise InputError(f"{picture.example.origin}: it has no row in a file of regions")
            content = read_content(row)
            if len(content.boxes):
                if content.features is None:
                    raise InputError(f"{row.origin}: its objects have no 'feature'")
                if width is None:
                    width, wanted = content.features.shape[1], f"{row.origin} has"
                if content.features.shape[1] != width:
                    raise InputError(
                        f"{row.origin}: a region has {content.features.shape[1]:,} features, but {wanted} {width:,}. "
                        "The row is cut off, or comes from another extractor"
                    )
            found.append((row, np.array(scale(row, content, picture.example.image) or [WHOLE_IMAGE], np.float32)))
            advance(1)
    if width is None and found:
        raise InputError(f"{found[0][0].file.path}: none of the rows has a region")
    return [StoredRegions(boxes, row, width or 0, digest([row.digest, boxes.tolist()])) for row, boxes in found]
