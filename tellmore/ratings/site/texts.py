"""Read the texts that could be rated from a study's folder or a predictions file, with images and references."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tellmore.ratings.design import nfc
from tellmore.records import Example, Prediction, read_examples, read_predictions
from tellmore.records.data import Columns, Data, DataLike
from tellmore.records.files.text_files import check_format, read_json
from tellmore.records.joined import match_rows
from tellmore.records.published.concadia import RECORDS_FILE, is_concadia
from tellmore.records.published.named_sets import dataset_folder
from tellmore.records.text_rows import TextRows
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path

PURPOSES = ("description", "caption")


@dataclass(frozen=True)
class SystemTexts:
    """Each system's predictions by id.

    `concadia` is the data's folder, if it has Concadia's layout. `cider` has each system's score, if a study gave one.
    """

    systems: dict[str, dict[str, Prediction]]
    concadia: Path | None
    cider: dict[str, float]


def read_system_texts(source: Path, given_data: DataLike | None, data_dir: str | Path | None) -> SystemTexts:
    """Read a study's folder or a predictions file. `given_data` and `data_dir` override what a study recorded."""
    results = _results(source) if source.is_dir() else {}
    settings = results.get("settings", {})
    columns = Columns(**settings.get("columns", {}))
    if not given_data and (path := _recorded(source, settings.get("data"))):
        given_data = Data(path, columns, config=settings.get("data_config"), split_seed=settings.get("split_seed", 0))
    data_dir = data_dir or _recorded(source, settings.get("data_dir"))
    data = Data.of(given_data, data_dir) if given_data else None
    image_dir = user_path(data_dir) if data_dir and not data else None
    rows = _read_texts(source / "predictions.jsonl" if source.is_dir() else source, image_dir)
    examples = {example.id: example for example in read_examples(data)} if data else {}
    systems: dict[str, dict[str, Prediction]] = defaultdict(dict)
    for row in rows:
        systems[nfc(row.system)][row.id] = row
    if data:
        systems = {name: match_rows(own, examples, data, "example with the id") for name, own in systems.items()}
    rows = [replace(row, id=identity) for own in systems.values() for identity, row in own.items()]
    # A study stores only the texts, so the images and references of their rows are in the file that it was given.
    if (original := Path(_recorded(source, settings.get("predictions")) or "")).is_file():
        rows += read_predictions(original, None if data else columns, image_dir)
    fields = _image_fields(rows, examples)
    systems = {
        name: {nfc(key): replace(row, id=nfc(key), **fields[nfc(key)]) for key, row in own.items()}
        for name, own in systems.items()
    }
    scores = {nfc(name): entry.get("scores", {}).get("cider") for name, entry in results.get("systems", {}).items()}
    cider = {name: score for name, score in scores.items() if score is not None}
    return SystemTexts(_first_runs(systems, scores), _concadia_folder(data) if data else None, cider)


def _first_runs(runs: dict[str, dict[str, Prediction]], names: Collection[str]) -> dict[str, dict[str, Prediction]]:
    """Keep only the first run of a study's system that ran with several seeds, so that n50@0 stands for n50."""
    systems: dict[str, dict[str, Prediction]] = {}
    for run, texts in runs.items():
        name = run.rpartition("@")[0]
        systems.setdefault(name if name in names and name not in runs else run, texts)
    return systems


def _concadia_folder(data: Data) -> Path | None:
    path = data.path
    if path and path.name.lower() == "concadia" and not path.exists():
        return dataset_folder("concadia", data.folder)
    places = [path and (path.parent if path.name == RECORDS_FILE else path), data.folder]
    return next((folder for folder in places if folder and is_concadia(folder)), None)


def _results(folder: Path) -> dict[str, Any]:
    if not (folder / "predictions.jsonl").is_file():
        raise InputError(f"{folder}: found no predictions.jsonl. Name a study's folder, or a file of predictions")
    if not (path := folder / "results.json").is_file():
        return {}
    results = read_json(path)
    if isinstance(results, dict):
        check_format(path, results.get("format"), 1)
    if not (isinstance(results, dict) and results.keys() >= {"format", "systems"}):
        raise InputError(f"{path}: these are not a study's results")
    return results


def _recorded(folder: Path, name: str | None) -> str | None:
    """Resolve a path that a study recorded as typed, trying the folders above its own. A data set's name is kept."""
    if not name:
        return None
    places = (root / user_path(name) for root in (*folder.resolve().parents, Path()))
    return next((str(place) for place in places if place.exists()), name)


def _read_texts(path: Path, image_dir: Path | None) -> list[Prediction]:
    """Read predictions. Rows with a `description` and a `caption`, as Concadia's authors write, are two systems."""
    try:
        names = TextRows.read(path, PURPOSES).names
    except InputError:  # no such header; reading it as predictions names any other fault
        names = {}
    if all(purpose in names for purpose in PURPOSES) and not names.keys() & {"text", "prediction", "system"}:
        return read_predictions(path, Columns(prediction=PURPOSES), image_dir)
    return read_predictions(path, image_dir=image_dir)


def _image_fields(rows: list[Prediction], examples: dict[str, Example]) -> dict[str, dict[str, Any]]:
    """Each id's image, references and objects: from the first row that has them, or else from its example."""
    fields: dict[str, dict[str, Any]] = defaultdict(dict)
    for row in rows:
        own = fields[nfc(row.id)]
        if row.image and row.image.is_file() and not own.setdefault("image", row.image).samefile(row.image):
            raise InputError(f"{row.origin}: another row of the id {row.id!r} has the image {own['image']}")
        if row.references:
            own.setdefault("references", row.references)
        if row.objects is not None:
            own.setdefault("objects", row.objects)
    for row in rows:
        for name in ("image", "references", "objects"):
            fields[nfc(row.id)].setdefault(name, getattr(examples.get(row.id, Example(row.id)), name))
    return fields
