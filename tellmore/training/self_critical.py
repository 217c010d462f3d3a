"""Self-critical training (Rennie et al. 2017): the model's own texts are rewarded for their CIDEr-D.

Shapes: B images, K samples of each, R = B x K texts, T tokens.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from accelerate.utils import send_to_device
from torch import Tensor
from transformers import LogitsProcessor, LogitsProcessorList, SuppressTokensLogitsProcessor

from modeling_relation_transformer.generation import IGNORED_LABEL
from modeling_relation_transformer.grounded import TrigramBlockingLogitsProcessor
from tellmore.backends.logits_processors import SeededDraw
from tellmore.scoring import DocumentFrequencies, Scorer
from tellmore.scoring.texts import TOKENIZERS
from tellmore.training.families.base import Batches, SelfCriticalSettings, Step
from tellmore.training.objective import Forward, Objective

_END = "</end-of-text>"


class Reward:
    """CIDEr-D with the end of a text as a word. Without it, a text gains by ending in "with a"."""

    def __init__(self, references: Sequence[Sequence[str]], tokenizer: str) -> None:
        self.references, self.tokenize = references, TOKENIZERS[tokenizer]
        self.frequencies = DocumentFrequencies(map(self._references_of, range(len(references))), "none")

    def __call__(self, images: Sequence[int], texts: Sequence[str], ended: Sequence[bool]) -> np.ndarray:
        """For each text, of which `images` tell the image. A text that the limit cut off has not `ended`."""
        references = {image: self._references_of(image) for image in set(images)}
        rows = [references[image] for image in images]
        scorer = Scorer(rows, ["cider"], "none", document_frequencies=self.frequencies)
        return scorer.score(list(map(self._words, texts, ended))).rows["cider"]

    def _references_of(self, image: int) -> list[str]:
        return [self._words(text, True) for text in self.references[image]]

    def _words(self, text: str, ended: bool) -> str:
        return f"{self.tokenize(text)} {_END * ended}"


class SelfCritical(Objective):
    """Raises the likelihood of each sample by how far its reward lies above a baseline.

    There is no dropout, so the texts are drawn from the very distribution whose gradient is taken.
    """

    figure, uses_dropout = "reward", False

    def __init__(self, settings: SelfCriticalSettings, model: Any, batches: Batches, tokenizer: str) -> None:
        self.settings, self.model, self.batches = settings, model, batches
        self.reward = Reward(batches.texts, tokenizer)

    def count(self, step: Step) -> int:
        return len(step.images) * self.settings.samples

    def sums(self, forward: Forward, images: Sequence[int], step: Step) -> tuple[Tensor, Tensor]:
        inputs, samples = send_to_device(self.batches.inputs(images), self.model.device), self.settings.samples
        keys = [[self.batches.seed, step.number, image, sample] for image in images for sample in range(samples)]
        # Asking for samples lets `generate()` encode an image once for all of them. The draw leaves it no choice.
        labels = self._write(inputs, [SeededDraw(keys)], do_sample=True, num_return_sequences=samples)
        rewards = self._rewards(images, labels)
        if self.settings.baseline == "greedy":
            baseline = self._rewards(images, self._write(inputs, [], do_sample=False))
        else:
            baseline = (rewards.sum(1, keepdim=True) - rewards) / (samples - 1)
        return -((rewards - baseline).flatten() * self._log_likelihoods(forward, inputs, labels)).sum(), rewards.sum()

    def _write(self, inputs: dict[str, Tensor], draws: list[LogitsProcessor], **settings: Any) -> Tensor:
        """Texts as labels: up to and with their end token."""
        processors = LogitsProcessorList([*self._blocking(), *draws])
        tokens = self.model.generate(**inputs, **settings, logits_processor=processors)[:, 1:]
        ends = (tokens == self.model.config.eos_token_id).long()
        return tokens.masked_fill(ends.cumsum(1) > ends, IGNORED_LABEL)

    def _rewards(self, images: Sequence[int], labels: Tensor) -> Tensor:
        """[images, texts of each]."""
        rows = [[token for token in row if token != IGNORED_LABEL] for row in labels.tolist()]
        texts = self.batches.processor.tokenizer.batch_decode(rows, skip_special_tokens=True)
        ended = [row[-1] == self.model.config.eos_token_id for row in rows]
        rewards = self.reward(np.repeat(images, len(rows) // len(images)).tolist(), texts, ended)
        return torch.tensor(rewards, dtype=torch.float32, device=labels.device).view(len(images), -1)

    def _log_likelihoods(self, forward: Forward, inputs: dict[str, Tensor], labels: Tensor) -> Tensor:
        """[R], under the rules that the texts were drawn with."""
        before = self.model.prepare_decoder_input_ids_from_labels(labels)
        index = torch.arange(len(labels), device=labels.device) // self.settings.samples
        logits = forward(**inputs, decoder_input_ids=before, image_index=index, use_cache=False).logits.float()
        rules = LogitsProcessorList(self._blocking())
        if suppressed := self.model.generation_config.suppress_tokens:
            rules.append(SuppressTokensLogitsProcessor(suppressed, labels.device))
        if rules:
            free = torch.zeros_like(logits[:, 0])
            logits = logits + torch.stack([rules(before[:, : place + 1], free) for place in range(labels.shape[1])], 1)
        return -F.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none").view_as(labels).sum(1)

    def _blocking(self) -> list[LogitsProcessor]:
        return [TrigramBlockingLogitsProcessor()] if self.settings.block_trigrams else []
