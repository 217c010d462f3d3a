"""No work on padding: the real tokens of a batch lie in one row each, and are padded only for attention."""

from dataclasses import dataclass

import torch.nn.functional as F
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

    def regrouped(self, groups: Tensor, count: int) -> "Packing":
        """The same tokens in `count` rows, where `groups` tell the new row of each present one."""
        assert self.places is not None
        rows = groups[self.places // self.shape[1]]
        seats = F.one_hot(rows, count).cumsum(0).gather(1, rows[:, None])[:, 0] - 1
        length = int(seats.max()) + 1
        return Packing(rows * length + seats, (count, length))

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
