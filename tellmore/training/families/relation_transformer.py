"""Training the relation transformer."""

import logging
from collections.abc import Sequence
from typing import Any, Literal

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from pydantic import Field, model_validator
from torch import Tensor

from modeling_relation_transformer import (
    RegionSettings,
    RelationTransformerConfig,
    RelationTransformerForConditionalGeneration,
    RelationTransformerProcessor,
    train_word_tokenizer,
)
from tellmore.backends.own_models import RegionBackend, region_inputs
from tellmore.features import Picture, Regions, StoredRegions, extract_regions, stored_regions
from tellmore.runtime.pretrained import loading
from tellmore.training.checkpoint import Checkpoint
from tellmore.training.data import Splits
from tellmore.training.families.base import Batches, Recipe, Settings, Setup, Step

_log = logging.getLogger(__name__)


class RelationSettings(Settings):
    """The fields of `RelationTransformerConfig` that do not follow from the data."""

    type: Literal["relation_transformer"] = "relation_transformer"
    hidden_size: int = Field(512, gt=0)
    intermediate_size: int = Field(2048, gt=0)
    encoder_layers: int = Field(6, gt=0)
    decoder_layers: int = Field(6, gt=0)
    num_attention_heads: int = Field(8, gt=0)
    dropout: float = Field(0.1, ge=0, lt=1)
    attention_dropout: float | None = Field(None, ge=0, lt=1)
    feature_dropout: float = Field(0.5, ge=0, lt=1)
    normalise_regions: bool = False
    max_text_length: int = Field(100, gt=1)
    use_geometry: bool = True

    def config(self, **from_data: int) -> RelationTransformerConfig:
        return RelationTransformerConfig(**self.model_dump(exclude={"type"}), **from_data)

    @model_validator(mode="after")
    def _check_sizes(self) -> "RelationSettings":
        self.config()
        return self


class RelationRecipe(Recipe):
    adjustable = frozenset(["dropout", "attention_dropout", "feature_dropout", "max_text_length"])
    inherited = frozenset(["regions", "min_word_count"])

    model: RelationSettings = RelationSettings.model_validate({})
    regions: RegionSettings = RegionSettings()
    min_word_count: int = Field(2, gt=0)

    def extract(self, pictures: Sequence[Picture], device: str | None) -> Sequence[Regions]:
        return extract_regions(pictures, region_settings(self.start, self.regions), device)

    def build(self, splits: Splits, accelerator: Accelerator) -> Setup:
        settings, regions = training_regions(splits, self.regions, accelerator)
        tokenizer = train_word_tokenizer(splits.texts, self.min_word_count)
        processor = RelationTransformerProcessor(tokenizer, settings, self.model.max_text_length)
        config = self.model.config(vocab_size=len(tokenizer), feature_size=regions[0].features.shape[1])
        if splits.extractor:
            config.region_extractor = splits.extractor
        set_seed(self.seed)
        model = RelationTransformerForConditionalGeneration(config).to(accelerator.device)
        return Setup(RegionBackend(model, processor), RegionBatches(splits.train, regions, processor, self))

    def build_from(self, start: Checkpoint, splits: Splits, accelerator: Accelerator) -> Setup:
        model, processor = start.model(**self.adjustments).to(accelerator.device), start.processor()
        processor.max_text_length = model.config.max_text_length
        writer = RegionBackend(model, processor)
        regions = checkpoint_regions(splits, writer, accelerator)
        return Setup(writer, RegionBatches(splits.train, regions, processor, self))


def region_settings(start: Checkpoint | None, asked: RegionSettings) -> RegionSettings:
    if start is None:
        return asked
    with loading(start.name, "checkpoint"):
        return start.processor().region_settings


def checkpoint_regions(
    splits: Splits, writer: RegionBackend, accelerator: Accelerator
) -> Sequence[Regions | StoredRegions]:
    """Those of each training image, made as the writer's model knows them."""
    writer.prepare(splits.train[:1])  # refuses another extractor's
    if (settings := writer.settings) is None:
        return stored_regions(splits.train, writer.model.config.feature_size)
    return extract_regions(splits.train, settings, str(accelerator.device))


def training_regions(
    splits: Splits, asked: RegionSettings, accelerator: Accelerator
) -> tuple[RegionSettings | str, Sequence[Regions | StoredRegions]]:
    """What the processor records about its regions, and those of each training image."""
    if splits.extractor:
        _log.info("The regions are %s's, so the recipe's are not used", splits.extractor)
        return "external", stored_regions(splits.train)
    settings = splits.region_settings(asked)
    return settings, extract_regions(splits.train, settings, str(accelerator.device))


class RegionBatches(Batches):
    def __init__(
        self, pictures: Sequence[Picture], regions: Sequence[Regions | StoredRegions], processor: Any, recipe: Recipe
    ) -> None:
        super().__init__(pictures, processor, recipe.batch_size, recipe.seed)
        self.regions = regions

    def inputs(self, images: Sequence[int]) -> dict[str, Tensor]:
        return region_inputs([self.regions[image] for image in images])

    def arguments(self, images: Sequence[int], step: Step) -> dict[str, Any]:
        texts, rows = self.texts_of(images)
        return {
            **self.inputs(images),
            "labels": self.processor.labels(texts),
            "image_index": torch.tensor(rows),
            "loss_only": True,
        }
