"""How a model's weights came about, as `tellmore train` wrote it down. It counts only while they are unchanged."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import safe_open

RECORD_FILE, SPLITS_FILE, FORMAT = "training.json", "splits.json", 1


@dataclass(frozen=True)
class TrainingRecord:
    """`history` ends with the epoch whose weights these are. It is empty if they were never scored.

    `splits` tells which rows were held out, where the data had no splits of its own. `weights` is their
    `weights_digest`, which older records lack.
    """

    recipe: dict[str, Any]
    dataset: dict[str, Any]
    history: list[dict[str, Any]]
    splits: dict[str, Any] | None = None
    weights: str | None = None

    @property
    def epoch(self) -> int | None:
        return self.history[-1]["epoch"] if self.history else None

    @property
    def scores(self) -> dict[str, float]:
        return self.history[-1]["scores"] if self.history else {}

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "recipe": self.recipe,
            "dataset": self.dataset,
            "best_epoch": self.epoch,
            "history": self.history,
            "weights": self.weights,
        }


def find_training_record(model: Any, token: bool | str | None = None) -> TrainingRecord | None:
    """The record of the checkpoint that `model` was loaded from, with no local path left in it."""
    name = str(model.name_or_path)
    folder = Path(name).resolve() if Path(name).is_dir() else _snapshot(name, token)
    return saved_record(folder) if name and folder and _has_weights_of(model, folder) else None


def saved_record(folder: Path) -> TrainingRecord | None:
    """The record of the weights in a checkpoint's folder, with no local path left in it."""
    own, of_run = folder / RECORD_FILE, folder.parent / RECORD_FILE
    path = own if own.is_file() or folder.name not in ("best", "last") else of_run
    if not path.is_file():
        return None
    record = _read(path, is_best=path == own or folder.name == "best")
    if record.weights is not None and record.weights != weights_digest(folder):  # others were saved over them
        return None
    return replace(record, splits=_read_splits(folder / SPLITS_FILE)) if (folder / SPLITS_FILE).is_file() else record


def weights_digest(folder: Path) -> str:
    """The same for the same weights, however they are divided into files."""
    found = {}
    for path in (*folder.glob("model*.safetensors"), *folder.glob("adapter_model.safetensors")):
        with safe_open(path, "pt") as file:
            for name in file.keys():  # noqa: SIM118
                found[name] = hashlib.sha256(file.get_tensor(name).flatten().view(torch.uint8).numpy().data).hexdigest()
    return hashlib.sha256(json.dumps(found, sort_keys=True).encode()).hexdigest()[:32]


def _snapshot(repo_id: str, token: bool | str | None) -> Path | None:
    """The cached copy of a model that was loaded from the Hub, with its record added."""
    try:
        config = try_to_load_from_cache(repo_id, "config.json")
    except ValueError:  # not a repository's name
        return None
    if not isinstance(config, str):
        return None
    for name in (RECORD_FILE, SPLITS_FILE):
        with suppress(OSError):  # the repository has no such file, or is gone
            hf_hub_download(repo_id, name, revision=Path(config).parent.name, token=token)
    return Path(config).parent


def _has_weights_of(model: Any, folder: Path) -> bool:
    weights, files = model.state_dict(), sorted(folder.glob("model*.safetensors"))
    for path in files:
        with safe_open(path, "pt") as file:
            for name in file.keys():  # noqa: SIM118
                if name not in weights or not torch.equal(weights[name].cpu(), file.get_tensor(name)):
                    return False
    return bool(files)


def _read(path: Path, is_best: bool) -> TrainingRecord:
    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] != FORMAT:
            raise ValueError(f"it has format {saved['format']}")
        last = saved["best_epoch"] if is_best and saved["best_epoch"] is not None else -1
        history = [
            {**row, "scores": {key: float(value) for key, value in row["scores"].items()}}
            for row in saved["history"]
            if row["epoch"] <= last
        ]
        recipe, dataset = _without_paths(saved["recipe"]), _without_paths({**saved.get("dataset", {})})
        return TrainingRecord(recipe, dataset, history, weights=saved.get("weights"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a training record that this version can read: {error!r}") from error


def _read_splits(path: Path) -> dict[str, Any]:
    """A row is known again by its image's digest, so its id, which may be a private file's name, becomes a number."""
    try:
        saved = json.loads(path.read_bytes())
        numbered = {split: dict(enumerate(rows.values())) for split, rows in saved["splits"].items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not a record of splits that this version can read: {error!r}") from error
    return saved | {"splits": numbered}


def looks_local(value: str) -> bool:
    """Whether a model's name is a folder. A name on the Hub has one slash at most."""
    path = PureWindowsPath(value)
    return bool(path.anchor) or value.startswith((".", "~")) or len(path.parts) > 2 or "\\" in value


def _without_paths(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _without_paths(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_paths(item, key) for item in value]
    if isinstance(value, str) and (looks_local(value) or ("/" in value and Path(value).is_dir())):
        return PureWindowsPath(value).name if key == "name" else "a local folder"
    return value
