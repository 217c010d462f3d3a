"""Where each box lies relative to each other box, as the relation transformer's attention reads it."""

import torch
from torch import Tensor

GEOMETRY_SIZE = 64
_SMALLEST = 1e-3


def relative_geometry(boxes: Tensor, size_offset: float = 0.0) -> Tensor:
    """[B, N, 4] boxes to [B, query, key, 64] sines and cosines. Always fp32: the angles reach 700 radians."""
    boxes = boxes.float()
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    sizes = (boxes[..., 2:] - boxes[..., :2] + size_offset).clamp(min=_SMALLEST)  # an empty box gives no NaN
    distances = ((centres[:, :, None] - centres[:, None]).abs() / sizes[:, :, None]).clamp(min=_SMALLEST)
    relations = torch.cat([distances, sizes[:, :, None] / sizes[:, None]], dim=-1).log()  # x, y, w, h
    frequencies = 1000.0 ** (-torch.arange(8, device=boxes.device) / 8)
    angles = (100 * relations[..., None] * frequencies).flatten(-2)  # [B, N, N, 32]
    return torch.cat([angles.sin(), angles.cos()], dim=-1)


def checked_boxes(features: Tensor, boxes: Tensor | None, mask: Tensor | None, feature_size: int) -> Tensor:
    """The boxes, once the shapes of a batch of regions are known to fit each other and the model."""
    if features.ndim != 3 or features.shape[1] == 0 or features.shape[2] != feature_size:
        raise ValueError(
            f"region_features must be [images, regions, {feature_size}] with at least one region, "
            f"not {list(features.shape)}. Make them with the checkpoint's own processor"
        )
    if boxes is None or boxes.shape != (*features.shape[:2], 4):
        found = None if boxes is None else list(boxes.shape)
        raise ValueError(f"boxes must be {[*features.shape[:2], 4]}, one for each region, not {found}")
    if mask is not None and mask.shape != features.shape[:2]:
        raise ValueError(f"region_mask must be {list(features.shape[:2])}, not {list(mask.shape)}")
    return boxes
