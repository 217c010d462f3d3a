"""The training loop."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from tellmore.runtime.errors import InputError
from tellmore.runtime.progress import progress
from tellmore.training.families.base import Batches, Recipe, Step
from tellmore.training.learner import Diverged, Learner
from tellmore.training.position import Epoch, Position
from tellmore.training.run_folder import RunFolder
from tellmore.training.tracking import Tracking

_log = logging.getLogger(__name__)
_STEPS_BETWEEN_FIGURES = 10
_SECONDS_BETWEEN_PLOTS = 30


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
    learner: Learner
    model: Any
    batches: Batches
    validate: Callable[[], dict[str, float]]
    folder: RunFolder
    tracking: Tracking

    def run(self) -> Position:
        position, plotted = self.folder.restore(), time.monotonic()
        if position.step:
            _log.info("Continuing after step %d of %d", position.step, self._total_steps)
        if self.recipe.start_from and not position.history:
            self._save(position)
            self._close_epoch(0, position)
        while position.epochs_done < self.recipe.epochs and not self._stops_early(position):
            self._train_epoch(position)
            self._close_epoch(position.epochs_done + 1, position)
            if time.monotonic() - plotted > _SECONDS_BETWEEN_PLOTS:
                self.folder.draw_curves(position)
                plotted = time.monotonic()
        self.folder.draw_curves(position)
        if position.best.epoch == 0:
            _log.warning("no epoch reached the starting checkpoint's CIDEr, so best/ holds its weights")
        return position

    @property
    def _total_steps(self) -> int:
        return self.recipe.epochs * len(self.batches)

    def _stops_early(self, position: Position) -> bool:
        if stops := position.epochs_without_gain >= (self.recipe.patience or math.inf):
            rose = position.epochs_done - position.epochs_without_gain
            _log.info("Stopped early: validation CIDEr has not risen since epoch %d", rose)
        return stops

    def _train_epoch(self, position: Position) -> None:
        epoch, steps = position.epochs_done, len(self.batches)
        remaining = self.batches.of_epoch(epoch)[position.step - epoch * steps :]
        self.model.train(self.learner.objective.uses_dropout)
        title = f"Epoch {epoch + 1} of {self.recipe.epochs}"
        with progress(title, len(remaining), show=self.learner.accelerator.is_main_process) as advance:
            for images in remaining:
                self._step(images, position)
                if position.step % self.recipe.save_every == 0 or position.step % steps == 0:
                    self._save(position)
                advance(1)

    def _step(self, images: list[int], position: Position) -> None:
        rate = learning_rate(self.recipe, position.step + 1, self._total_steps)
        try:
            outcome = self.learner.learn(Step(position.step, images), rate)
        except Diverged as error:
            raise self._divergence(f"{error} at step {position.step + 1}") from None
        position.step += 1
        if outcome:
            position.loss_sum += outcome.total
            position.tokens += outcome.count
        if outcome and position.step % _STEPS_BETWEEN_FIGURES == 0:
            figures = {self.learner.objective.figure: outcome.total / outcome.count, "learning_rate": rate}
            self.tracking.log("train", figures | {"gradient_norm": outcome.gradient_norm}, position.step)

    def _save(self, position: Position) -> None:
        if not all(weight.isfinite().all() for weight in self.learner.weights):
            raise self._divergence(f"the weights are not finite after step {position.step}")
        self.folder.save_last(self.model, self.batches.processor, position)

    def _divergence(self, fault: str) -> InputError:
        kept = f" The checkpoints in {self.folder.path} are intact." if self.folder.last.exists() else ""
        precision = " or mixed_precision=no" if self.learner.accelerator.mixed_precision != "no" else ""
        return InputError(f"{fault}, so training stopped.{kept} Try a new run with a lower learning_rate{precision}")

    def _close_epoch(self, number: int, position: Position) -> None:
        """`last/` has these weights already, so a run that dies in here scores and saves the same ones again."""
        figure, average = self.learner.objective.figure, self.learner.average
        mean = position.loss_sum / position.tokens if position.tokens else None
        loss, reward = (mean, None) if figure == "loss" else (None, mean)
        self.model.eval()
        with average.in_model() if average else nullcontext():
            epoch = Epoch(number, loss, self.validate(), reward)
            position.history.append(epoch)
            position.loss_sum, position.tokens = 0.0, 0
            if position.best is epoch:
                self.folder.save_best(self.model, self.batches.processor, position)
        self.tracking.log("validation", epoch.scores, position.step)
        self.folder.save_scores(position)
        _log.info(
            "%s: %svalidation CIDEr %.3f, BLEU-4 %.3f%s",
            f"Epoch {number} of {self.recipe.epochs}" if number else "Before training",
            "" if mean is None else f"{figure} {mean:.3f}, ",
            *(epoch.scores["cider"], epoch.scores["bleu_4"], " (best)" * (number > 0 and position.best is epoch)),
        )
