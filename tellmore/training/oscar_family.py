"""Training OSCAR."""

import logging
from collections.abc import Sequence
from typing import Any, Literal

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from pydantic import Field

from modeling_relation_transformer import OscarProcessor, RegionSettings
from tellmore.decoding.oscar_writer import OscarWriter, oscar_inputs, oscar_notes
from tellmore.errors import InputError
from tellmore.features import Picture, Regions, StoredRegions, extract_regions
from tellmore.features.regions import backbone_record
from tellmore.features.tags import object_tags
from tellmore.training.data import Splits
from tellmore.training.family import Batches, Decay, Recipe, Schedule, Settings, Setup, Step
from tellmore.training.oscar_start import Start, load_start
from tellmore.training.relation_family import training_regions
from tellmore.training.spelled_vocabulary import spelled_vocabulary

_log = logging.getLogger(__name__)
_REGION_NORM_EPS = 1e-12


class OscarSettings(Settings):
    type: Literal["oscar"] = "oscar"
    bert: str = "google-bert/bert-base-uncased"
    layers: int | None = Field(None, gt=0)
    vocabulary: Literal["bert", "spelled"] = "bert"
    objective: Literal["masked", "next_token"] = "masked"
    copy_context: bool = False
    normalise_regions: bool = False
    freeze_word_embeddings: bool = True
    dropout: float = Field(0.1, ge=0, lt=1)
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    mask_probability: float = Field(0.15, gt=0, le=1)
    max_masked_tokens: int = Field(3, gt=0)
    max_text_length: int = Field(39, gt=1)
    max_tag_length: int = Field(29, ge=0)
    max_context_length: int = Field(52, gt=0)

    def config_values(self, start: Start) -> dict[str, Any]:
        layers, positions = start.settings["num_hidden_layers"], start.settings["max_position_embeddings"]
        if self.layers and self.layers > layers:
            raise InputError(f"model.layers is {self.layers}, but {self.bert} has only {layers}")
        if (needed := self.max_text_length + self.max_tag_length + self.max_context_length + 2) > positions:
            raise InputError(
                f"model.max_text_length, max_tag_length and max_context_length need {needed} positions, "
                f"but {self.bert} has {positions}"
            )
        same = {"objective", "copy_context", "label_smoothing", "mask_probability", "max_masked_tokens"}
        return self.model_dump(include={*same, "max_text_length"}) | {
            "num_hidden_layers": self.layers or layers,
            "hidden_dropout_prob": self.dropout,
            "attention_probs_dropout_prob": self.dropout,
            "region_norm_eps": _REGION_NORM_EPS if self.normalise_regions else start.settings.get("region_norm_eps"),
        }


class OscarRecipe(Recipe):
    model: OscarSettings = OscarSettings.model_validate({})
    regions: RegionSettings = RegionSettings(max_regions=50)
    use_context: bool = True
    min_word_count: int = Field(2, gt=0)
    drop_worst: float = Field(0.2, ge=0, lt=1)
    drop_worst_after: int = Field(20_000, ge=0)
    epochs: int = Field(20, gt=0)
    batch_size: int = Field(32, gt=0)
    schedule: Schedule = "linear"
    learning_rate: float = Field(3e-5, gt=0)
    warmup_steps: int = Field(0, ge=0)
    adam_betas: tuple[Decay, Decay] = (0.9, 0.999)
    weight_decay: float = Field(0.05, ge=0)
    adam_epsilon: float = Field(1e-8, gt=0)
    max_grad_norm: float | None = Field(1.0, gt=0)

    @property
    def reads_context(self) -> bool:
        return self.use_context

    def parameter_groups(self, model: Any) -> list[dict[str, Any]]:
        """Biases and norms do not decay."""
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        vectors = {"params": [weight for weight in weights if weight.ndim == 1], "weight_decay": 0.0}
        return [{"params": [weight for weight in weights if weight.ndim > 1]}, vectors]

    def check(self, pictures: Sequence[Picture], device: str | None) -> None:
        self.model.config_values(load_start(self.model.bert))
        super().check(pictures, device)

    def extract(self, pictures: Sequence[Picture], device: str | None) -> Sequence[Regions]:
        return extract_regions(pictures, self.regions, device)

    def build(self, splits: Splits, accelerator: Accelerator) -> Setup:
        asked, start = self.model, load_start(self.model.bert)
        values = asked.config_values(start)
        settings, regions = training_regions(splits, self.regions, accelerator)
        tags = object_tags(splits.train, None if isinstance(settings, str) else settings, str(accelerator.device))
        if splits.extractor and asked.max_tag_length and not any(tags):
            _log.warning("the regions have no labels, nor is there a file of labels beside them, so OSCAR gets no tags")
        reads_context = self.use_context and splits.has_contexts
        contexts = [picture.example.context if reads_context else None for picture in splits.train]
        if asked.vocabulary == "spelled":
            texts = [*splits.texts, *filter(None, contexts), *map(" ".join, tags)]
            start = start.respelled(spelled_vocabulary(start.tokenizer, texts, self.min_word_count))
        processor = OscarProcessor(
            start.tokenizer,
            settings,
            asked.max_text_length,
            max_context_length=asked.max_context_length * reads_context,
            max_tag_length=asked.max_tag_length * any(tags),
            max_regions=max(self.regions.max_regions, self.regions.grid**2 * (self.regions.detector is None)),
        )
        if reads_context:
            oscar_notes(splits.train, processor)

        set_seed(self.seed)
        model = start.model(
            processor.labels(splits.texts),
            feature_size=regions[0].features.shape[1],
            region_extractor=splits.extractor or backbone_record(self.regions)["revision"],
            **values,
        )
        model.get_input_embeddings().requires_grad_(not asked.freeze_word_embeddings)
        rows = list(zip(regions, tags, contexts, strict=True))
        return Setup(
            OscarWriter(model.to(accelerator.device), processor), _Batches(splits.train, rows, processor, self)
        )


class _Batches(Batches):
    def __init__(
        self,
        pictures: Sequence[Picture],
        rows: Sequence[tuple[Regions | StoredRegions, Sequence[str], str | None]],
        processor: OscarProcessor,
        recipe: OscarRecipe,
    ) -> None:
        super().__init__(pictures, processor, recipe.batch_size, recipe.seed)
        self.rows, self.recipe = rows, recipe

    def arguments(self, images: Sequence[int], step: Step) -> dict[str, Any]:
        texts, places = self.texts_of(images)
        return {
            **oscar_inputs(self.processor, [self.rows[image] for image in images]),
            "labels": self.processor.labels(texts),
            "image_index": torch.tensor(places) if len(texts) > len(images) else None,
            "drop_worst": self.recipe.drop_worst * (step.number >= self.recipe.drop_worst_after),
        }
