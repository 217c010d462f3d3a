"""The training loop."""

import logging
import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device

from modeling_relation_transformer.modeling_relation_transformer import IGNORED_LABEL
from tellmore.errors import InputError
from tellmore.progress import progress
from tellmore.training.average import WeightAverage
from tellmore.training.family import Batches, Recipe, Step
from tellmore.training.run_folder import Epoch, Position, RunFolder

_log = logging.getLogger(__name__)


def learning_rate(recipe: Recipe, step: int, total_steps: int) -> float:
    """For the step numbered from 1. Every schedule rises in a line to `recipe.learning_rate`."""
    warmup = recipe.warmup_steps
    if step <= warmup:
        return recipe.learning_rate * step / warmup
    if recipe.schedule == "noam":
        return recipe.learning_rate * math.sqrt(warmup / step)
    if recipe.schedule == "constant":
        return recipe.learning_rate
    if recipe.schedule == "linear":
        return recipe.learning_rate * (total_steps + 1 - step) / (total_steps + 1 - warmup)
    return recipe.learning_rate * (1 + math.cos(math.pi * (step - warmup) / (total_steps + 1 - warmup))) / 2


@dataclass
class Loop:
    recipe: Recipe
    accelerator: Accelerator
    model: Any
    batches: Batches
    validate: Callable[[], dict[str, float]]
    folder: RunFolder

    def __post_init__(self) -> None:
        recipe = self.recipe
        optimizer = torch.optim.AdamW(
            recipe.parameter_groups(self.model),
            betas=recipe.adam_betas,
            eps=recipe.adam_epsilon,
            weight_decay=recipe.weight_decay,
            fused=True,
        )
        self.wrapped, self.optimizer = self.accelerator.prepare(self.model, optimizer)
        self.average = WeightAverage(self.model, recipe.ema_decay) if recipe.ema_decay else None
        if self.average:
            self.accelerator.register_for_checkpointing(self.average)

    def run(self) -> Position:
        position = self.folder.restore()
        if position.step:
            _log.info("Continuing after step %d of %d", position.step, self.recipe.epochs * len(self.batches))
        while len(position.history) < self.recipe.epochs:
            self._train_epoch(position)
            self._close_epoch(position)
        return position

    def _train_epoch(self, position: Position) -> None:
        epoch = len(position.history)
        remaining = self.batches.of_epoch(epoch)[position.step - epoch * len(self.batches) :]
        self.model.train()
        title = f"Epoch {epoch + 1} of {self.recipe.epochs}"
        with progress(title, len(remaining), show=self.accelerator.is_main_process) as advance:
            for images in remaining:
                self._step(images, position)
                if position.step % self.recipe.save_every == 0:
                    self.folder.save_last(self.model, self.batches.processor, position)
                advance(1)

    def _step(self, images: list[int], position: Position) -> None:
        accelerator = self.accelerator
        share = images[accelerator.process_index :: accelerator.num_processes]
        # A process that the last batch does not reach must still take part in the step, with no weight.
        batch = send_to_device(
            self.batches.arguments(share or images[:1], Step(position.step, images)), accelerator.device
        )
        tokens = (batch["labels"] != IGNORED_LABEL).sum() * bool(share)
        loss = self.wrapped(**batch).loss * tokens
        loss_sum, all_tokens = accelerator.reduce(torch.stack([loss.detach(), tokens]), "sum").tolist()
        if not math.isfinite(loss_sum):
            raise InputError(
                f"the loss is {loss_sum} at step {position.step + 1}, so training stopped. "
                f"The checkpoints in {self.folder.path} are intact. Try a lower learning_rate"
            )
        accelerator.backward(loss * accelerator.num_processes / all_tokens)  # processes' gradients are averaged
        if self.recipe.max_grad_norm:
            accelerator.clip_grad_norm_(self.model.parameters(), self.recipe.max_grad_norm)
        elif self.recipe.max_grad_value:
            accelerator.clip_grad_value_(self.model.parameters(), self.recipe.max_grad_value)

        position.step += 1
        position.loss_sum += loss_sum
        position.tokens += round(all_tokens)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate(self.recipe, position.step, self.recipe.epochs * len(self.batches))
        self.optimizer.step()
        self.optimizer.zero_grad()
        if self.average:
            self.average.update(position.step)

    def _close_epoch(self, position: Position) -> None:
        self.model.eval()
        with self.average.in_model() if self.average else nullcontext():
            epoch = Epoch(len(position.history) + 1, position.loss_sum / position.tokens, self.validate())
            position.history.append(epoch)
            position.loss_sum, position.tokens = 0.0, 0
            # `best` first: a run that dies between the two does this epoch's end again.
            if position.best is epoch:
                self.folder.save_best(self.model, self.batches.processor, position)
        self.folder.save_last(self.model, self.batches.processor, position)
        _log.info(
            "Epoch %d of %d: loss %.3f, validation CIDEr %.3f, BLEU-4 %.3f",
            *(epoch.epoch, self.recipe.epochs, epoch.loss, epoch.scores["cider"], epoch.scores["bleu_4"]),
        )
