"""A whole training run, from data to checkpoints."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import set_seed

from tellmore.errors import InputError
from tellmore.pretrained import find_device, has_bf16
from tellmore.records import Data, DataLike, Example, read_examples, seeded_splits
from tellmore.records.splits import has_splits, sizes_of
from tellmore.training.data import Splits, choose_splits
from tellmore.training.held_out import splits_record
from tellmore.training.loop import Loop
from tellmore.training.recipe import Recipe, load_recipe
from tellmore.training.run_folder import Epoch, RunFolder
from tellmore.training.validation import Validation

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """`checkpoint` holds the model and processor of the `best` epoch."""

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
) -> Trained:
    """Trains a model, and leaves it with its processor in `out/best`.

    Called again with the same recipe and data, it continues from `out/last`. `resume=True` insists on that: a folder
    without a checkpoint is then an error, not a fresh start. Data without splits gets seeded ones, which the
    checkpoint remembers.
    """
    settings = load_recipe(recipe, overrides)
    data = Data.of(data)
    examples = read_examples(data, data_dir)
    with _accelerator(settings, device) as accelerator, (folder := RunFolder(Path(out), accelerator)).claimed():
        if resume and not folder.last.exists():
            raise InputError(f"{out}: there is no checkpoint to resume from")
        splits, drawn = _split(examples, data, settings, folder)
        about = {
            "name": Path(str(data)).resolve().name,
            "synthetic": any(example.synthetic for example in examples),
            "train_images": len(splits.train),
            "validation_images": len(splits.validation),
        }
        folder.begin(
            settings,
            splits.digest(settings.reads_context),
            about,
            splits_record(drawn, data.split_seed) if drawn else None,
        )
        position = _build_loop(settings, splits, accelerator, folder).run()
    return Trained(folder.best, position.best, tuple(position.history))


def _split(
    examples: list[Example], data: Data, recipe: Recipe, folder: RunFolder
) -> tuple[Splits, list[Example] | None]:
    """What to train and validate on, and the examples in their drawn splits if they came with none."""
    if has_splits(examples) or folder.held_out_no_test():
        return choose_splits(examples, data, recipe.validation_images), None
    drawn = seeded_splits(examples, data.split_seed)
    _log.info("%s has no splits, so it is split with the seed %d: %s", data, data.split_seed, sizes_of(drawn))
    usable = drawn
    if not any(one.regions or (one.image and one.image.is_file()) for one in drawn if one.split == "validation"):
        # Only a few of the images are at hand, so validation takes some of those for training.
        usable = [replace(one, split="train") if one.split == "validation" else one for one in drawn]
    return choose_splits(usable, data, recipe.validation_images), drawn


def _build_loop(recipe: Recipe, splits: Splits, accelerator: Accelerator, folder: RunFolder) -> Loop:
    setup = recipe.build(splits, accelerator)
    model, processor = setup.writer.model, setup.batches.processor
    if recipe.suppress_unknown and (unknown := unknown_token(processor.tokenizer)) is not None:
        model.generation_config.suppress_tokens = [unknown]
    if cut := setup.batches.cut_texts():
        _log.warning(
            "%d training texts are cut at %d tokens. model.max_text_length sets the limit",
            *(cut, processor.max_text_length),
        )
    validation = Validation(setup.writer, splits.validation, accelerator, recipe.validation_tokenizer)
    set_seed(recipe.seed, device_specific=True)  # dropout must not depend on whether a backbone had to be built
    _log.info(
        "Training %.1f million weights on %d images with %d words (processes: %d, mixed precision: %s)",
        *(model.num_parameters(only_trainable=True) / 1e6, len(splits.train), len(processor.tokenizer)),
        *(accelerator.num_processes, accelerator.mixed_precision),
    )
    return Loop(recipe, accelerator, model, setup.batches, validation, folder)


def unknown_token(tokenizer: Any) -> int | None:
    """None for a tokenizer that can spell anything."""
    backend = tokenizer.backend_tokenizer
    return backend.token_to_id(backend.model.unk_token) if backend.model.unk_token else None


@contextmanager
def _accelerator(recipe: Recipe, device: str | None) -> Iterator[Accelerator]:
    place, precision = find_device(device), str(recipe.mixed_precision)
    if precision == "auto":
        launched = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
        supported = "bf16" if has_bf16(place) else "fp16" if place.type == "cuda" else "no"
        precision = supported if launched == "no" else launched
    if precision == "fp16" and place.type == "cpu":
        raise InputError("mixed_precision=fp16 needs a GPU: choose bf16 or no")
    if place.index is not None:
        os.environ["ACCELERATE_TORCH_DEVICE"] = str(place)
    accelerator = Accelerator(mixed_precision=precision, cpu=place.type == "cpu")
    try:
        yield accelerator
        accelerator.end_training()
    finally:
        # Accelerate keeps one state for a process, and would refuse a later run with another precision.
        AcceleratorState._reset_state(reset_partial_state=True)
        if place.index is not None:
            del os.environ["ACCELERATE_TORCH_DEVICE"]
