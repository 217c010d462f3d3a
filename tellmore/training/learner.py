"""One step of the optimizer, over any number of processes and parts of a batch."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from accelerate import Accelerator
from torch.nn.utils import clip_grad_value_, clip_grads_with_norm_, get_total_norm

from tellmore.training.average import WeightAverage
from tellmore.training.families.base import Recipe, Step
from tellmore.training.objective import Objective


class Diverged(ArithmeticError):
    """Raised on every process alike, before the weights are changed."""


@dataclass(frozen=True)
class Outcome:
    """The objective's figure, as a sum of `count` terms."""

    total: float
    count: int
    gradient_norm: float


class Learner:
    def __init__(self, recipe: Recipe, accelerator: Accelerator, model: Any, objective: Objective) -> None:
        self.recipe, self.accelerator, self.objective = recipe, accelerator, objective
        optimizer = torch.optim.AdamW(
            recipe.parameter_groups(model),
            betas=recipe.adam_betas,
            eps=recipe.adam_epsilon,
            weight_decay=recipe.weight_decay,
            fused=True,
        )
        self.wrapped, self.optimizer = accelerator.prepare(model, optimizer)
        # Only the step is in mixed precision. Texts are written as the saved model will write them, on its fast path.
        for wrapper in ("forward", "_original_forward"):
            vars(model).pop(wrapper, None)
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.average = WeightAverage(model, recipe.ema_decay) if recipe.ema_decay else None
        if self.average:
            accelerator.register_for_checkpointing(self.average)

    def learn(self, step: Step, learning_rate: float) -> Outcome | None:
        """None for a step that overflowed in fp16. It is skipped, and the next one is scaled down."""
        count = self.objective.count(step)
        loss, total = self._accumulate(step, count)
        self.accelerator.unscale_gradients()
        norm = get_total_norm([weight.grad for weight in self.weights if weight.grad is not None])
        outcome = Outcome(total, count, norm.item())
        finite, scaler = math.isfinite(loss) and math.isfinite(outcome.gradient_norm), self.accelerator.scaler
        if not finite and (scaler is None or scaler.get_scale() < 1):
            fault = f"the gradient's norm is {outcome.gradient_norm}" if math.isfinite(loss) else f"the loss is {loss}"
            raise Diverged(fault)

        if self.recipe.max_grad_norm and outcome.gradient_norm > self.recipe.max_grad_norm:
            clip_grads_with_norm_(self.weights, self.recipe.max_grad_norm, norm)
        elif self.recipe.max_grad_value:
            clip_grad_value_(self.weights, self.recipe.max_grad_value)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate
        self.optimizer.step()
        self.optimizer.zero_grad()
        if self.average:
            self.average.update(step.number + 1)
        return outcome if finite else None

    def _forward(self, **arguments: Any) -> Any:
        with self.accelerator.autocast():
            return self.wrapped(**arguments)

    def _accumulate(self, step: Step, count: int) -> list[float]:
        """Leaves the gradient of the step's mean loss, and returns the objective's sums over all processes."""
        accelerator = self.accelerator
        share = step.images[accelerator.process_index :: accelerator.num_processes]
        # A process that the last batch does not reach must still take part in the step, with no weight.
        images, weight = share or step.images[:1], bool(share)
        parts, sums = min(self.recipe.accumulation_steps, len(images)), torch.zeros(2, device=accelerator.device)
        for part in range(parts):
            with accelerator.no_sync(self.wrapped) if part + 1 < parts else nullcontext():
                loss, figure = self.objective.sums(self._forward, images[part::parts], step)
                accelerator.backward(loss * (weight * accelerator.num_processes / count))  # processes are averaged
            sums += torch.stack([loss.detach(), figure]) * weight
        return accelerator.reduce(sums, "sum").tolist()
