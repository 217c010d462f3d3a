"""What a training run keeps on disk: `training.json`, `best/` and `last/`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from filelock import FileLock, Timeout

from tellmore.errors import InputError
from tellmore.pretrained import loading
from tellmore.records.text_files import read_json
from tellmore.storage import folder_draft, new_folder, recover_folder, write_json
from tellmore.training import held_out
from tellmore.training.recipe import Recipe, recipe_of

FORMAT = 1


@dataclass(frozen=True)
class Epoch:
    """`loss` is the mean over training tokens; `scores` are those of greedy texts for the validation images."""

    epoch: int
    loss: float
    scores: dict[str, float]


@dataclass
class Position:
    """How far a run has come. `loss_sum` and `tokens` are those of the epoch under way."""

    step: int = 0
    loss_sum: float = 0.0
    tokens: int = 0
    history: list[Epoch] = field(default_factory=list)

    @property
    def best(self) -> Epoch:
        """The epoch with the highest CIDEr, and the later one of equals."""
        return max(reversed(self.history), key=lambda epoch: epoch.scores["cider"])


class RunFolder:
    def __init__(self, path: Path, accelerator: Accelerator) -> None:
        self.path, self.accelerator = path, accelerator
        self.best, self.last, self.summary = path / "best", path / "last", path / "training.json"
        self._header: dict[str, Any] = {}
        self._splits: Mapping[str, Any] | None = None
        # `save_pretrained` writes the weights, under the name at which Accelerate looks for them.
        accelerator.register_save_state_pre_hook(lambda _models, weights, _folder: weights.clear())

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps a second run out, and mends a checkpoint whose saving was cut short."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            if self.accelerator.is_main_process:
                lock.acquire()
                recover_folder(self.best)
                recover_folder(self.last)
        except Timeout as error:
            raise InputError(f"{self.path}: another training run is using this folder") from error
        try:
            self.accelerator.wait_for_everyone()
            yield
        finally:
            lock.release()

    def held_out_no_test(self) -> bool:
        """Whether the folder has checkpoints of a run that drew no splits. It goes on without them."""
        return self.last.exists() and not (self.last / held_out.FILE).exists()

    def begin(
        self, recipe: Recipe, data_digest: str, dataset: Mapping[str, Any], splits: Mapping[str, Any] | None = None
    ) -> None:
        """Refuses a folder whose checkpoints come from another recipe or other data, which would be lost.

        `dataset` describes the data for a model card, and `splits` are those that were drawn for it.
        """
        described = {"recipe": recipe.model_dump(mode="json"), "data": data_digest, "dataset": dict(dataset)}
        self._header, self._splits = {"format": FORMAT, **described}, splits
        if cause := self._obstacle(recipe):
            raise InputError(f"{self.path} holds {cause}. Choose another --out, or remove the folder")
        if not self.last.exists():
            self._write_summary(Position())

    def _obstacle(self, recipe: Recipe) -> str | None:
        kept = [folder.name for folder in (self.best, self.last) if folder.exists()]
        earlier: Any = read_json(self.summary) if self.summary.exists() else None
        ours = isinstance(earlier, dict) and earlier.get("format") == FORMAT and "recipe" in earlier
        if not ours:
            return "files that this version of tellmore did not make" if kept or self.summary.exists() else None
        if not kept:
            return None
        if earlier["history"] and len(kept) == 1:
            return f"only {kept[0]}/ of an earlier run, which cannot continue without both best/ and last/"
        # Under these schedules no step depends on the number of epochs, so a finished run can go on.
        free = {"save_every", "epochs"} if recipe.schedule in ("noam", "constant") else {"save_every"}
        then = recipe_of(earlier["recipe"], self.summary)
        if changed := [key for key, value in recipe if key not in free and value != getattr(then, key, None)]:
            return f"checkpoints from a recipe with other values of {', '.join(changed)}"
        return "checkpoints trained on other data" if earlier["data"] != self._header["data"] else None

    def restore(self) -> Position:
        """Loads the weights, the optimizer and the random state of `last/`, if there is one."""
        if not self.last.exists():
            return Position()
        with loading(str(self.last), "checkpoint"):
            self.accelerator.load_state(str(self.last))
        saved = read_json(self.last / "position.json")
        return Position(saved["step"], saved["loss_sum"], saved["tokens"], [Epoch(**row) for row in saved["history"]])

    def save_best(self, model: Any, processor: Any, position: Position) -> None:
        """With its own copy of the summary, so that a checkpoint that is copied alone keeps its recipe and scores."""
        if self.accelerator.is_main_process:
            with new_folder(self.best) as draft:
                self._save(model, processor, draft)
                self._write_summary(position, draft / self.summary.name)

    def save_last(self, model: Any, processor: Any, position: Position) -> None:
        """A checkpoint that loads like `best/`, with the state of every process beside it."""
        main, draft = self.accelerator.is_main_process, folder_draft(self.last)
        with new_folder(self.last) if main else nullcontext():
            self.accelerator.wait_for_everyone()
            self.accelerator.save_state(str(draft))
            self.accelerator.wait_for_everyone()
            if main:
                self._save(model, processor, draft)
                write_json(draft / "position.json", {"format": FORMAT, **asdict(position)})
        self._write_summary(position)

    def _save(self, model: Any, processor: Any, folder: Path) -> None:
        model.save_pretrained(folder)
        processor.save_pretrained(folder)
        if self._splits:
            write_json(folder / held_out.FILE, self._splits)

    def _write_summary(self, position: Position, path: Path | None = None) -> None:
        if self.accelerator.is_main_process:
            history = [asdict(epoch) for epoch in position.history]
            best = position.best.epoch if history else None
            write_json(path or self.summary, {**self._header, "best_epoch": best, "history": history})
