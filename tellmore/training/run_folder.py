"""What a training run keeps on disk: `training.json`, `best/`, `last/` and `curves.png`."""

import errno
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from accelerate.utils import SCALER_NAME
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from modeling_relation_transformer.training_record import weights_digest
from tellmore.records import held_out
from tellmore.records.files.text_files import read_json
from tellmore.runtime.errors import InputError, first_line
from tellmore.runtime.pretrained import holds_model, loading, quiet_libraries
from tellmore.runtime.storage import folder_draft, new_folder, recover_folder, remove_drafts, write_bytes, write_json
from tellmore.training.data import Splits
from tellmore.training.launch import synchronized
from tellmore.training.recipe import Recipe, recipe_of
from tellmore.training.state import TrainingState, curves_png, read_state, write_state

FORMAT = 1
_STATE = "position.json"
_AFRESH = "Choose another --out, or remove the folder"


class RunFolder:
    """Reads and writes a run's folder. Every process calls each method, and the first one writes."""

    def __init__(self, path: Path, accelerator: Accelerator) -> None:
        self.path, self.accelerator, self._writes = path, accelerator, accelerator.is_main_process
        self.best, self.last = path / "best", path / "last"
        self.summary, self.curves = path / "training.json", path / "curves.png"
        self._header: dict[str, Any] = {}
        self._splits: Mapping[str, Any] | None = None
        # `save_pretrained` writes the weights, under the name at which Accelerate looks for them.
        accelerator.register_save_state_pre_hook(lambda _models, weights, _folder: weights.clear())

    @contextmanager
    def claimed(self, must_resume: bool = False) -> Iterator[None]:
        """Locks the folder against a second run, and recovers a checkpoint whose saving was interrupted."""
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            self._write(self.path, lambda: self._claim(lock, must_resume))
            with synchronized():
                if not (self._writes or Path(lock.lock_file).exists()):
                    raise InputError(f"{self.path}: --out must be one folder that all machines share")
            yield
        finally:
            lock.release()

    def _claim(self, lock: FileLock, must_resume: bool) -> None:
        no_checkpoint = InputError(f"{self.path}: there is no checkpoint to resume from")
        if must_resume and not self.path.exists():
            raise no_checkpoint
        if holds_model(self.path):
            raise InputError(f"{self.path} holds a model. Choose another --out. To go on from it, set start_from")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout as error:
            raise InputError(f"{self.path}: another training run is using this folder") from error
        for folder in (self.best, self.last):
            recover_folder(folder)
        for file in (self.summary, self.curves, self.last / _STATE):
            remove_drafts(file)
        if must_resume and not self.last.exists():
            raise no_checkpoint

    def trained_without_splits(self) -> bool:
        """Whether the checkpoints come from a run that drew no splits, which must then resume without them."""
        return self.last.exists() and not (self.last / held_out.FILE).exists()

    def begin(
        self, recipe: Recipe, data: Splits, dataset: Mapping[str, Any], splits: Mapping[str, Any] | None = None
    ) -> None:
        """Records the recipe and the data. A folder with checkpoints from another recipe or other data is refused.

        `dataset` describes the data for a model card, and `splits` are those that were drawn for it.
        """
        described = {"recipe": recipe.record(), "data": data.digest(recipe.reads_context), "dataset": dict(dataset)}
        tags = {"tags": data.tags_digest()} if recipe.reads_tags else {}
        start = {"start": recipe.start.revision()} if recipe.start else {}
        self._header, self._splits = {"format": FORMAT, **described, **tags, **start}, splits
        with synchronized():
            if self._writes and (cause := self._conflict(recipe)):
                raise InputError(f"{self.path} holds {cause}")
        if not self.last.exists():
            self._write(self.summary, lambda: self._summarise(TrainingState(), self.summary))

    def _conflict(self, recipe: Recipe) -> str | None:
        """What in the folder prevents this run, with advice. None if nothing does."""
        kept = [folder.name for folder in (self.best, self.last) if folder.exists()]
        if not (kept or self.summary.exists()):
            return None
        earlier: Any = read_json(self.summary) if self.summary.exists() else None
        match earlier:
            case {"format": int(stored)} if stored > FORMAT:
                return f"a run of format {stored}, and this version of tellmore reads {FORMAT}. Upgrade to continue it"
            case {"format": int(stored), "recipe": dict(), "history": list()} if stored == FORMAT:
                return self._difference(recipe, earlier, kept) if kept else None
        return "files that this version of tellmore did not make. Choose another --out"

    def _difference(self, recipe: Recipe, earlier: Mapping[str, Any], kept: list[str]) -> str | None:
        if earlier.get("start") != self._header.get("start"):
            if recipe.start and Path(recipe.start.name).resolve().is_relative_to(self.path.resolve()):
                return "the checkpoint to start from, which training would replace. Choose another --out"
            return f"checkpoints of a run that started from another model. {_AFRESH}"
        if earlier["history"] and len(kept) == 1:
            return f"only {kept[0]}/ of an earlier run, which cannot continue without both best/ and last/. {_AFRESH}"
        if (changed := recipe.changes_from(recipe_of(earlier["recipe"], self.summary))) == ["epochs"]:
            return (
                f"a run whose {recipe.schedule} schedule was computed for {earlier['recipe']['epochs']} epochs. "
                f"To train its model further, choose another --out and add start_from={self.path}"
            )
        if changed:
            return (
                f"checkpoints from a recipe with other values of {', '.join(changed)}. {_AFRESH}. "
                "To continue that run, save the `recipe` of its training.json as a file, and give it as --recipe"
            )
        if (epochs := len(earlier["history"]) - recipe.scores_start) > recipe.epochs:
            return f"a run of {epochs} epochs, more than the recipe's {recipe.epochs}. {_AFRESH}"
        tags = self._header.get("tags")
        if earlier.get("data") != self._header["data"] or earlier.get("tags", tags) != tags:  # a run may state none
            return f"checkpoints trained on other data. {_AFRESH}"
        return None

    def restore(self) -> TrainingState:
        """Loads the parameters, the optimizer and the random state of `last/`, if there is one."""
        if not self.last.exists():
            return TrainingState()
        with synchronized(), loading(str(self.last), "checkpoint"):
            state = read_state(self.last / _STATE)
            self._load_accelerator()
        self._write(self.summary, lambda: self._summarise(state, self.summary))  # the run may have died before it
        return state

    def _load_accelerator(self) -> None:
        """Skips the gradient scaler if none was saved: a run may begin in bf16, and resume in fp16 elsewhere."""
        scaler = self.accelerator.scaler
        self.accelerator.scaler = scaler if (self.last / SCALER_NAME).exists() else None
        try:
            self.accelerator.load_state(str(self.last))
        finally:
            self.accelerator.scaler = scaler

    def save_best(self, model: Any, processor: Any, state: TrainingState) -> None:
        """Saves `best/` with a copy of the summary, so that it keeps its recipe and scores when it is copied alone."""

        def save() -> None:
            with new_folder(self.best, durable=True) as draft:
                self._save_model(model, processor, draft)
                self._summarise(state, draft / self.summary.name, weights=weights_digest(draft))

        self._write(self.best, save)

    def save_last(self, model: Any, processor: Any, state: TrainingState) -> None:
        """Saves `last/`: the model, the processor, the optimizer and every process's random state."""

        def fill() -> None:
            draft = replacing.enter_context(new_folder(self.last, durable=True))
            self._save_model(model, processor, draft)
            write_state(state, draft / _STATE)

        with ExitStack() as replacing:
            self._write(self.last, fill)
            with synchronized(), _write_errors(self.last):
                self.accelerator.save_state(str(folder_draft(self.last)))
            self._write(self.last, replacing.close)

    def save_scores(self, state: TrainingState) -> None:
        """Records the scores of an epoch whose model is already in `last/`."""
        self._write(self.last, lambda: write_state(state, self.last / _STATE))
        self._write(self.summary, lambda: self._summarise(state, self.summary))

    def draw_curves(self, state: TrainingState) -> None:
        self._write(self.curves, lambda: write_bytes(self.curves, curves_png(state)))

    def _write(self, target: Path, write: Callable[[], None]) -> None:
        with synchronized(), _write_errors(target):
            if self._writes:
                write()

    def _save_model(self, model: Any, processor: Any, folder: Path) -> None:
        with quiet_libraries():
            model.save_pretrained(folder)
            processor.save_pretrained(folder)
        if self._splits:
            write_json(folder / held_out.FILE, self._splits)

    def _summarise(self, state: TrainingState, path: Path, **more: str) -> None:
        history = [asdict(epoch) for epoch in state.history]
        best = state.best.epoch if history else None
        write_json(path, {**self._header, "best_epoch": best, "history": history, **more}, durable=True)


@contextmanager
def _write_errors(target: Path) -> Iterator[None]:
    """Turns a failed write into an `InputError` that names `target`, and that all processes can then raise.

    A full disk is a `RuntimeError` in torch, a `SafetensorError` in safetensors and a bare `Exception` in tokenizers.
    """
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError | RuntimeError | SafetensorError) and type(error) is not Exception:
            raise
        number = getattr(error, "errno", None)
        message = f"{target} cannot be written ({os.strerror(number) if number else first_line(error)})"
        if number in (None, errno.ENOSPC, errno.EDQUOT):
            message += ". Is the disk full? Earlier checkpoints are intact, and the same command continues from them"
        raise InputError(message) from error
