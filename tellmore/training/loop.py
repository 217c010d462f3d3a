"""The training loop, and the validation after each epoch."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from accelerate import Accelerator
from accelerate.utils import gather_object

from tellmore.backends import Backend, Request
from tellmore.decoding import plan_runs
from tellmore.features import Picture
from tellmore.runtime.errors import InputError
from tellmore.runtime.progress import progress
from tellmore.scoring import Scorer
from tellmore.training.families.base import Batches, Recipe, Step
from tellmore.training.launch import Tracking
from tellmore.training.optimization import Optimization, learning_rate_schedule
from tellmore.training.run_folder import RunFolder
from tellmore.training.state import Epoch, TrainingState

_log = logging.getLogger(__name__)
_LOGGING_STEPS = 10
_SECONDS_BETWEEN_PLOTS = 30


class Validation:
    """Scores the model on texts that it generates, since teacher forcing would inflate the scores.

    Each process generates for its share of the images, and each image is scored once.
    """

    def __init__(self, recipe: Recipe, backend: Backend, pictures: Sequence[Picture], accelerator: Accelerator) -> None:
        blocks_trigrams = recipe.self_critical and recipe.self_critical.block_trigrams
        self.backend, self.run = backend, plan_runs(["tb" if blocks_trigrams else "g"], [0])[0]
        self.ids = [picture.example.id for picture in pictures]
        self.share = pictures[accelerator.process_index :: accelerator.num_processes]
        if len(pictures) == 1:
            _log.warning("CIDEr is 0 for one validation image, so the best checkpoint is simply the last")
        references = [[text.string for text in picture.example.references] for picture in pictures]
        self.scorer = Scorer(references, ("bleu", "rouge_l", "cider"), recipe.validation_tokenizer, ids=self.ids)
        backend.prepare(self.share)

    def __call__(self) -> dict[str, float]:
        texts: list[tuple[str, str]] = []
        with progress("Validating", len(self.share)) as advance:
            for start in range(0, len(self.share), self.backend.batch_size):
                batch = self.share[start : start + self.backend.batch_size]
                found = self.backend.generate([Request(picture) for picture in batch], self.run)
                texts += [(picture.example.id, best.text) for picture, (best,) in zip(batch, found, strict=True)]
                advance(len(batch))
        by_id = dict(gather_object(texts))
        return dict(self.scorer.score([by_id[identity] for identity in self.ids]).corpus)


@dataclass
class Loop:
    """Trains epoch by epoch, saves checkpoints, and resumes from the folder's last one."""

    recipe: Recipe
    optimization: Optimization
    model: Any
    batches: Batches
    validate: Callable[[], dict[str, float]]
    folder: RunFolder
    tracking: Tracking

    def __post_init__(self) -> None:
        self.total_steps = self.recipe.epochs * len(self.batches)
        self.learning_rate = learning_rate_schedule(self.recipe, self.total_steps)

    def run(self) -> TrainingState:
        state, plotted = self.folder.restore(), time.monotonic()
        if state.step:
            _log.info("Continuing after step %d of %d", state.step, self.total_steps)
        if not state.history and self.recipe.scores_start:
            self._save(state)
            self._finish_epoch(0, state)
        while state.epochs_done < self.recipe.epochs and not self._stops_early(state):
            self._train_epoch(state)
            self._finish_epoch(state.epochs_done + 1, state)
            if time.monotonic() - plotted > _SECONDS_BETWEEN_PLOTS:
                self.folder.draw_curves(state)
                plotted = time.monotonic()
        self.folder.draw_curves(state)
        if state.best.epoch == 0:
            _log.warning("no epoch reached the starting checkpoint's CIDEr, so best/ is a copy of it")
        return state

    def _stops_early(self, state: TrainingState) -> bool:
        if stops := state.epochs_without_gain >= (self.recipe.patience or math.inf):
            rose = state.epochs_done - state.epochs_without_gain
            _log.info("Stopped early: validation CIDEr has not risen since epoch %d", rose)
        return stops

    def _train_epoch(self, state: TrainingState) -> None:
        epoch, steps = state.epochs_done, len(self.batches)
        remaining = self.batches.of_epoch(epoch)[state.step - epoch * steps :]
        self.batches.set_mode(self.optimization.trained, self.optimization.objective.uses_dropout)
        with progress(f"Epoch {epoch + 1} of {self.recipe.epochs}", len(remaining)) as advance:
            for images in remaining:
                self._step(images, state)
                if state.step % self.recipe.save_every == 0 or state.step % steps == 0:
                    self._save(state)
                advance(1)

    def _step(self, images: list[int], state: TrainingState) -> None:
        rate = self.learning_rate(state.step + 1)
        try:
            result = self.optimization.step(Step(state.step, images), rate)
        except FloatingPointError as error:
            raise self._divergence(f"{error} at step {state.step + 1}") from None
        state.step += 1
        if result:
            state.loss_sum += result.total
            state.tokens += result.count
        if result and state.step % _LOGGING_STEPS == 0:
            metrics = {self.optimization.objective.metric: result.total / result.count, "learning_rate": rate}
            self.tracking.log("train", metrics | {"gradient_norm": result.gradient_norm}, state.step)

    def _save(self, state: TrainingState) -> None:
        self.optimization.gather()
        if not all(parameter.isfinite().all() for parameter in self.optimization.parameters):
            raise self._divergence(f"the parameters are not finite after step {state.step}")
        self.folder.save_last(self.model, self.batches.processor, state)

    def _divergence(self, fault: str) -> InputError:
        intact = f" The checkpoints in {self.folder.path} are intact." if self.folder.last.exists() else ""
        precision = " or mixed_precision=no" if self.optimization.accelerator.mixed_precision != "no" else ""
        return InputError(f"{fault}, so training stopped.{intact} Try a new run with a lower learning_rate{precision}")

    def _finish_epoch(self, number: int, state: TrainingState) -> None:
        """Validates, and saves `best/`. `last/` is saved before this, so a run that dies here repeats it exactly."""
        metric, average = self.optimization.objective.metric, self.optimization.average
        mean = state.loss_sum / state.tokens if state.tokens else None
        loss, reward = (mean, None) if metric == "loss" else (None, mean)
        self.model.eval()
        with average.applied() if average else nullcontext():
            epoch = Epoch(number, loss, self.validate(), reward)
            state.history.append(epoch)
            state.loss_sum, state.tokens = 0.0, 0
            if state.best is epoch:
                self.folder.save_best(self.model, self.batches.processor, state)
        self.tracking.log("validation", epoch.scores, state.step)
        self.folder.save_scores(state)
        _log.info(
            "%s: %svalidation CIDEr %.3f, BLEU-4 %.3f%s",
            f"Epoch {number} of {self.recipe.epochs}" if number else "Before training",
            "" if mean is None else f"{metric} {mean:.3f}, ",
            *(epoch.scores["cider"], epoch.scores["bleu_4"], " (best)" if number and state.best is epoch else ""),
        )
