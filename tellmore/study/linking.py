"""`link`: the linking step alone, on a file of texts."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tellmore.grounding.linker_table import DEFAULT_LINKER
from tellmore.grounding.linkers import load_linker, needs_of
from tellmore.grounding.objects import ObjectFinder
from tellmore.grounding.pipeline import ground
from tellmore.records import Example, Prediction, Text, read_predictions
from tellmore.runtime.devices import on_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import remembered_revisions

_log = logging.getLogger(__name__)


@remembered_revisions()
def link_file(
    path: str | Path,
    *,
    linker: str = DEFAULT_LINKER,
    embedding_model: str | None = None,
    device: str | None = None,
    detector: str | None = None,
    objects: str | Path | None = None,
    vocabulary: str | Path | Sequence[str] | None = None,
    min_object_score: float | None = None,
) -> list[dict[str, object]]:
    """Returns the noun phrases of each row of a predictions file, with their status, objects and boxes.

    A row has `objects`, or an `image` in which to detect them. A phrase's `objects` are indices into the row's own.
    Where they come from elsewhere, the returned row lists them. The other arguments are those of `study`.
    """
    finder = ObjectFinder.for_linker(
        linker, file=objects, detector=detector, labels=vocabulary, min_score=min_object_score
    )
    chosen, rows = load_linker(linker, embedding_model, device, detector), read_predictions(path)
    # Rows of one id may carry different objects, but a file of objects has one entry for them all.
    keys = [row.id if objects else str(index) for index, row in enumerate(rows)]
    examples, texts = {}, {key: list[Text]() for key in keys}
    for key, row in zip(keys, rows, strict=True):
        examples[key] = Example(key, row.image, objects=None if objects else row.objects, origin=row.origin)
        texts[key].append(row.text)
    with on_device(device):
        grounded = ground(list(examples.values()), list(texts.values()), chosen, finder)
    by_key = dict(zip(examples, map(iter, grounded.linked), strict=True))

    uses_objects, several_systems, results = "objects" in needs_of(chosen), len({row.system for row in rows}) > 1, []
    for key, row in zip(keys, rows, strict=True):
        linked = next(by_key[key])
        if linked.objects is None:
            raise InputError(f"{row.origin}: {_why_unlinked(row, finder, uses_objects)}")
        result = {"id": row.id, **({"system": row.system} if several_systems else {}), **linked.to_json()}
        if objects or row.objects is None or not uses_objects:
            result["objects"] = [item.to_json() for item in linked.objects]
        results.append(result)
    if finder.names_detector and uses_objects and not grounded.detector:
        _log.warning("every row has objects already, so the detector %s is not used", detector)
    for source in grounded.sources:
        if source.guessed:
            count = len(source.vocabulary)
            _log.warning("only the %d labels that occur can be unsupported. --vocabulary gives all", count)
    return results


def _why_unlinked(row: Prediction, finder: ObjectFinder, uses_objects: bool) -> str:
    image = f"the image {row.image} cannot be read" if row.image else "there is no 'image'"
    if not uses_objects:
        return f"this linker needs the image, and {image}"
    if finder.file is not None:
        return f"{finder.file} has nothing for the id {row.id!r}" + (f", and {image}" if finder.names_detector else "")
    cause = "--detector is none" if finder.detector == "none" else image
    return f"'objects' is missing, and {cause}. An image with none has \"objects\": []"
