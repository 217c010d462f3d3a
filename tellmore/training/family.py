"""What the training loop needs from a family of models: a recipe that builds the model, its batches and its writer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from accelerate import Accelerator
from pydantic import BaseModel, ConfigDict, Field, model_validator

from tellmore.decoding.writer import Writer
from tellmore.features import Picture, Regions
from tellmore.training.data import Splits, training_text

Decay = Annotated[float, Field(ge=0, lt=1)]
Schedule = Literal["noam", "cosine", "linear", "constant"]
_Result = TypeVar("_Result")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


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

    @abstractmethod
    def arguments(self, images: Sequence[int], step: Step) -> dict[str, Any]:
        """The model's arguments for one process's share of a step. Its loss is the mean over the `labels` that count.

        Anything random must follow from the seed, the step and the image, so that a run can be resumed.
        """

    def cut_texts(self) -> int:
        """How many texts are longer than `processor.max_text_length`, with their end token."""
        texts = [text for some in self.texts for text in some]
        ids = self.processor.tokenizer(texts, add_special_tokens=False)["input_ids"]
        return sum(len(one) >= self.processor.max_text_length for one in ids)


@dataclass(frozen=True)
class Setup:
    """`writer` holds the model, whose parameters train unless they are frozen."""

    writer: Writer
    batches: Batches


class Recipe(Settings):
    """docs/training.md explains each key. Each family adds its own, and has its paper's values as defaults."""

    model: Any
    epochs: int = Field(30, gt=0)
    batch_size: int = Field(15, gt=0)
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
        return self

    @property
    def reads_context(self) -> bool:
        """Whether the examples' contexts shape the run."""
        return False

    def parameter_groups(self, model: Any) -> list[dict[str, Any]]:
        """What the optimizer trains."""
        return [{"params": [weight for weight in model.parameters() if weight.requires_grad]}]

    def check(self, pictures: Sequence[Picture], device: str | None) -> None:
        """Fails now as a run would later, if a pretrained model cannot be had or does not suit the pictures."""
        if not (pictures[0].example.regions and "regions" in type(self).model_fields):
            self.extract(pictures, device)

    @abstractmethod
    def extract(self, pictures: Sequence[Picture], device: str | None) -> Sequence[Regions]:
        """Fills the cache with what frozen models make of the pictures."""

    @abstractmethod
    def build(self, splits: Splits, accelerator: Accelerator) -> Setup:
        """A fresh model on the accelerator's device. It calls `set_seed(self.seed)` just before making the weights."""


def shared(
    extract: Callable[[Sequence[Picture]], _Result], pictures: Sequence[Picture], accelerator: Accelerator
) -> _Result:
    """`extract(pictures)`, after each process has filled its part of the cache."""
    if accelerator.num_processes > 1:
        extract(pictures[accelerator.process_index :: accelerator.num_processes])
        accelerator.wait_for_everyone()
    return extract(pictures)
