"""The optimizer step over any number of processes and micro-batches, its learning rate, and the moving average."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor
from torch.nn.utils import clip_grad_value_, clip_grads_with_norm_, get_total_norm
from torch.optim.swa_utils import get_ema_multi_avg_fn
from transformers import get_scheduler

from tellmore.training.families.base import Recipe, Step
from tellmore.training.objectives import Objective

_SCHEDULER_NAMES = {"noam": "inverse_sqrt", "constant": "constant_with_warmup", "linear": "linear", "cosine": "cosine"}


def learning_rate_schedule(recipe: Recipe, total_steps: int) -> Callable[[int], float]:
    """The learning rate as a function of the step, counted from 1, so that resuming needs no scheduler's state."""
    unused = torch.optim.SGD([torch.zeros(0)])
    # The rate is 0 at step 0 and at the scheduler's last step, so both lie outside the run.
    scheduler = get_scheduler(_SCHEDULER_NAMES[recipe.schedule], unused, recipe.warmup_steps, total_steps + 1)
    return lambda step: recipe.learning_rate * scheduler.lr_lambdas[0](step)


class MovingAverage:
    """An exponential moving average of the trainable parameters.

    torch's `AveragedModel` would also copy the frozen ones, and its state does not fit runs that are already stored.
    """

    def __init__(self, parameters: dict[str, Tensor], decay: float) -> None:
        self.parameters, self.decay = parameters, decay
        self.averages = {name: parameter.detach().clone() for name, parameter in parameters.items()}

    def update(self, step: int) -> None:
        decay = min(self.decay, (1 + step) / (10 + step))  # lower at first, so that the initial values fade quickly
        get_ema_multi_avg_fn(decay)(list(self.averages.values()), list(self.parameters.values()), None)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Inside the block, the model's parameters hold the averages."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def state_dict(self) -> dict[str, Tensor]:
        return self.averages

    def load_state_dict(self, saved: dict[str, Tensor]) -> None:
        for name, average in self.averages.items():
            average.copy_(saved[name])

    def _swap(self) -> None:
        for name, parameter in self.parameters.items():
            current = parameter.detach().clone()
            parameter.detach().copy_(self.averages[name])
            self.averages[name] = current


@dataclass(frozen=True)
class StepResult:
    """The objective's metric as a sum of `count` terms, and the gradient's norm before clipping."""

    total: float
    count: int
    gradient_norm: float


class _TrainedWeights:
    """The weights that change, as a part of Accelerate's state."""

    def __init__(self, parameters: dict[str, Tensor]) -> None:
        self.parameters = parameters

    def state_dict(self) -> dict[str, Tensor]:
        return {name: parameter.detach() for name, parameter in self.parameters.items()}

    def load_state_dict(self, saved: dict[str, Tensor]) -> None:
        for name, weight in self.state_dict().items():
            weight.copy_(saved[name])


class Optimization:
    """Trains a model with AdamW, one step at a time.

    `parameters` are the model's trainable ones. The optimizer changes `stepped`, which are those of `trained`.
    """

    def __init__(self, recipe: Recipe, accelerator: Accelerator, model: Any, objective: Objective) -> None:
        self.recipe, self.accelerator, self.objective, self.trained = recipe, accelerator, objective, model
        self._trainable = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.parameters = self.stepped = list(self._trainable.values())
        self.wrapped, self.optimizer = self._distribute(model)
        self.average = MovingAverage(self._trainable, recipe.ema_decay) if recipe.ema_decay else None
        if self.average:
            accelerator.register_for_checkpointing(self.average)

    def gather(self) -> None:
        """Brings `parameters` up to date. Every process must call it before the model is saved."""

    def _distribute(self, model: Any) -> tuple[Any, Any]:
        """Gives what runs the forward pass, and the optimizer."""
        prepared = self.accelerator.prepare(model, self._adam())
        # Only the step runs in mixed precision, so that validation generates the texts that the saved model will.
        for wrapper in ("forward", "_original_forward"):
            vars(model).pop(wrapper, None)
        if not self.recipe.saves_plain_weights:
            self.accelerator.register_for_checkpointing(_TrainedWeights(self._trainable))
            self.accelerator.register_load_state_pre_hook(lambda models, _folder: models.clear())
        return prepared

    def _adam(self) -> torch.optim.AdamW:
        recipe, groups = self.recipe, self.recipe.parameter_groups(self.stepped)
        return torch.optim.AdamW(
            groups, betas=recipe.adam_betas, eps=recipe.adam_epsilon, weight_decay=recipe.weight_decay, fused=True
        )

    def step(self, step: Step, learning_rate: float) -> StepResult | None:
        """Takes one step. Returns None if it overflowed in fp16: it is then skipped, and the loss scale is lowered.

        Otherwise, if the loss or a gradient is not finite, every process raises before the parameters change.
        """
        count = self.objective.count(step)
        loss, total = self._accumulate(step, count)
        self.accelerator.unscale_gradients()
        norm = self._gradient_norm()
        result = StepResult(total, count, norm.item())
        finite, scaler = math.isfinite(loss) and math.isfinite(result.gradient_norm), self.accelerator.scaler
        if not finite and (scaler is None or scaler.get_scale() < 1):
            fault = f"the gradient's norm is {result.gradient_norm}" if math.isfinite(loss) else f"the loss is {loss}"
            raise FloatingPointError(fault)

        if self.recipe.max_grad_norm and result.gradient_norm > self.recipe.max_grad_norm:
            clip_grads_with_norm_(self.stepped, self.recipe.max_grad_norm, norm)
        elif self.recipe.max_grad_value:
            clip_grad_value_(self.stepped, self.recipe.max_grad_value)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.optimizer.step()
        self.optimizer.zero_grad()
        if self.average:
            self.average.update(step.number + 1)
        return result if finite else None

    def _gradient_norm(self) -> Tensor:
        return get_total_norm([weight.grad for weight in self.stepped if weight.grad is not None])

    def _parts(self, own: int, everyones: int) -> int:
        """The number of micro-batches for a process that has `own` of the batch's images."""
        return min(self.recipe.accumulation_steps, own)

    def _forward(self, **arguments: Any) -> Any:
        with self.accelerator.autocast():
            return self.wrapped(**arguments)

    def _accumulate(self, step: Step, count: int) -> list[float]:
        """Accumulates the gradient of the step's mean loss, and returns the objective's sums over all processes."""
        accelerator = self.accelerator
        share = step.images[accelerator.process_index :: accelerator.num_processes]
        # A process that gets no image of a small last batch must still take part, with a loss weight of 0.
        images, weight = share or step.images[:1], bool(share)
        parts, sums = self._parts(len(images), len(step.images)), torch.zeros(2, device=accelerator.device)
        for part in range(parts):
            with accelerator.no_sync(self.wrapped) if part + 1 < parts else nullcontext():
                loss, metric = self.objective.sums(self._forward, images[part::parts], step)
                accelerator.backward(loss * (weight * accelerator.num_processes / count))  # processes are averaged
            sums += torch.stack([loss.detach(), metric]) * weight
        return accelerator.reduce(sums, "sum").tolist()
