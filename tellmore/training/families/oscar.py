"""Training OSCAR."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from pydantic import Field
from torch import Tensor

from modeling_relation_transformer import OscarProcessor, RegionSettings
from modeling_relation_transformer.generation import IGNORED_LABEL
from tellmore.backends.own_models import OscarBackend, oscar_inputs, oscar_notes
from tellmore.features import Picture, Regions, StoredRegions, extract_regions
from tellmore.features.regions import backbone_record
from tellmore.features.tags import object_tags
from tellmore.runtime.errors import InputError
from tellmore.training.checkpoint import Checkpoint
from tellmore.training.data import Splits, in_chunks
from tellmore.training.families.base import Batches, Decay, Recipe, Schedule, Settings, Setup, Step
from tellmore.training.families.oscar_start import Start, load_start
from tellmore.training.families.relation_transformer import checkpoint_regions, region_settings, training_regions
from tellmore.training.families.spelled_vocabulary import spelled_vocabulary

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
    adjustable = frozenset(
        ["dropout", "label_smoothing", "mask_probability", "max_masked_tokens", "freeze_word_embeddings"]
    )
    inherited = frozenset(["regions", "use_context", "min_word_count"])
    reads_tags = True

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
        return self.start.processor().reads_context if self.start else self.use_context

    def parameter_groups(self, model: Any) -> list[dict[str, Any]]:
        """Biases and norms do not decay."""
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        vectors = {"params": [weight for weight in weights if weight.ndim == 1], "weight_decay": 0.0}
        return [{"params": [weight for weight in weights if weight.ndim > 1]}, vectors]

    def check(self, pictures: Sequence[Picture], device: str | None) -> None:
        if not self.start_from:
            self.model.config_values(load_start(self.model.bert))
        super().check(pictures, device)

    def extract(self, pictures: Sequence[Picture], device: str | None) -> Sequence[Regions]:
        return extract_regions(pictures, region_settings(self.start, self.regions), device)

    def build(self, splits: Splits, accelerator: Accelerator) -> Setup:
        asked, start = self.model, load_start(self.model.bert)
        values = asked.config_values(start)
        settings, regions = training_regions(splits, self.regions, accelerator)
        tags = object_tags(splits.train, None if isinstance(settings, str) else settings, str(accelerator.device))
        reads_context = self.use_context and splits.has_contexts
        if asked.vocabulary == "spelled":
            contexts = (picture.example.context for picture in splits.train if reads_context)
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
            map(processor.labels, in_chunks(splits.texts)),
            feature_size=regions[0].features.shape[1],
            region_extractor=splits.extractor or backbone_record(self.regions)["revision"],
            **values,
        )
        return self._setup(OscarBackend(model.to(accelerator.device), processor), splits.train, regions, tags)

    def build_from(self, start: Checkpoint, splits: Splits, accelerator: Accelerator) -> Setup:
        changes = {key: value for key, value in self.adjustments.items() if key != "freeze_word_embeddings"}
        if "dropout" in changes:
            changes["hidden_dropout_prob"] = changes["attention_probs_dropout_prob"] = changes.pop("dropout")
        writer = OscarBackend(start.model(**changes).to(accelerator.device), start.processor())
        regions = checkpoint_regions(splits, writer, accelerator)
        oscar_notes(splits.train, writer.processor)
        tags = object_tags(splits.train, writer.settings, str(accelerator.device))
        return self._setup(writer, splits.train, regions, tags)

    def _setup(
        self,
        writer: OscarBackend,
        pictures: Sequence[Picture],
        regions: Sequence[Regions | StoredRegions],
        tags: Sequence[Sequence[str]],
    ) -> Setup:
        writer.model.get_input_embeddings().requires_grad_(not self.model.freeze_word_embeddings)
        contexts = [picture.example.context if writer.reads_context else None for picture in pictures]
        return Setup(writer, _Batches(pictures, list(zip(regions, tags, contexts, strict=True)), writer, self))


class _Batches(Batches):
    def __init__(
        self,
        pictures: Sequence[Picture],
        rows: Sequence[tuple[Regions | StoredRegions, Sequence[str], str | None]],
        writer: OscarBackend,
        recipe: OscarRecipe,
    ) -> None:
        super().__init__(pictures, writer.processor, recipe.batch_size, recipe.seed)
        self.rows, self.recipe, self.config = rows, recipe, writer.model.config

    def predicted(self, labels: Tensor) -> int:
        if self.config.objective != "masked":
            return super().predicted(labels)
        lengths = (labels != IGNORED_LABEL).sum(1)
        masked = (self.config.mask_probability * (lengths + 1)).round().clamp(1, self.config.max_masked_tokens)
        return int(masked.minimum(lengths).sum())

    def inputs(self, images: Sequence[int]) -> dict[str, Tensor]:
        return oscar_inputs(self.processor, [self.rows[image] for image in images])

    def arguments(self, images: Sequence[int], step: Step) -> dict[str, Any]:
        texts, places = self.texts_of(images)
        return {
            **self.inputs(images),
            "labels": self.processor.labels(texts),
            "image_index": torch.tensor(places) if len(texts) > len(images) else None,
            "drop_worst": self.recipe.drop_worst * (step.number >= self.recipe.drop_worst_after),
        }
