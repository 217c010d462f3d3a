"""The texts behind a table's items, with their references, images and objects."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tellmore.ratings.analysis.table import Item, Ratings
from tellmore.records import Example, Prediction, fields
from tellmore.records.data import Columns
from tellmore.records.joined import read_reference_files
from tellmore.runtime.errors import InputError, some_of

_HUMAN = ("reference", "description", "caption")
_log = logging.getLogger(__name__)


def rated_texts(ratings: Ratings, references: Sequence[Path], image_dir: Path | None) -> dict[Item, Prediction]:
    """Files of references take the place of those in the rows. They are matched by id, or else by image."""
    file = ratings.file
    if "text" not in ratings.roles:
        raise file.lacks("found no column with the texts that were rated. Name it with --column text=NAME")
    given = read_reference_files(references, Columns(), image_dir)
    given = {example.image.name: example for example in given.values() if example.image} | given
    columns = [] if references else file.reference_columns(()) or _input_references(ratings)
    image, texts = file.image_column() or (ratings.roles.get("image") if image_dir else None), {}
    for item in dict.fromkeys(trial.item for trial in ratings.trials if not trial.item.is_check):
        row = item.row
        if row.values.get(ratings.roles["text"]) is None:
            raise row.error(f"{ratings.roles['text']!r} is missing")
        text = Prediction(
            id=item.id,
            text=file.text(row, ratings.roles["text"]),
            system=item.system,
            references=file.references(row, columns),
            objects=fields.objects_field(row) if file.format == "json" else None,
            image=fields.path_field(row, image, image_dir or file.path.parent) if image else None,
            context=fields.string_field(row, ratings.roles["context"]) if "context" in ratings.roles else None,
            origin=row.origin,
        )
        texts[item] = _with_example(text, item, given, references[0]) if references else text
    return texts


def _input_references(ratings: Ratings) -> list[str]:
    return [name for name in ratings.file.names if name.startswith("input.ref")]


def _with_example(text: Prediction, item: Item, given: Mapping[str, Example], source: Path) -> Prediction:
    example = next((given[key] for key in (item.id, item.image, Path(item.image).name) if key in given), None)
    if example is None:
        raise InputError(
            f"{text.origin}: {source} has no references for the id {item.id!r}. It has {some_of(given, 3)}"
        )
    # People's text is no reference for itself.
    references = tuple(one for one in example.references if item.system not in _HUMAN or one.string != text.text.string)
    image = text.image if text.image and text.image.is_file() else example.image or text.image
    return replace(text, references=references, image=image, objects=text.objects or example.objects)


def with_references(texts: dict[Item, Prediction]) -> dict[Item, Prediction]:
    """People's own texts may have no other to be compared with, and are then left out. Others must have one."""
    lacking = [text for text in texts.values() if not text.references]
    faulty = lacking if len(lacking) == len(texts) else [text for text in lacking if text.system not in _HUMAN]
    if faulty:
        raise InputError(f"{faulty[0].origin}: 'references' is empty or missing. Add them, or give --references FILE")
    if lacking:
        systems = some_of(dict.fromkeys(text.system for text in lacking))
        _log.warning("%d texts of %s are left out, since their image has no other reference", len(lacking), systems)
    return {item: text for item, text in texts.items() if text.references}
