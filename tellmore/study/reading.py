"""The stage that takes the place of a model: texts from a file of predictions, lined up with the data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tellmore.decoding.decoders import without_seed
from tellmore.discourse.order_corpus import training_paragraphs
from tellmore.features import check_images
from tellmore.grounding.objects import ObjectFinder
from tellmore.records import Data, Example, in_split
from tellmore.records.hub_datasets import PendingImages
from tellmore.records.joined import Systems, all_ids, joined_example, line_up, match_rows, read_systems
from tellmore.records.predictions import DEFAULT_SYSTEM
from tellmore.records.sources import read_data
from tellmore.records.text_rows import are_positions
from tellmore.runtime.errors import InputError, some_of
from tellmore.scoring.files import as_files
from tellmore.scoring.texts import is_data_frame
from tellmore.study.data import StudyData, check_references, with_region_labels
from tellmore.study.selection import select
from tellmore.study.systems import short_names


def from_predictions(
    files: Sequence[Data],
    data: Data | None,
    split: str | None,
    limit: int | None,
    finder: ObjectFinder,
) -> StudyData:
    """A row whose image is absent is still scored."""
    if data is None and split:
        raise InputError("--split needs --data")
    if limit is not None and limit < 1:
        raise InputError(f"limit must be at least 1, not {limit}")
    path, systems, pending = ", ".join(map(str, files)), _of_all_files(files, data), PendingImages()
    known: list[Example] = []
    notes: list[str] = []
    if data is not None:
        known, notes, systems = _matched(systems, read_data(data, pending, left_out=True), data, split)

    given = {example.id: example for example in known} or dict.fromkeys(all_ids(systems))
    about = {identity: [rows[identity] for rows in systems.values() if identity in rows] for identity in given}
    examples = [joined_example(rows, given[identity]) for identity, rows in about.items() if rows]
    examples = in_split(examples, split, path) if split else examples
    texts = {name: rows[:limit] for name, rows in line_up(systems, [example.id for example in examples]).items()}
    notes += _left_out(known, examples)
    if finder.file is None:
        notes += _replaced_objects(known, examples[:limit])

    examples = with_region_labels(examples[:limit], finder)
    check_references(examples)
    pending.copy(examples)
    pictures, skipped = check_images([example for example in examples if example.image])
    settings = {
        "predictions": path,
        **(data.record() if data else {"data": None}),
        "data_dir": str(data.data_dir) if data and data.data_dir else None,
        "split": split,
        "limit": limit,
    }
    return StudyData(
        examples, texts, pictures, skipped, len(examples), settings, notes, training_paragraphs(known, examples)
    )


def _of_all_files(files: Sequence[Data], data: Data | None) -> Systems:
    """Among several, a file's name is that of its one unnamed system. It precedes all names if two files share one."""
    with TemporaryDirectory() as scratch:
        read = [_read_systems(file, data, Path(scratch, f"predictions-{at}")) for at, file in enumerate(files, 1)]
    if len(files) == 1:
        return read[0]
    names = [name for systems in read for name in {*map(without_seed, systems)} - {DEFAULT_SYSTEM}]
    labels = short_names([str(Path(str(file)).with_suffix("")).replace("@", "-") for file in files])  # @ starts a seed
    clash = len({*names, *labels}) < len(names) + len(labels)
    return {
        full: {identity: replace(row, system=full) for identity, row in rows.items()}
        for label, systems in zip(labels, read, strict=True)
        for name, rows in systems.items()
        for full in [label if name == DEFAULT_SYSTEM else f"{label}/{name}" if clash else name]
    }


def _read_systems(file: Data, data: Data | None, spare: Path) -> Systems:
    if file.path is None and not is_data_frame(file.source):
        raise InputError(f"predictions are a file or a DataFrame, not a {type(file.source).__name__}")
    paths, folder = (as_files(file.source, spare), Path.cwd()) if file.path is None else ([Path(str(file))], None)
    if file.regions or file.columns.split:
        raise InputError("--regions and --split-column need --data")
    if data and data.columns.id and not file.columns.id:
        with suppress(InputError):  # the predictions may call their ids as the data does, or by a usual name
            return read_systems(paths, replace(file.columns, id=data.columns.id), folder)
    return read_systems(paths, file.columns, folder)


def _matched(
    systems: Systems, known: list[Example], data: Data, split: str | None
) -> tuple[list[Example], list[str], Systems]:
    """The data with any splits that had to be drawn, notes on that, and each system's rows under the data's ids."""
    in_order, notes = known, []
    if split or any(map(are_positions, systems.values())):  # a file without ids follows the order of the split
        chosen = select(known, data, split)
        known, in_order, notes = chosen.everything, chosen.examples, chosen.notes
    matched = {}
    for name, rows in systems.items():
        among = {example.id: example for example in (in_order if are_positions(rows) else known)}
        paired = match_rows(rows, among, data, "example with the id")
        matched[name] = {identity: replace(row, id=identity) for identity, row in paired.items()}
    return [example for example in known if not example.left_out], notes, matched


def _replaced_objects(known: Sequence[Example], studied: Sequence[Example]) -> list[str]:
    given = {example.id: example.objects for example in known if example.objects is not None}
    ids = [example.id for example in studied if given.get(example.id, example.objects) != example.objects]
    note = f"The predictions' own objects take the place of the data's for the ids {some_of(ids, 3)}."
    return [note] if ids else []


def _left_out(known: Sequence[Example], studied: Sequence[Example]) -> list[str]:
    splits, covered = {example.split for example in studied}, {example.id for example in studied}
    absent = [example.id for example in known if example.split in splits and example.id not in covered]
    note = f"{len(absent):,} rows of the data have no prediction, and are left out: ids {some_of(absent, 3)}."
    return [note] if absent else []
