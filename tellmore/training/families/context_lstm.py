"""Training the context LSTM."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from pydantic import Field
from torch import Tensor

from modeling_relation_transformer import (
    ContextLSTMConfig,
    ContextLSTMForConditionalGeneration,
    ContextLSTMProcessor,
    EncoderSettings,
    train_piece_tokenizer,
    train_word_tokenizer,
)
from modeling_relation_transformer.context_encoders import context_size
from tellmore.backends.own_models import LSTMBackend, note_contexts, refuse_regions
from tellmore.features import Picture, Regions
from tellmore.features.contexts import (
    Encoded,
    encode_pictures,
    encoder_origins,
    kept_origins,
    model_inputs,
    signed_origins,
)
from tellmore.runtime.pretrained import loading
from tellmore.training.checkpoint import Checkpoint
from tellmore.training.data import Splits
from tellmore.training.families.base import Batches, Decay, Recipe, Schedule, Settings, Setup, Step

_SORTED_TOGETHER = 8  # batches


class LSTMSettings(Settings):
    """The fields of `ContextLSTMConfig` that do not follow from the data."""

    type: Literal["context_lstm"] = "context_lstm"
    hidden_size: int = Field(1280, gt=0)
    embedding_size: int = Field(512, gt=0)
    attention_size: int = Field(512, gt=0)
    attention_grid: int | None = Field(14, gt=0)
    context_pooling: Literal["sum", "mean"] = "sum"
    dropout: float = Field(0.5, ge=0, lt=1)
    attention_penalty: float = Field(1.0, ge=0)
    copy_context: bool = False
    copy_bias: float = 0.0
    max_text_length: int = Field(50, gt=1)


class LSTMRecipe(Recipe):
    adjustable = frozenset(["dropout", "attention_penalty", "copy_bias", "max_text_length"])
    inherited = frozenset(["encoders", "use_context", "lower_case", "min_word_count", "max_words"])

    model: LSTMSettings = LSTMSettings.model_validate({})
    encoders: EncoderSettings = EncoderSettings()
    use_context: bool = True
    group_by_length: bool = False
    lower_case: bool = False
    min_word_count: int = Field(2, gt=0)
    max_words: int = Field(60_000, gt=0)
    batch_size: int = Field(32, gt=0)
    schedule: Schedule = "constant"
    learning_rate: float = Field(4e-4, gt=0)
    warmup_steps: int = Field(0, ge=0)
    adam_betas: tuple[Decay, Decay] = (0.9, 0.999)
    adam_epsilon: float = Field(1e-8, gt=0)
    max_grad_value: float | None = Field(5.0, gt=0)

    @property
    def reads_context(self) -> bool:
        return self.start.processor().reads_context if self.start else self.use_context

    def check(self, pictures: Sequence[Picture], device: str | None) -> None:
        if not self.start_from:
            self._context_size()
        super().check(pictures, device)

    def _context_size(self) -> int:
        with loading(self.encoders.context_encoder, "context encoder"):
            return context_size(self.encoders.context_encoder)

    def extract(self, pictures: Sequence[Picture], device: str | None) -> Sequence[Regions]:
        refuse_regions(pictures)
        if self.start:
            encoders = (processor := self.start.processor()).encoder_settings
            origins = kept_origins(encoders, processor.reads_context, processor.origins)
        else:
            encoders, origins = self.encoders, encoder_origins(self.encoders, self.use_context)
        return [one.image for one in encode_pictures(pictures, encoders, origins, device)]

    def build(self, splits: Splits, accelerator: Accelerator) -> Setup:
        refuse_regions(splits.train)
        encoders, device, copies = self.encoders, str(accelerator.device), self.model.copy_context
        width = self._context_size()
        reads_context = self.use_context and splits.has_contexts
        origins = encoder_origins(encoders, reads_context)
        encoded = encode_pictures(splits.train, encoders, origins, device)

        train_tokenizer = train_piece_tokenizer if copies else train_word_tokenizer
        tokenizer = train_tokenizer(splits.texts, self.min_word_count, self.max_words, self.lower_case)
        processor = ContextLSTMProcessor(
            tokenizer, encoders, self.model.max_text_length, reads_context, copies, signed_origins(encoders, origins)
        )
        if reads_context:
            note_contexts(splits.train, encoded, processor)
        sizes = {
            "vocab_size": len(tokenizer),
            "feature_size": encoded[0].image.features.shape[1],
            "context_size": width,
        }
        set_seed(self.seed)
        model = ContextLSTMForConditionalGeneration(
            ContextLSTMConfig(**self.model.model_dump(exclude={"type"}), **sizes)
        )
        writer = LSTMBackend(model.to(accelerator.device), processor)
        return Setup(writer, LSTMBatches(splits.train, encoded, processor, self))

    def build_from(self, start: Checkpoint, splits: Splits, accelerator: Accelerator) -> Setup:
        refuse_regions(splits.train)
        model, processor = start.model(**self.adjustments).to(accelerator.device), start.processor()
        processor.max_text_length = model.config.max_text_length
        writer, device = LSTMBackend(model, processor), str(accelerator.device)
        encoded = encode_pictures(splits.train, writer.settings, writer.origins, device)
        note_contexts(splits.train, encoded, processor)
        return Setup(writer, LSTMBatches(splits.train, encoded, processor, self))


class LSTMBatches(Batches):
    def __init__(
        self, pictures: Sequence[Picture], encoded: Sequence[Encoded], processor: Any, recipe: LSTMRecipe
    ) -> None:
        super().__init__(pictures, processor, recipe.batch_size, recipe.seed)
        self.encoded, self.group_by_length = encoded, recipe.group_by_length

    def of_epoch(self, epoch: int) -> list[list[int]]:
        """The recurrence runs as long as a batch's longest text, so batches of like lengths are faster."""
        batches = super().of_epoch(epoch)
        if not self.group_by_length:
            return batches
        for start in range(0, len(batches), _SORTED_TOGETHER):
            pool = slice(start, start + _SORTED_TOGETHER)
            images = sorted(chain(*batches[pool]), key=lambda image: max(map(len, self.texts[image])))
            batches[pool] = [images[first : first + self.size] for first in range(0, len(images), self.size)]
        return [batches[place] for place in np.random.default_rng([self.seed, epoch, 1]).permutation(len(batches))]

    def inputs(self, images: Sequence[int]) -> dict[str, Tensor]:
        return model_inputs(self.processor, [self.encoded[image] for image in images])

    def arguments(self, images: Sequence[int], step: Step) -> dict[str, Any]:
        texts, rows = self.texts_of(images)
        labels = self.processor.labels(texts)
        whole = labels if len(images) == len(step.images) else self.labels(step.images)
        return {
            **self.inputs(images),
            "labels": labels,
            "image_index": torch.tensor(rows),
            "loss_only": True,
            # The loop weights each part by its tokens, but the penalty is a mean over texts.
            "penalty_scale": (self.predicted(whole) / len(whole)) / (self.predicted(labels) / len(labels)),
        }
