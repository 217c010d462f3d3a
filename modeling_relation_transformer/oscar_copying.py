"""A pointer that lets OSCAR copy from its tags and context. It is not part of the published model.

A small BERT needs many epochs to learn to spell out a name that it has only read. A pointer learns it in one.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_oscar import OscarConfig
from .oscar_bert import Source

_KEY_SIZE = 128
_WRITING_PRIOR = 3.0  # about as likely as twenty places together
_CUE_PRIORS = (2.0, 2.0, -2.0)


class Pointer(nn.Module):
    """Chooses between writing from the vocabulary and each place of the tags and context.

    Three cues join the learned match of a place: whether it follows the text's last token, whether it follows the last
    two, and whether the text has its token already.
    """

    def __init__(self, config: OscarConfig) -> None:
        super().__init__()
        self.start = config.bos_token_id or 0
        self.query = nn.Linear(config.hidden_size, _KEY_SIZE)
        self.key = nn.Linear(config.hidden_size, _KEY_SIZE)
        self.cues = nn.Linear(config.hidden_size, len(_CUE_PRIORS))
        self.writing = nn.Linear(config.hidden_size, 1)

    def forward(self, states: Tensor, written: Tensor, source: Source) -> Tensor:
        """[R, T, 1 + C] probabilities, for the [R, T, D] states that follow the last T of the `written` tokens."""
        texts, count = len(states) // len(source.ids), states.shape[1]
        ids, keys, mask = (
            part.repeat_interleave(texts, 0)
            for part in (source.ids, self.key(source.states), source.mask[:, : source.ids.shape[1]])
        )
        same = written[:, :, None] == F.pad(ids, (1, 0), value=self.start)[:, None]  # [R, written, 1 + C]
        follows = same[..., :-1]
        follows_two = follows & F.pad(follows, (1, 0, 1, 0))[:, :-1, :-1]
        cues = torch.stack([follows, follows_two, same[..., 1:].cumsum(1) > 0], -1)[:, -count:]
        strengths = self.cues(states).float() + torch.tensor(_CUE_PRIORS, device=states.device)
        scores = (self.query(states) @ keys.mT).float() * _KEY_SIZE**-0.5 + (cues * strengths[:, :, None]).sum(-1)
        writing = self.writing(states).float() + _WRITING_PRIOR
        return torch.cat([writing, scores.masked_fill(~mask[:, None], -torch.inf)], -1).softmax(-1)


def with_copies(logits: Tensor, choices: Tensor, ids: Tensor) -> Tensor:
    """Log-probabilities of the vocabulary, with each place's share added to its token."""
    probabilities = (logits.float().softmax(-1) * choices[..., :1]).scatter_add(-1, ids, choices[..., 1:])
    return (probabilities + 1e-30).log()
