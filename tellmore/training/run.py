"""A whole training run, from data to checkpoints."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from accelerate.utils import set_seed

from tellmore.records import Data, DataLike, Example, read_examples, seeded_splits
from tellmore.records.held_out import splits_as_trained, splits_record
from tellmore.records.splits import has_splits, sizes_of
from tellmore.runtime.devices import on_device
from tellmore.runtime.memory import enough_memory
from tellmore.runtime.storage import user_path
from tellmore.training.data import Splits, choose_splits
from tellmore.training.families.base import Batches
from tellmore.training.launch import Tracker, Tracking, check_trackers, launched, tracking
from tellmore.training.loop import Loop, Validation
from tellmore.training.objectives import CrossEntropy, SelfCritical
from tellmore.training.optimization import Optimization
from tellmore.training.recipe import Recipe, load_recipe
from tellmore.training.run_folder import RunFolder
from tellmore.training.state import Epoch

_log = logging.getLogger(__name__)
_MANY_UNKNOWN = 0.05
_WITH_LESS_MEMORY = "A higher accumulation_steps needs less, and continues the same run. Or choose a smaller model"


@dataclass(frozen=True)
class Trained:
    """The result of `train`. The folder `checkpoint` holds the model and processor of the `best` epoch."""

    checkpoint: Path
    best: Epoch
    history: tuple[Epoch, ...]


def train(
    recipe: str | Path,
    data: DataLike,
    out: str | Path,
    *,
    data_dir: str | Path | None = None,
    overrides: Sequence[str] = (),
    resume: bool = False,
    device: str | None = None,
    trackers: Sequence[Tracker] = (),
) -> Trained:
    """Trains a model, and saves it with its processor in `out/best`.

    Called again with the same recipe and data, it continues from `out/last`. `resume=True` insists on that: a folder
    without a checkpoint is then an error, not a fresh start. Data without splits gets seeded ones, which the
    checkpoint remembers. `trackers` are Accelerate's, by name or as objects.

        run = train("relation-transformer-small", "photos.jsonl", "runs/first")
        train("self-critical", "photos.jsonl", "runs/second", overrides=[f"start_from={run.checkpoint}"])
    """
    settings = load_recipe(recipe, overrides)
    check_trackers(trackers)
    data, out = Data.of(data, data_dir), user_path(out)
    examples = read_examples(data)
    with (
        on_device(device),
        launched(settings.mixed_precision, trackers, out / "logs") as accelerator,
        (folder := RunFolder(out, accelerator)).claimed(must_resume=resume),
        enough_memory(_WITH_LESS_MEMORY),
    ):
        splits, drawn = _split(examples, data, settings, folder)
        about = {
            "name": Path(str(data)).resolve().name,
            "synthetic": any(example.synthetic for example in examples),
            "train_images": len(splits.train),
            "validation_images": len(splits.validation),
        }
        folder.begin(settings, splits, about, splits_record(drawn, data.split_seed) if drawn else None)
        with tracking(accelerator, settings.record(), resumes=folder.last.exists()) as logged:
            state = _build_loop(settings, splits, accelerator, folder, logged).run()
    return Trained(folder.best, state.best, tuple(state.history))


def _split(
    examples: list[Example], data: Data, recipe: Recipe, folder: RunFolder
) -> tuple[Splits, list[Example] | None]:
    """The training and validation data, and for data without splits, the examples with the splits drawn for them."""
    if has_splits(examples) or folder.trained_without_splits():
        return choose_splits(examples, data, recipe.validation_images, recipe.train_images), None
    if recipe.start and (drawn := splits_as_trained(recipe.start.name, examples, added=None)):
        _log.info("%s has no splits, so it is split as for %s: %s", data, recipe.start_from, sizes_of(drawn))
    else:
        drawn = seeded_splits(examples, data.split_seed)
        _log.info("%s has no splits, so it is split with the seed %d: %s", data, data.split_seed, sizes_of(drawn))
    usable = drawn
    if not any(row.regions or (row.image and row.image.is_file()) for row in drawn if row.split == "validation"):
        # No validation image is on this disk, so some of the training images are held out instead.
        usable = [replace(row, split="train") if row.split == "validation" else row for row in drawn]
    return choose_splits(usable, data, recipe.validation_images, recipe.train_images), drawn


def _build_loop(recipe: Recipe, splits: Splits, accelerator: Accelerator, folder: RunFolder, logged: Tracking) -> Loop:
    if recipe.start and recipe.ignored_keys:
        _log.info("%s has its own %s, so the recipe's are not used", recipe.start.name, ", ".join(recipe.ignored_keys))
    backend, batches = recipe.setup(splits)
    model, words = backend.model, batches.processor.tokenizer
    if recipe.suppress_unknown and (unknown := _unknown_token(words)) is not None:
        model.generation_config.suppress_tokens = sorted({unknown, *(model.generation_config.suppress_tokens or ())})
    _warn_of_texts(batches, recipe)
    objective = SelfCritical(recipe.self_critical, model, batches) if recipe.self_critical else CrossEntropy(batches)
    validation = Validation(recipe, backend, splits.validation, accelerator)
    set_seed(recipe.seed, device_specific=True)  # dropout must not depend on whether a backbone had to be built
    _log.info(
        "Training %.1f million parameters on %d images with %d words (%s, processes: %d, mixed precision: %s)",
        *(model.num_parameters(only_trainable=True) / 1e6, len(splits.train), len(words)),
        *(accelerator.device.type, accelerator.num_processes, accelerator.mixed_precision),
    )
    kind = Optimization
    if recipe.shards:
        from tellmore.training.sharding import ShardedOptimization as kind  # FSDP is slow to import
    optimization = kind(recipe, accelerator, model, objective)
    return Loop(recipe, optimization, model, batches, validation, folder, logged)


def _warn_of_texts(batches: Batches, recipe: Recipe) -> None:
    """Logs how many training texts are truncated, and how many words a starting checkpoint does not know."""
    limit, unknown_token = batches.processor.max_text_length, _unknown_token(batches.processor.tokenizer)
    cut = unknown = words = 0
    for ids in batches.token_ids():
        cut, words = cut + (len(ids) >= limit), words + len(ids)
        unknown += 0 if unknown_token is None else ids.count(unknown_token)
    if cut:
        _log.warning("%d training texts are cut at %d tokens. model.max_text_length sets the limit", cut, limit)
    if recipe.start_from and unknown:
        _log.log(
            logging.WARNING if unknown > _MANY_UNKNOWN * words else logging.INFO,
            "%d of the %d words in the training texts (%.1f%%) are unknown to %s, whose vocabulary is kept",
            *(unknown, words, 100 * unknown / words, recipe.start_from),
        )


def _unknown_token(tokenizer: Any) -> int | None:
    """The id of the unknown-word token, or None for a tokenizer that can spell anything."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    unknown = backend and getattr(backend.model, "unk_token", None)
    return backend.token_to_id(unknown) if backend and unknown else None
