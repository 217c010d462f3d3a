"""The texts that could be rated: a study's folder or a predictions file, joined with images and references."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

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
class Material:
    """`systems` holds each system's rows by id. `concadia` is the data's folder, if it has that layout.

    `cider` is what a study measured for each system.
    """

    systems: dict[str, dict[str, Prediction]]
    concadia: Path | None
    cider: dict[str, float] = field(default_factory=dict)


def read_material(source: Path, data: DataLike | None, data_dir: str | Path | None) -> Material:
    """`data` and `data_dir` take the place of those that a study recorded."""
    results = _results(source) if source.is_dir() else {}
    settings = results.get("settings", {})
    columns = Columns(**settings.get("columns", {}))
    if not data and (recorded := _recorded(source, settings.get("data"))):
        data = Data(recorded, columns, config=settings.get("data_config"), split_seed=settings.get("split_seed", 0))
    data_dir = data_dir or _recorded(source, settings.get("data_dir"))
    image_dir = user_path(data_dir) if data_dir and not data else None
    rows = _read_texts(source / "predictions.jsonl" if source.is_dir() else source, image_dir)
    known = {example.id: example for example in read_examples(data, data_dir)} if data else {}
    rows = _matched(rows, known, data) if data else rows
    # A study keeps the texts alone, so what their rows carried is in the file that it was given.
    given = Path(_recorded(source, settings.get("predictions")) or "")
    carried = _carried(
        [*rows, *(read_predictions(given, None if data else columns, image_dir) if given.is_file() else [])]
    )
    systems: dict[str, dict[str, Prediction]] = defaultdict(dict)
    for row in rows:
        example = known.get(row.id, Example(row.id))
        inherited: dict[str, Any] = {
            "image": example.image,
            "references": example.references,
            "objects": example.objects,
        }
        systems[row.system][row.id] = replace(row, **(inherited | carried[row.id]))
    concadia = _concadia_folder(data, data_dir) if data else None
    if not results:
        return Material(dict(systems), concadia)
    # A system that ran with several seeds, as n50@0 and n50@1, is shown by its first run.
    shown = {
        name: next((run for run in systems if run.rpartition("@")[0] == name), name) for name in results["systems"]
    }
    names = {run: name for name, run in shown.items() if name not in systems}
    kept = {names.get(run, run): texts for run, texts in systems.items() if run in names or not _is_run(run, names)}
    scores = {name: entry.get("scores", {}).get("cider") for name, entry in results["systems"].items()}
    return Material(kept, concadia, {name: score for name, score in scores.items() if score is not None})


def _concadia_folder(data: DataLike, data_dir: str | Path | None) -> Path | None:
    path = Data.of(data).path
    if path and path.name.lower() == "concadia" and not path.exists():
        return dataset_folder("concadia", data_dir)
    places = [path and (path.parent if path.name == RECORDS_FILE else path), data_dir and user_path(data_dir)]
    return next((folder for folder in places if folder and is_concadia(folder)), None)


def _is_run(system: str, first_runs: dict[str, str]) -> bool:
    return system.rpartition("@")[0] in first_runs.values()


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
    """A study records paths as they were typed, usually in a folder above its own. A data set's name stays."""
    if not name:
        return None
    places = (root / user_path(name) for root in (*folder.resolve().parents, Path()))
    return next((str(place) for place in places if place.exists()), name)


def _read_texts(path: Path, image_dir: Path | None) -> list[Prediction]:
    """Rows with a `description` and a `caption`, as Concadia's authors write them, are two systems."""
    try:
        names = TextRows.read(path, PURPOSES).names
    except InputError:  # no such header; reading it as predictions names any other fault
        names = {}
    if all(purpose in names for purpose in PURPOSES) and not names.keys() & {"text", "prediction", "system"}:
        return read_predictions(path, Columns(prediction=PURPOSES), image_dir)
    return read_predictions(path, image_dir=image_dir)


def _carried(rows: list[Prediction]) -> dict[str, dict[str, Any]]:
    """What any row of an id says about its image goes before the data. An image counts where its file exists."""
    carried: dict[str, dict[str, Any]] = defaultdict(dict)
    for row in rows:
        if row.image and row.image.is_file():
            first = carried[row.id].setdefault("image", row.image)
            if not first.samefile(row.image):
                raise InputError(f"{row.origin}: another row of the id {row.id!r} has the image {first}")
        if row.references:
            carried[row.id].setdefault("references", row.references)
        if row.objects is not None:
            carried[row.id].setdefault("objects", row.objects)
    return carried


def _matched(rows: list[Prediction], known: dict[str, Example], data: object) -> list[Prediction]:
    """The rows under their examples' ids."""
    systems: dict[str, dict[str, Prediction]] = defaultdict(dict)
    for row in rows:
        systems[row.system][row.id] = row
    paired = (match_rows(own, known, data, "example with the id") for own in systems.values())
    return [replace(row, id=identity) for own in paired for identity, row in own.items()]
