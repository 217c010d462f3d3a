"""Padded batches: checking their shapes, and packing their real tokens so that linear layers skip the padding."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Packing:
    """The `places` that packed tokens have in a padded batch of this `shape`. Without them, nothing is packed."""

    places: Tensor | None = None
    shape: tuple[int, ...] = ()

    @classmethod
    def of(cls, real: Tensor) -> "Packing":
        """For a [rows, length] mask."""
        return cls(real.flatten().nonzero()[:, 0], tuple(real.shape))

    @classmethod
    def if_padded(cls, real: Tensor) -> "Packing":
        return cls() if real.all() else cls.of(real)

    def pack(self, padded: Tensor) -> Tensor:
        """[rows, length, ...] to [tokens, ...]."""
        return padded if self.places is None else padded.flatten(0, 1).index_select(0, self.places)

    def pad(self, packed: Tensor) -> Tensor:
        """[tokens, width] to [rows, length, width], with zeros as padding."""
        if self.places is None:
            return packed
        padded = packed.new_zeros(self.shape[0] * self.shape[1], packed.shape[1])
        return padded.index_copy_(0, self.places, packed).unflatten(0, self.shape)


UNPACKED = Packing()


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
