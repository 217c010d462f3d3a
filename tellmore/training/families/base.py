"""The interface of a model family: a recipe that builds the model, and the batches that it trains on."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from accelerate.utils import send_to_device
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from torch import Tensor

from modeling_relation_transformer import RegionSettings
from modeling_relation_transformer.generation import IGNORED_LABEL
from tellmore.backends.local import LocalBackend
from tellmore.backends.own_models import backend_for
from tellmore.features import Picture, Regions, StoredRegions, extract_regions, stored_regions
from tellmore.runtime.devices import find_device
from tellmore.runtime.pretrained import loading
from tellmore.training.checkpoint import Checkpoint
from tellmore.training.data import Splits, in_chunks, training_text

_log = logging.getLogger(__name__)
Decay = Annotated[float, Field(ge=0, lt=1)]
Forward = Callable[..., Any]
Schedule = Literal["noam", "cosine", "linear", "constant"]
# A starting checkpoint is recognised by its digest, so its name may change.
_MAY_CHANGE_ON_RESUME = frozenset(["save_every", "accumulation_steps", "patience", "start_from"])


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class SelfCriticalSettings(Settings):
    """Training on CIDEr-D as a reward.

    Args:
        samples: Texts for each image.
        baseline: The `mean` reward of the image's other samples, or that of its `greedy` text.
        block_trigrams: No text may repeat three tokens. Validation then uses the decoder `tb`, and so should you.
    """

    samples: int = Field(5, gt=0)
    baseline: Literal["mean", "greedy"] = "mean"
    block_trigrams: bool = False

    @model_validator(mode="after")
    def _check_baseline(self) -> "SelfCriticalSettings":
        if self.baseline == "mean" and self.samples < 2:
            raise ValueError("the mean of the other samples needs at least 2 samples. With 1, set baseline=greedy")
        return self


@dataclass(frozen=True)
class Step:
    """An optimizer step: its number, counted from 0, and the indices of the images in the batch of all processes."""

    number: int
    images: Sequence[int]


class Batches(ABC):
    """The training set in batches. Each image comes with all its texts, in an order set by the seed and the epoch.

    `features` holds what the family computed for each picture with frozen models.
    """

    def __init__(self, recipe: Any, pictures: Sequence[Picture], features: Sequence[Any], processor: Any) -> None:
        self.texts = [[training_text(text) for text in picture.example.references] for picture in pictures]
        self.recipe, self.features, self.processor = recipe, features, processor
        self.size, self.seed = recipe.batch_size, recipe.seed

    def __len__(self) -> int:
        return -(-len(self.texts) // self.size)

    def of_epoch(self, epoch: int) -> list[list[int]]:
        """The indices of the images in each batch."""
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.texts)).tolist()
        return [order[start : start + self.size] for start in range(0, len(order), self.size)]

    def labels(self, images: Sequence[int]) -> Tensor:
        return self.processor.labels([text for image in images for text in self.texts[image]])

    def loss_tokens(self, labels: Tensor) -> int:
        """The number of tokens that the model's loss is a mean over."""
        return int((labels != IGNORED_LABEL).sum())

    @abstractmethod
    def inputs(self, images: Sequence[int]) -> dict[str, Tensor]:
        """The model's inputs for the images and their contexts, as `generate()` takes them."""

    def arguments(self, images: Sequence[int], step: Step) -> dict[str, Any]:
        """The arguments of the forward pass for a micro-batch, with the `labels` of its texts.

        Anything random must follow from the seed, the step and the image, so that a run can be resumed.
        """
        index = torch.tensor([row for row, image in enumerate(images) for _ in self.texts[image]])
        return {**self.inputs(images), "labels": self.labels(images), "image_index": index, "loss_only": True}

    def summed_loss(self, forward: Forward, images: Sequence[int], step: Step) -> Tensor:
        """The cross-entropy of a micro-batch, summed over its tokens."""
        arguments = self.arguments(images, step)
        return forward(**send_to_device(arguments, find_device())).loss * self.loss_tokens(arguments["labels"])

    def set_mode(self, model: Any, dropout: bool) -> None:
        """Readies the model for an epoch."""
        model.train(dropout)

    def token_ids(self) -> Iterator[list[int]]:
        """The token ids of each training text, without truncation or an end token."""
        for texts in in_chunks(chain.from_iterable(self.texts)):
            yield from self.processor.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]


class Recipe(Settings):
    """The settings of a run. A family adds keys, and has its paper's defaults.

    Args:
        start_from: A checkpoint, run or Hub name to fine-tune.
        patience: Stops after this many epochs in which validation CIDEr has not risen.
        batch_size: The images in one optimizer step, over all processes. Each comes with all its references.
        accumulation_steps: Each process splits its share of a batch into this many parts, to save memory.
        schedule: After the warm-up, `noam` falls with the square root of the step, `cosine` and `linear` fall to 0, and
            `constant` stays.
        learning_rate: The peak, at the end of a linear warm-up.
        max_grad_norm: Clips gradients. Set this or `max_grad_value`.
        ema_decay: Such as 0.999. A moving average of the parameters is then validated, and saved as `best/`. At step t
            its decay is at most (1 + t) / (10 + t).
        suppress_unknown: The checkpoint never writes its unknown-word token, under any decoder.
        mixed_precision: `no`, `bf16` or `fp16`. `auto` is the half precision that `accelerate launch` was given, or
            else the hardware's. Parameters and validation stay in fp32.
        train_images: Use only the first so many. Likewise `validation_images`.
        validation_tokenizer: `none` scores cased texts split at white space.
        save_every: Steps between saves of `last/`, besides the save after each epoch.
    """

    adjustable: ClassVar[frozenset[str]]
    """The keys of `model` that a run may change in the checkpoint that it starts from."""
    inherited: ClassVar[frozenset[str]]
    """The keys outside `model` whose values come from that checkpoint."""
    reads_tags: ClassVar[bool] = False
    """Whether the model reads the labels of the examples' objects."""
    saves_plain_weights: ClassVar[bool] = True
    """Whether `save_pretrained` writes a file that Accelerate can resume from."""

    model: Any
    start_from: str | None = Field(None, min_length=1)
    self_critical: SelfCriticalSettings | None = None
    epochs: int = Field(30, gt=0)
    patience: int | None = Field(None, gt=0)
    batch_size: int = Field(15, gt=0)
    accumulation_steps: int = Field(1, gt=0)
    schedule: Schedule = "noam"
    learning_rate: float = Field((512 * 10_000) ** -0.5, gt=0)
    warmup_steps: int = Field(10_000, ge=0)
    adam_betas: tuple[Decay, Decay] = (0.9, 0.98)
    adam_epsilon: float = Field(1e-9, gt=0)
    weight_decay: float = Field(0.0, ge=0)
    max_grad_norm: float | None = Field(None, gt=0)
    max_grad_value: float | None = Field(None, gt=0)
    ema_decay: float | None = Field(None, gt=0, lt=1)
    suppress_unknown: bool = False
    mixed_precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    seed: int = Field(0, ge=0, lt=2**32)
    train_images: int | None = Field(None, gt=2)
    validation_images: int | None = Field(None, gt=1)
    validation_tokenizer: Literal["ptb", "none"] = "ptb"
    save_every: int = Field(500, gt=0)

    @model_validator(mode="after")
    def _check_combinations(self) -> "Recipe":
        if self.schedule == "noam" and not self.warmup_steps:
            raise ValueError("the noam schedule needs warmup_steps above 0")
        if self.max_grad_norm and self.max_grad_value:
            raise ValueError("set max_grad_norm or max_grad_value, and the other to null")
        if self.self_critical and not self.start_from:
            raise ValueError("self-critical training needs a trained model: add start_from=CHECKPOINT")
        return self

    @property
    def start(self) -> Checkpoint | None:
        return Checkpoint.named(self.start_from) if self.start_from else None

    @property
    def scores_start(self) -> bool:
        """Whether the model is validated before training, as epoch 0, which may then remain the best."""
        return bool(self.start_from)

    @property
    def shards(self) -> bool:
        """Whether the processes divide the trained weights between them."""
        return False

    @property
    def adjustments(self) -> dict[str, Any]:
        """The values that the recipe sets for `adjustable` keys."""
        return self.model.model_dump(include=self.adjustable, exclude_unset=True)

    @property
    def ignored_keys(self) -> list[str]:
        """The recipe's keys that are ignored when training starts from a checkpoint."""
        of_model = self.model.model_fields_set - self.adjustable - {"type"}
        return sorted([*(f"model.{key}" for key in of_model), *self.model_fields_set & self.inherited])

    def record(self) -> dict[str, Any]:
        """The keys that take effect, with their values, as `training.json` stores them."""
        if not self.start_from:
            return self.model_dump(mode="json")
        model = {"type": self.model.type, **self.adjustments}
        return self.model_dump(mode="json", exclude=set(self.inherited)) | {"model": model}

    def changes_from(self, earlier: "Recipe") -> list[str]:
        """The changed keys that prevent this recipe from resuming a run of the `earlier` one."""
        # Under these schedules no step depends on the number of epochs, so a finished run can go on.
        free = _MAY_CHANGE_ON_RESUME | ({"epochs"} if self.schedule in ("noam", "constant") else set())
        before = earlier.record()
        return [key for key, value in self.record().items() if key not in free and value != before.get(key)]

    @property
    def reads_context(self) -> bool:
        """Whether the model reads the examples' contexts. A family that can has the key `use_context`."""
        if not hasattr(self, "use_context"):
            return False
        return self.start.processor().reads_context if self.start else self.use_context

    def parameter_groups(self, parameters: list[Tensor]) -> list[dict[str, Any]]:
        """The optimizer's groups of the trainable parameters."""
        return [{"params": parameters}]

    def check(self, pictures: Sequence[Picture]) -> None:
        """Checks, before any training, that the pretrained models can be loaded and suit the pictures."""
        if self.start:
            self.start.model()
        else:
            self.check_pretrained()
        if not (pictures[0].example.regions and isinstance(self, RegionRecipe)):
            self.extract(pictures)

    def setup(self, splits: Splits) -> tuple[LocalBackend, Batches]:
        """Makes or loads the model. Returns the back end that holds it, for validation, and the training batches."""
        if self.start:
            model, processor = self.load(self.start)
            backend = backend_for(model.to(find_device()), processor)
            return backend, self.batches_for(backend, splits)
        model, batches = self.build(splits)
        return backend_for(model.to(find_device()), batches.processor), batches

    def check_pretrained(self) -> None:
        """Loads the pretrained parts that `build` needs and `extract` does not."""

    def load(self, start: Checkpoint) -> tuple[Any, Any]:
        """Loads a checkpoint's model and processor, with the `adjustments`."""
        model, processor = start.model(**self.adjustments), start.processor()
        processor.max_text_length = model.config.max_text_length
        return model, processor

    @abstractmethod
    def extract(self, pictures: Sequence[Picture]) -> Sequence[Regions]:
        """Fills the cache with the pictures' features from frozen models."""

    @abstractmethod
    def build(self, splits: Splits) -> tuple[Any, Batches]:
        """A new model and its batches. It must call `set_seed(self.seed)` just before it initialises the model."""

    @abstractmethod
    def batches_for(self, backend: Any, splits: Splits) -> Batches:
        """The batches for a model that was loaded from a checkpoint, with features of the kind it was trained on."""


class RegionRecipe(Recipe):
    """A recipe for a model that reads regions, which are extracted from the images or come precomputed.

    Args:
        min_word_count: Rarer words become `UNK`, or in OSCAR's `spelled` vocabulary single characters.
    """

    regions: RegionSettings = RegionSettings()
    min_word_count: int = Field(2, gt=0)

    @field_validator("regions", mode="before")
    @classmethod
    def _read_none(cls, regions: Any) -> Any:
        without_detector = isinstance(regions, dict) and str(regions.get("detector", "")).lower() == "none"
        return regions | {"detector": None} if without_detector else regions

    def extract(self, pictures: Sequence[Picture]) -> Sequence[Regions]:
        settings = self.regions
        if self.start:
            with loading(self.start.name, "checkpoint"):
                settings = self.start.processor().region_settings
        return extract_regions(pictures, settings)

    def new_regions(self, splits: Splits) -> tuple[RegionSettings | str, Sequence[Regions | StoredRegions]]:
        """The region settings for a new model's processor, and each training image's regions."""
        if splits.extractor:
            _log.info("The regions are %s's, so the recipe's are not used", splits.extractor)
            return "external", stored_regions(splits.train)
        settings = self.regions
        if settings.detector is None and all(picture.example.objects is None for picture in splits.train):
            settings = replace(settings, given_boxes=False)  # a model that saw only grid cells must not get boxes later
        return settings, extract_regions(splits.train, settings)

    def regions_for(self, backend: Any, splits: Splits) -> Sequence[Regions | StoredRegions]:
        """Each training image's regions, of the kind that the back end's model was trained on."""
        backend.prepare(splits.train[:1])  # refuses features from another extractor
        if backend.settings is None:
            return stored_regions(splits.train, backend.model.config.feature_size)
        return extract_regions(splits.train, backend.settings)
