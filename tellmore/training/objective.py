"""What a step minimises."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import torch
from accelerate.utils import send_to_device
from torch import Tensor

from tellmore.training.families.base import Batches, Step

Forward = Callable[..., Any]


class Objective(ABC):
    """A mean over a whole step, given as sums over its parts, so that no way of dividing the step changes it."""

    figure: ClassVar[Literal["loss", "reward"]]
    uses_dropout: ClassVar[bool]

    @abstractmethod
    def count(self, step: Step) -> int:
        """How many terms the mean has."""

    @abstractmethod
    def sums(self, forward: Forward, images: Sequence[int], step: Step) -> tuple[Tensor, Tensor]:
        """The loss and the reported `figure`, each summed over some of the step's images."""


class CrossEntropy(Objective):
    """The model's own loss on the references, with the same weight for every token."""

    figure, uses_dropout = "loss", True

    def __init__(self, batches: Batches, device: torch.device) -> None:
        self.batches, self.device = batches, device

    def count(self, step: Step) -> int:
        return self.batches.predicted(self.batches.labels(step.images))

    def sums(self, forward: Forward, images: Sequence[int], step: Step) -> tuple[Tensor, Tensor]:
        arguments = self.batches.arguments(images, step)
        loss = forward(**send_to_device(arguments, self.device)).loss * self.batches.predicted(arguments["labels"])
        return loss, loss.detach()
