"""Linking alone, on a file of texts that carry their objects."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tellmore.discourse import load_linker
from tellmore.grounding.linkers import DEFAULT_LINKER
from tellmore.records import Example, read_predictions
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import remembered_revisions
from tellmore.study.objects import ObjectFinder

_log = logging.getLogger(__name__)


@remembered_revisions()
def link_file(
    path: str | Path,
    *,
    linker: str = DEFAULT_LINKER,
    embedding_model: str | None = None,
    device: str | None = None,
    objects: str | Path | None = None,
    vocabulary: str | Path | Sequence[str] | None = None,
    min_object_score: float | None = None,
) -> list[dict[str, object]]:
    """For each prediction row, its noun phrases, their status, and the indices of the row's `objects` that they name.

    With a file of `objects`, as `study` takes it, those are used, and each returned row lists them.
    """
    finder = ObjectFinder(file=objects, labels=vocabulary, min_score=min_object_score)
    finder.check()
    chosen, rows = load_linker(linker, embedding_model, device), read_predictions(path)
    # Rows of one id may carry different objects, but a file of objects has one entry for them all.
    keys = [row.id if objects else str(place) for place, row in enumerate(rows)]
    examples = {key: Example(key, row.image, objects=row.objects) for key, row in zip(keys, rows, strict=True)}
    source = finder.given(list(examples.values()))
    for key, row in zip(keys, rows, strict=True):
        if key not in source.objects and objects:
            raise InputError(f"{row.origin}: {objects} has nothing for the id {row.id!r}")
        if key not in source.objects:
            raise InputError(f"{row.origin}: 'objects' is missing. An image with none has \"objects\": []")
    if source.guessed:
        _log.warning("only the %d labels that occur can be unsupported. --vocabulary gives all", len(source.vocabulary))
    if chosen.reads_pixel_colours:
        source = source.coloured({key: row.image for key, row in zip(keys, rows, strict=True) if row.image})
    found = [source.objects[key] for key in keys]
    linked = chosen.link([row.text for row in rows], found, source.vocabulary, source.min_score)
    named = len({row.system for row in rows}) > 1
    return [
        {
            "id": row.id,
            **({"system": row.system} if named else {}),
            **one.to_json(),
            **({"objects": [item.to_json() for item in some]} if objects else {}),
        }
        for row, one, some in zip(rows, linked, found, strict=True)
    ]
