"""Training the context LSTM."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal

import numpy as np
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
from tellmore.backends.own_models import note_contexts, refuse_regions
from tellmore.features import Picture, Regions
from tellmore.features.contexts import encode_pictures, encoder_origins, kept_origins, model_inputs, signed_origins
from tellmore.runtime.pretrained import loading
from tellmore.training.data import Splits
from tellmore.training.families.base import Batches, Decay, Recipe, Schedule, Settings, Step

_POOL = 8  # batches whose images are sorted together by length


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
    """The vocabulary comes from the training targets alone.

    Args:
        group_by_length: Batches texts of like length, which shortens the recurrence.
        min_word_count: Rarer words become `UNK`, or pieces in a model that copies.
    """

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

    def check_pretrained(self) -> None:
        self._context_size()

    def _context_size(self) -> int:
        with loading(self.encoders.context_encoder, "context encoder"):
            return context_size(self.encoders.context_encoder)

    def extract(self, pictures: Sequence[Picture]) -> Sequence[Regions]:
        refuse_regions(pictures)
        if self.start:
            encoders = (processor := self.start.processor()).encoder_settings
            origins = kept_origins(encoders, processor.reads_context, processor.origins)
        else:
            encoders, origins = self.encoders, encoder_origins(self.encoders, self.use_context)
        return [encoded.image for encoded in encode_pictures(pictures, encoders, origins)]

    def build(self, splits: Splits) -> tuple[Any, Batches]:
        refuse_regions(splits.train)
        encoders, copies, width = self.encoders, self.model.copy_context, self._context_size()
        reads_context = self.use_context and splits.has_contexts
        origins = encoder_origins(encoders, reads_context)
        encoded = encode_pictures(splits.train, encoders, origins)

        train_tokenizer = train_piece_tokenizer if copies else train_word_tokenizer
        tokenizer = train_tokenizer(splits.texts, self.min_word_count, self.max_words, self.lower_case)
        processor = ContextLSTMProcessor(
            tokenizer, encoders, self.model.max_text_length, reads_context, copies, signed_origins(encoders, origins)
        )
        if reads_context:
            note_contexts(splits.train, encoded, processor)
        sizes = {"feature_size": encoded[0].image.features.shape[1], "context_size": width}
        config = ContextLSTMConfig(**self.model.model_dump(exclude={"type"}), vocab_size=len(tokenizer), **sizes)
        set_seed(self.seed)
        return ContextLSTMForConditionalGeneration(config), LSTMBatches(self, splits.train, encoded, processor)

    def batches_for(self, backend: Any, splits: Splits) -> Batches:
        refuse_regions(splits.train)
        encoded = encode_pictures(splits.train, backend.settings, backend.origins)
        note_contexts(splits.train, encoded, backend.processor)
        return LSTMBatches(self, splits.train, encoded, backend.processor)


class LSTMBatches(Batches):
    def of_epoch(self, epoch: int) -> list[list[int]]:
        """Groups texts by length if the recipe asks. That is faster, since the LSTM runs to a batch's longest text."""
        batches = super().of_epoch(epoch)
        if not self.recipe.group_by_length:
            return batches
        for start in range(0, len(batches), _POOL):
            pool = slice(start, start + _POOL)
            images = sorted(chain(*batches[pool]), key=lambda image: max(map(len, self.texts[image])))
            batches[pool] = [images[first : first + self.size] for first in range(0, len(images), self.size)]
        return [batches[index] for index in np.random.default_rng([self.seed, epoch, 1]).permutation(len(batches))]

    def inputs(self, images: Sequence[int]) -> dict[str, Tensor]:
        return model_inputs(self.processor, [self.features[image] for image in images])

    def arguments(self, images: Sequence[int], step: Step) -> dict[str, Any]:
        arguments = super().arguments(images, step)
        labels = arguments["labels"]
        whole = labels if len(images) == len(step.images) else self.labels(step.images)
        # The loop weights each micro-batch by its tokens, but the attention penalty is a mean over texts.
        scale = (self.loss_tokens(whole) / len(whole)) / (self.loss_tokens(labels) / len(labels))
        return arguments | {"penalty_scale": scale}
