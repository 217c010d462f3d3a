"""The best few words of a large vocabulary, found without ordering the rest."""

import numpy as np
import torch
from torch import Tensor
from transformers import TopPLogitsWarper

_BLOCK = 64
_FIRST_TRY, _WIDENING = 128, 16


def largest(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(count)` for [rows, words]. The best words lie in the blocks whose own best are the highest."""
    rows, words = scores.shape
    blocks = words // _BLOCK
    if blocks < 4 * count:
        return scores.topk(count)
    # A block's words are `blocks` apart, so that the maximum runs over whole vectors.
    best = scores[:, : blocks * _BLOCK].unflatten(1, (_BLOCK, blocks)).amax(1).topk(count).indices
    inside = best[..., None] + blocks * torch.arange(_BLOCK, device=scores.device)
    rest = torch.arange(blocks * _BLOCK, words, device=scores.device).expand(rows, -1)
    places = torch.cat([inside.flatten(1), rest], 1)
    values, chosen = scores.gather(1, places).topk(count)
    return values, places.gather(1, chosen)


class NucleusWarper(TopPLogitsWarper):
    """The library's top-p. On a CPU it orders only as many words as each row's nucleus turns out to need."""

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        ordinary = scores.device.type == "cpu" and scores.dtype == torch.float32 and not scores.requires_grad
        if not ordinary or scores.shape[1] <= _FIRST_TRY or self.top_p == 1:
            return super().__call__(input_ids, scores)
        floors, sizes = self._nuclei(scores)
        outside = scores < floors[:, None]
        filtered = scores.masked_fill(outside, self.filter_value)
        tied = torch.from_numpy(np.count_nonzero(outside.numpy(), axis=1)) + sizes != scores.shape[1]
        if tied.any():  # at the nucleus's edge, where the library keeps only some
            filtered[tied] = super().__call__(input_ids, scores[tied])
        return filtered

    def _nuclei(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest score in each row's nucleus, and its number of words."""
        words, totals = scores.shape[1], scores.logsumexp(1, keepdim=True).double()
        floors, sizes = scores.new_empty(len(scores)), torch.empty(len(scores), dtype=torch.long)
        rows, count = torch.arange(len(scores)), max(_FIRST_TRY, self.min_tokens_to_keep)
        while len(rows):
            count = min(count, words)
            values = -scores.numpy()[rows.numpy()]
            values.partition(count - 1)
            best = -torch.from_numpy(np.sort(values[:, :count]))
            needed = ((best - totals[rows]).exp().cumsum(1) < self.top_p).sum(1) + 1
            sizes[rows] = needed.clamp(min=self.min_tokens_to_keep).clamp(max=count)
            floors[rows] = best.gather(1, sizes[rows, None] - 1)[:, 0]
            rows, count = rows[(needed > count) & (count < words)], count * _WIDENING
        return floors, sizes
