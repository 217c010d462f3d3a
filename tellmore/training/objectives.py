"""The training objectives: cross-entropy, and self-critical training (Rennie et al. 2017) with a CIDEr-D reward.

Shapes: B images, K samples of each, R = B x K texts, T tokens.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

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
from tellmore.training.families.base import Batches, Forward, SelfCriticalSettings, Step

_END = "</end-of-text>"


class Objective(ABC):
    """A loss that is a mean over the whole batch, given as sums so that splitting the batch does not change it."""

    metric: ClassVar[Literal["loss", "reward"]]
    uses_dropout: ClassVar[bool]

    @abstractmethod
    def count(self, step: Step) -> int:
        """The number of terms in the mean."""

    @abstractmethod
    def sums(self, forward: Forward, images: Sequence[int], step: Step) -> tuple[Tensor, Tensor]:
        """The loss and the reported `metric`, each summed over a micro-batch."""


class CrossEntropy(Objective):
    """The model's own loss on the references, with the same weight for every token."""

    metric, uses_dropout = "loss", True

    def __init__(self, batches: Batches) -> None:
        self.batches = batches

    def count(self, step: Step) -> int:
        return self.batches.loss_tokens(self.batches.labels(step.images))

    def sums(self, forward: Forward, images: Sequence[int], step: Step) -> tuple[Tensor, Tensor]:
        loss = self.batches.summed_loss(forward, images, step)
        return loss, loss.detach()


class Reward:
    """CIDEr-D that counts the end of a text as a word. Without that, a text gains by ending in "with a"."""

    def __init__(self, references: Sequence[Sequence[str]], tokenizer: str) -> None:
        self.references, self.tokenize = references, TOKENIZERS[tokenizer]
        self.frequencies = DocumentFrequencies(map(self._references_of, range(len(references))), "none")

    def __call__(self, images: Sequence[int], texts: Sequence[str], ended: Sequence[bool]) -> np.ndarray:
        """The reward of each text for its image. `ended` is False for a text that the length limit cut off."""
        references = {image: self._references_of(image) for image in set(images)}
        rows = [references[image] for image in images]
        scorer = Scorer(rows, ["cider"], "none", document_frequencies=self.frequencies)
        return scorer.score(list(map(self._words, texts, ended))).rows["cider"]

    def _references_of(self, image: int) -> list[str]:
        return [self._words(text, True) for text in self.references[image]]

    def _words(self, text: str, ended: bool) -> str:
        return f"{self.tokenize(text)} {_END if ended else ''}"


class SelfCritical(Objective):
    """Raises the likelihood of each sample by how far its reward lies above a baseline.

    There is no dropout, so the texts are drawn from the very distribution whose gradient is taken.
    """

    metric, uses_dropout = "reward", False

    def __init__(self, settings: SelfCriticalSettings, model: Any, batches: Batches) -> None:
        self.settings, self.model, self.batches = settings, model, batches
        self.reward = Reward(batches.texts, batches.recipe.validation_tokenizer)

    def count(self, step: Step) -> int:
        return len(step.images) * self.settings.samples

    def sums(self, forward: Forward, images: Sequence[int], step: Step) -> tuple[Tensor, Tensor]:
        inputs, samples = send_to_device(self.batches.inputs(images), self.model.device), self.settings.samples
        keys = [[self.batches.seed, step.number, image, sample] for image in images for sample in range(samples)]
        # Asking for samples lets `generate()` encode an image once for all of them. `SeededDraw` picks the tokens.
        labels = self._generate(inputs, [SeededDraw(keys)], do_sample=True, num_return_sequences=samples)
        rewards = self._rewards(images, labels)
        if self.settings.baseline == "greedy":
            baseline = self._rewards(images, self._generate(inputs, [], do_sample=False))
        else:
            baseline = (rewards.sum(1, keepdim=True) - rewards) / (samples - 1)
        return -((rewards - baseline).flatten() * self._log_likelihoods(forward, inputs, labels)).sum(), rewards.sum()

    def _generate(self, inputs: dict[str, Tensor], draws: list[LogitsProcessor], **settings: Any) -> Tensor:
        """Generates texts as labels, in which all that follows the end token is ignored."""
        processors = LogitsProcessorList([*self._blocking(), *draws])
        tokens = self.model.generate(**inputs, **settings, logits_processor=processors)[:, 1:]
        ends = (tokens == self.model.config.eos_token_id).long()
        return tokens.masked_fill(ends.cumsum(1) > ends, IGNORED_LABEL)

    def _rewards(self, images: Sequence[int], labels: Tensor) -> Tensor:
        """The reward of each generated text, [B, K]."""
        rows = [[token for token in row if token != IGNORED_LABEL] for row in labels.tolist()]
        texts = self.batches.processor.tokenizer.batch_decode(rows, skip_special_tokens=True)
        ended = [row[-1] == self.model.config.eos_token_id for row in rows]
        rewards = self.reward(np.repeat(images, len(rows) // len(images)).tolist(), texts, ended)
        return torch.tensor(rewards, dtype=torch.float32, device=labels.device).view(len(images), -1)

    def _log_likelihoods(self, forward: Forward, inputs: dict[str, Tensor], labels: Tensor) -> Tensor:
        """The log-likelihood of each text, [R], under the logits processors that it was sampled with."""
        before = self.model.prepare_decoder_input_ids_from_labels(labels)
        index = torch.arange(len(labels), device=labels.device) // self.settings.samples
        logits = forward(**inputs, decoder_input_ids=before, image_index=index, use_cache=False).logits.float()
        rules = LogitsProcessorList(self._blocking())
        if suppressed := self.model.generation_config.suppress_tokens:
            rules.append(SuppressTokensLogitsProcessor(suppressed, labels.device))
        if rules:
            free = torch.zeros_like(logits[:, 0])
            logits = logits + torch.stack([rules(before[:, : index + 1], free) for index in range(labels.shape[1])], 1)
        return -F.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none").view_as(labels).sum(1)

    def _blocking(self) -> list[LogitsProcessor]:
        return [TrigramBlockingLogitsProcessor()] if self.settings.block_trigrams else []
