"""The context LSTM's copy mechanism, after CopyNet (Gu et al. 2016).

Each token of the context gets a score, and the scores share one softmax with the vocabulary's. The context is spelled
in the model's own tokens, which can spell any word, so the result is ordinary logits that suit every decoder.

Shapes: B images, R texts, T steps, P tokens to copy, A attention width, V words.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_context_lstm import ContextLSTMConfig

_HIDDEN = -1e4
_LONGEST_MATCH = 3
_CUES = _LONGEST_MATCH + 2
_PLACES = 32  # later tokens share the last place's embedding


@dataclass(frozen=True)
class Copyable:
    ids: Tensor  # [B, P], with -1 for padding
    keys: Tensor  # [B, P, A]
    states: Tensor  # [B, P, A], what the LSTM reads after it has written that token

    def select(self, rows: Tensor) -> "Copyable":
        return Copyable(self.ids[rows], self.keys.index_select(0, rows), self.states.index_select(0, rows))


class ContextPointer(nn.Module):
    def __init__(self, config: ContextLSTMConfig) -> None:
        super().__init__()
        self.start, self.padding = config.decoder_start_token_id or 0, config.pad_token_id
        self.token = nn.Linear(config.context_size + config.embedding_size, config.attention_size)
        self.place = nn.Embedding(_PLACES, config.attention_size)
        self.key = nn.Linear(config.attention_size, config.attention_size)
        self.state = nn.Linear(2 * config.attention_size, config.embedding_size)
        self.query = nn.Linear(config.hidden_size, config.attention_size)
        self.cues = nn.Linear(config.hidden_size + config.attention_size, _CUES + 1)

    def encode(self, context: Tensor, ids: Tensor, positions: Tensor, embedding: nn.Module) -> Copyable:
        """`positions` say in which of the encoder's tokens each of `ids` begins."""
        padding, places = ids == self.padding, torch.arange(ids.shape[1], device=ids.device).clamp(max=_PLACES - 1)
        read = context.take_along_dim(positions.masked_fill(padding, 0)[..., None], dim=1)
        tokens = self.token(torch.cat([read, embedding(ids).to(read.dtype)], -1)) + self.place(places)
        tokens = tokens.relu().masked_fill(padding[..., None], 0)
        following = F.pad(tokens[:, 1:], (0, 0, 0, 1))  # all zeros tell that the context ends here
        states = self.state(torch.cat([tokens, following], -1))
        return Copyable(ids.masked_fill(padding, -1), self.key(tokens), states)

    def matches(self, source: Copyable, history: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        """How the text so far stands to each token of the context, for the last `steps` of `history`.

        The first result, [R, T, P, cues], says whether the text's last one, two and three tokens precede that token,
        whether the text has it already, and whether the token before it was written. The second, [R, T, P], is where
        the latest token most likely came from.
        """
        before = F.pad(source.ids, (1, 0), value=self.start)
        same = history[:, :, None] == before[:, None]  # [R, L, 1 + P]
        runs = [same]
        for _ in range(_LONGEST_MATCH - 1):
            runs.append(same & F.pad(runs[-1], (1, 0, 1, 0))[:, :-1, :-1])
        written = (same.cumsum(1) > 0)[:, -steps:]
        run = torch.stack(runs, -1)[:, -steps:]
        cues = torch.cat([run[:, :, :-1], written[:, :, 1:, None], written[:, :, :-1, None]], -1)
        lengths = run[:, :, 1:].sum(-1)
        origin = (lengths == lengths.amax(-1, keepdim=True)) & (lengths > 0)
        return cues.to(source.keys.dtype), (origin / origin.sum(-1, keepdim=True).clamp(min=1)).to(source.states.dtype)

    def scores(self, source: Copyable, states: Tensor, cues: Tensor) -> Tensor:
        """[R, T, P], from the LSTM's [R, T, H] states."""
        width = states.shape[-1]
        of_state = F.linear(states, self.cues.weight[:, :width], self.cues.bias)  # [R, T, cues + 1]
        of_token = F.linear(source.keys, self.cues.weight[:, width:])  # [R, P, cues + 1]
        cued = ((of_state[:, :, None] + of_token[:, None]) * F.pad(cues, (0, 1), value=1)).sum(-1)
        alike = self.query(states) @ source.keys.mT * source.keys.shape[-1] ** -0.5
        return (alike + cued).masked_fill(source.ids[:, None] < 0, _HIDDEN)


def add_copies(logits: Tensor, scores: Tensor, ids: Tensor) -> Tensor:
    """log(exp(logit) + the sum of exp(score) over a word's places), for [n, V] logits and [n, P] scores and ids."""
    logits, scores, words = logits.float(), scores.float(), ids.clamp(min=0)
    # Sums gather at each word's first place, so that nothing as wide as the vocabulary is exponentiated.
    first = (ids[:, :, None] == ids[:, None]).byte().argmax(-1)
    own = logits.gather(1, words)
    top = own.detach().scatter_reduce(1, first, scores.detach(), "amax")
    total = (own - top).exp().scatter_add(1, first, (scores - top.gather(1, first)).exp())
    is_first = (first == torch.arange(ids.shape[1], device=ids.device)) & (ids >= 0)
    return logits.scatter_add(1, words, (total.log() + top - own) * is_first)
