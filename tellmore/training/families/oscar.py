"""Training OSCAR."""

from collections.abc import Sequence
from typing import Any, Literal

from accelerate.utils import set_seed
from pydantic import Field
from torch import Tensor

from modeling_relation_transformer import OscarConfig, OscarProcessor, RegionSettings
from modeling_relation_transformer.generation import IGNORED_LABEL
from tellmore.backends.own_models import oscar_inputs, oscar_notes
from tellmore.features import Picture
from tellmore.features.regions import backbone_record
from tellmore.features.tags import object_tags
from tellmore.runtime.errors import InputError
from tellmore.training.checkpoint import Checkpoint
from tellmore.training.data import Splits, in_chunks
from tellmore.training.families.base import Batches, Decay, RegionRecipe, Schedule, Settings, Step
from tellmore.training.families.pretrained_bert import PretrainedBert, load_bert

_REGION_NORM_EPS = 1e-12


class OscarSettings(Settings):
    """The `model` section of a recipe. `OscarConfig` explains the other keys.

    Args:
        bert: Any BERT checkpoint, with or without its masked-word head, or one of OSCAR's own.
        layers: Keep only the first so many.
        vocabulary: `bert`, or `spelled`, which keeps case, accents and spacing.
        normalise_regions: A norm after the region projection.
        freeze_word_embeddings: They are also the output layer.
        max_context_length: In tokens. The paper gives no limit, so it is the LSTM's.
    """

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

    def config_values(self, bert: PretrainedBert) -> dict[str, Any]:
        """These settings as fields of `OscarConfig`. Sizes that the pretrained BERT cannot give are refused."""
        layers, positions = bert.settings["num_hidden_layers"], bert.settings["max_position_embeddings"]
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
            "region_norm_eps": _REGION_NORM_EPS if self.normalise_regions else bert.settings.get("region_norm_eps"),
        }


class OscarRecipe(RegionRecipe):
    """The defaults are those of Kreiss et al. (2022).

    Args:
        drop_worst: After `drop_worst_after` steps, this share of the highest token losses is left out.
    """

    adjustable = frozenset(
        ["dropout", "label_smoothing", "mask_probability", "max_masked_tokens", "freeze_word_embeddings"]
    )
    inherited = frozenset(["regions", "use_context", "min_word_count"])
    reads_tags = True

    model: OscarSettings = OscarSettings.model_validate({})
    regions: RegionSettings = RegionSettings(max_regions=50)
    use_context: bool = True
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

    def parameter_groups(self, parameters: list[Tensor]) -> list[dict[str, Any]]:
        """Biases and norms get no weight decay."""
        vectors = {"params": [parameter for parameter in parameters if parameter.ndim == 1], "weight_decay": 0.0}
        return [{"params": [parameter for parameter in parameters if parameter.ndim > 1]}, vectors]

    def check_pretrained(self) -> None:
        self.model.config_values(load_bert(self.model.bert))

    def build(self, splits: Splits) -> tuple[Any, Batches]:
        asked, bert = self.model, load_bert(self.model.bert)
        values = asked.config_values(bert)
        settings, regions = self.new_regions(splits)
        tags = object_tags(splits.train, None if isinstance(settings, str) else settings)
        reads_context = self.use_context and splits.has_contexts
        if asked.vocabulary == "spelled":
            contexts = (picture.example.context for picture in splits.train if reads_context)
            bert = bert.respelled([*splits.texts, *filter(None, contexts), *map(" ".join, tags)], self.min_word_count)
        processor = OscarProcessor(
            bert.tokenizer,
            settings,
            asked.max_text_length,
            max_context_length=asked.max_context_length if reads_context else 0,
            max_tag_length=asked.max_tag_length if any(tags) else 0,
            max_regions=max(self.regions.max_regions, self.regions.grid**2 if self.regions.detector is None else 0),
        )
        if reads_context:
            oscar_notes(splits.train, processor)

        set_seed(self.seed)
        model = bert.oscar(
            map(processor.labels, in_chunks(splits.texts)),
            feature_size=regions[0].features.shape[1],
            region_extractor=splits.extractor or backbone_record(self.regions)["revision"],
            **values,
        )
        return model, self._batches(model, processor, splits.train, regions, tags)

    def load(self, start: Checkpoint) -> tuple[Any, Any]:
        changes = {key: value for key, value in self.adjustments.items() if key != "freeze_word_embeddings"}
        if "dropout" in changes:
            changes["hidden_dropout_prob"] = changes["attention_probs_dropout_prob"] = changes.pop("dropout")
        return start.model(**changes), start.processor()

    def batches_for(self, backend: Any, splits: Splits) -> Batches:
        regions, tags = self.regions_for(backend, splits), object_tags(splits.train, backend.settings)
        oscar_notes(splits.train, backend.processor)
        return self._batches(backend.model, backend.processor, splits.train, regions, tags)

    def _batches(
        self, model: Any, processor: Any, pictures: list[Picture], regions: Sequence[Any], tags: list[list[str]]
    ) -> Batches:
        """Makes the batches, and freezes the word embeddings if the recipe asks."""
        model.get_input_embeddings().requires_grad_(not self.model.freeze_word_embeddings)
        contexts = [picture.example.context if processor.reads_context else None for picture in pictures]
        batches = _OscarBatches(self, pictures, list(zip(regions, tags, contexts, strict=True)), processor)
        batches.config = model.config
        return batches


class _OscarBatches(Batches):
    config: OscarConfig

    def loss_tokens(self, labels: Tensor) -> int:
        if self.config.objective != "masked":
            return super().loss_tokens(labels)
        lengths = (labels != IGNORED_LABEL).sum(1)
        masked = (self.config.mask_probability * (lengths + 1)).round().clamp(1, self.config.max_masked_tokens)
        return int(masked.minimum(lengths).sum())

    def inputs(self, images: Sequence[int]) -> dict[str, Tensor]:
        return oscar_inputs(self.processor, [self.features[image] for image in images])

    def arguments(self, images: Sequence[int], step: Step) -> dict[str, Any]:
        arguments = super().arguments(images, step)
        del arguments["loss_only"]
        if len(arguments["labels"]) == len(images):  # no image is shared between texts
            del arguments["image_index"]
        drops = step.number >= self.recipe.drop_worst_after
        return arguments | {"drop_worst": self.recipe.drop_worst if drops else 0.0}
