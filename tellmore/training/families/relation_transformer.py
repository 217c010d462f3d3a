"""Training the relation transformer."""

from collections.abc import Sequence
from typing import Any, Literal

from accelerate.utils import set_seed
from pydantic import Field, model_validator
from torch import Tensor

from modeling_relation_transformer import (
    RelationTransformerConfig,
    RelationTransformerForConditionalGeneration,
    RelationTransformerProcessor,
    train_word_tokenizer,
)
from tellmore.backends.own_models import region_inputs
from tellmore.training.data import Splits
from tellmore.training.families.base import Batches, RegionRecipe, Settings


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


class RelationRecipe(RegionRecipe):
    adjustable = frozenset(["dropout", "attention_dropout", "feature_dropout", "max_text_length"])
    inherited = frozenset(["regions", "min_word_count"])

    model: RelationSettings = RelationSettings.model_validate({})

    def build(self, splits: Splits) -> tuple[Any, Batches]:
        settings, regions = self.new_regions(splits)
        tokenizer = train_word_tokenizer(splits.texts, self.min_word_count)
        processor = RelationTransformerProcessor(tokenizer, settings, self.model.max_text_length)
        config = self.model.config(vocab_size=len(tokenizer), feature_size=regions[0].features.shape[1])
        if splits.extractor:
            config.region_extractor = splits.extractor
        set_seed(self.seed)
        model = RelationTransformerForConditionalGeneration(config)
        return model, RegionBatches(self, splits.train, regions, processor)

    def batches_for(self, backend: Any, splits: Splits) -> Batches:
        return RegionBatches(self, splits.train, self.regions_for(backend, splits), backend.processor)


class RegionBatches(Batches):
    def inputs(self, images: Sequence[int]) -> dict[str, Tensor]:
        return region_inputs([self.features[image] for image in images])
