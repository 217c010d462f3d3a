"""What the training loop needs from a family of models: a recipe that builds the model, its batches and its writer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from accelerate import Accelerator
from pydantic import BaseModel, ConfigDict, Field, model_validator
from torch import Tensor

from modeling_relation_transformer.generation import IGNORED_LABEL
from tellmore.backends.local import LocalBackend
from tellmore.features import Picture, Regions
from tellmore.training.checkpoint import Checkpoint
from tellmore.training.data import Splits, in_chunks, training_text

Decay = Annotated[float, Field(ge=0, lt=1)]
Schedule = Literal["noam", "cosine", "linear", "constant"]
NOT_SHAPING = frozenset(["save_every", "accumulation_steps", "patience", "start_from"])
"""Keys that may change while a run goes on. The weights that it started from are known by their content."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class SelfCriticalSettings(Settings):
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
    """`number` counts the steps before this one, and `images` are the batch of all processes together."""

    number: int
    images: Sequence[int]


class Batches(ABC):
    """Each image comes with all its texts. The order follows from the seed and the epoch alone."""

    def __init__(self, pictures: Sequence[Picture], processor: Any, size: int, seed: int) -> None:
        self.texts = [[training_text(text) for text in picture.example.references] for picture in pictures]
        self.processor, self.size, self.seed = processor, size, seed

    def __len__(self) -> int:
        return -(-len(self.texts) // self.size)

    def of_epoch(self, epoch: int) -> list[list[int]]:
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.texts)).tolist()
        return [order[start : start + self.size] for start in range(0, len(order), self.size)]

    def texts_of(self, images: Sequence[int]) -> tuple[list[str], list[int]]:
        """All their texts, and for each the place of its image in `images`."""
        rows = [(text, row) for row, image in enumerate(images) for text in self.texts[image]]
        return [text for text, _ in rows], [row for _, row in rows]

    def labels(self, images: Sequence[int]) -> Tensor:
        return self.processor.labels(self.texts_of(images)[0])

    def predicted(self, labels: Tensor) -> int:
        """Over how many tokens the model's loss is a mean."""
        return int((labels != IGNORED_LABEL).sum())

    @abstractmethod
    def inputs(self, images: Sequence[int]) -> dict[str, Tensor]:
        """What the model reads of the images and their contexts, as `generate()` takes it."""

    @abstractmethod
    def arguments(self, images: Sequence[int], step: Step) -> dict[str, Any]:
        """The model's arguments for a part of a step, with the `labels` of its texts.

        Anything random must follow from the seed, the step and the image, so that a run can be resumed.
        """

    def token_ids(self) -> Iterator[list[int]]:
        """Those of each whole text, without its end token."""
        for texts in in_chunks(chain.from_iterable(self.texts)):
            yield from self.processor.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]


@dataclass(frozen=True)
class Setup:
    """`writer` holds the model, whose parameters train unless they are frozen."""

    writer: LocalBackend
    batches: Batches


class Recipe(Settings):
    """docs/training.md explains each key. Each family adds its own, and has its paper's values as defaults."""

    adjustable: ClassVar[frozenset[str]]
    """The keys of `model` that a run may change in the checkpoint that it starts from."""
    inherited: ClassVar[frozenset[str]]
    """The keys outside `model` for which that checkpoint's values count."""
    reads_tags: ClassVar[bool] = False
    """Whether the labels of the examples' objects shape the run."""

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
    validation_images: int | None = Field(None, gt=1)
    validation_tokenizer: Literal["ptb", "none"] = "ptb"
    save_every: int = Field(500, gt=0)

    @model_validator(mode="after")
    def _check_together(self) -> "Recipe":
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
    def adjustments(self) -> dict[str, Any]:
        """What the recipe states of the keys that are `adjustable`."""
        return self.model.model_dump(include=self.adjustable, exclude_unset=True)

    @property
    def overruled(self) -> list[str]:
        """What the recipe states in vain if it starts from a checkpoint."""
        of_model = self.model.model_fields_set - self.adjustable - {"type"}
        return sorted([*(f"model.{key}" for key in of_model), *self.model_fields_set & self.inherited])

    def record(self) -> dict[str, Any]:
        """The keys that count."""
        if not self.start_from:
            return self.model_dump(mode="json")
        model = {"type": self.model.type, **self.adjustments}
        return self.model_dump(mode="json", exclude=set(self.inherited)) | {"model": model}

    def changes_from(self, earlier: "Recipe") -> list[str]:
        """The keys that keep this recipe from continuing a run of the `earlier` one."""
        # Under these schedules no step depends on the number of epochs, so a finished run can go on.
        free, then = NOT_SHAPING | ({"epochs"} if self.schedule in ("noam", "constant") else set()), earlier.record()
        return [key for key, value in self.record().items() if key not in free and value != then.get(key)]

    @property
    def reads_context(self) -> bool:
        """Whether the examples' contexts shape the run."""
        return False

    def parameter_groups(self, model: Any) -> list[dict[str, Any]]:
        """What the optimizer trains."""
        return [{"params": [weight for weight in model.parameters() if weight.requires_grad]}]

    def check(self, pictures: Sequence[Picture], device: str | None) -> None:
        """Fails now as a run would later, if a pretrained model cannot be had or does not suit the pictures."""
        if self.start:
            self.start.model()
        if not (pictures[0].example.regions and "regions" in type(self).model_fields):
            self.extract(pictures, device)

    @abstractmethod
    def extract(self, pictures: Sequence[Picture], device: str | None) -> Sequence[Regions]:
        """Fills the cache with what frozen models make of the pictures."""

    @abstractmethod
    def build(self, splits: Splits, accelerator: Accelerator) -> Setup:
        """A fresh model on the accelerator's device. It calls `set_seed(self.seed)` just before making the weights."""

    @abstractmethod
    def build_from(self, start: Checkpoint, splits: Splits, accelerator: Accelerator) -> Setup:
        """The checkpoint's model with the `adjustments`, and batches that its own processor makes."""
