"""Objects from a file of their own: a detector's output, or what people marked."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tellmore.records.examples import read_example_file
from tellmore.records.files.text_files import lines_of, open_text, read_json, read_json_rows
from tellmore.records.matching import match_entries
from tellmore.records.published import ade20k, coco
from tellmore.records.regions.boxes import BoxScaler
from tellmore.records.regions.content import Label, read_content
from tellmore.records.regions.rows import RegionRow, by_key, is_region_file, region_rows
from tellmore.records.types import Example, ImageObject
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path

_log = logging.getLogger(__name__)
_CLASS_LISTS = {"bottom-up": "*objects_vocab.txt", "VinVL": "VG-SGG-dicts*.json"}
_ATTRIBUTE_LIST = "*attributes_vocab.txt"


@dataclass(frozen=True)
class ObjectSource:
    """The result of `read_objects`.

    `objects` has only the examples that the source covers, by their id.

    `vocabulary` is every label that the source could have given, or None where it does not say.
    """

    objects: Mapping[str, tuple[ImageObject, ...]]
    vocabulary: tuple[str, ...] | None
    format: str


def read_objects(
    path: str | Path,
    examples: Sequence[Example],
    *,
    labels: str | Path | None = None,
    attributes: str | Path | None = None,
    parts: bool = True,
) -> ObjectSource:
    """Reads the objects of `examples`, matched by id or by the image's file name.

    That none matches is an error.

    Args:
        path: COCO instances, a VinVL or LXMERT TSV or a folder of them, a folder of ADE20K annotations, or
            examples with `objects`.
        labels: The detector's classes, one a line. LXMERT's numbers need it. By default, a `*objects_vocab.txt`
            (for VinVL, a `VG-SGG-dicts*.json`) beside the file.
        attributes: The same for attributes. By default, a `*attributes_vocab.txt` beside the classes or the file.
        parts: Whether ADE20K's parts, such as a bed's legs, count as objects.
    """
    path = user_path(path)
    if path.is_dir() and (annotations := ade20k.annotation_files(path)):
        matched = match_entries(examples, dict.fromkeys(annotations), path)
        objects = {identity: ade20k.read_ade20k(annotations[key], parts) for identity, key in matched.items()}
        return ObjectSource(objects, read_labels(labels) if labels else None, "ADE20K")
    if path.is_dir() and not any(path.glob("*.tsv*")):
        raise InputError(f"{path}: it holds neither ADE20K's annotations (ADE_*.json) nor a detector's .tsv files")
    if path.is_dir() or is_region_file(path):
        rows = region_rows([path])
        labelled = by_key([row for row in rows if row.has_labels])
        if not labelled:
            raise InputError(
                f"{path}: it has boxes and features, but no labels to link phrases to. LXMERT's variant of the "
                "bottom-up format has them, and so has VinVL's predictions.tsv"
            )
        matched = match_entries(examples, dict.fromkeys(labelled), path)
        return detected_objects(
            [(example, labelled[matched[example.id]]) for example in examples if example.id in matched],
            labels,
            attributes,
        )
    return _listed_objects(path, examples, read_labels(labels) if labels else None)


def with_true_labels(examples: Sequence[Example], path: str | Path) -> list[Example]:
    """Gives the examples that `path` covers their `labels` as CHAIR has them: the objects, and what people wrote."""
    marked = read_objects(path, examples).objects

    def labels(example: Example) -> tuple[str, ...]:
        return (*(item.label for item in marked[example.id]), *(text.string for text in example.references))

    return [replace(example, labels=labels(example)) if example.id in marked else example for example in examples]


def _listed_objects(path: Path, examples: Sequence[Example], vocabulary: tuple[str, ...] | None) -> ObjectSource:
    first = next(read_json_rows(path), None) if path.suffix.lower() == ".json" else None
    found: Mapping[str, Sequence[ImageObject]]
    if first and coco.has_instances(document := first.values):
        found, kind = coco.instances_of(document, path), "COCO"
        names = {key: row.values.get("file_name") for key, row in coco.images_of(document, path).items()}
        vocabulary = tuple(dict.fromkeys(coco.categories_of(document, path).values()))
    else:
        listed = [] if first and coco.is_coco(first.values) else read_example_file(path)
        found, kind = {example.id: example.objects for example in listed if example.objects is not None}, "examples"
        names = {example.id: example.image for example in listed if example.id in found}
        if not found:
            raise InputError(f"{path}: no row has 'objects'. Of COCO's annotation files, use instances_*.json")
    matched = match_entries(examples, {key: name and str(name) for key, name in names.items()}, path)
    return ObjectSource({identity: tuple(found[key]) for identity, key in matched.items()}, vocabulary, kind)


def detected_objects(
    rows: Sequence[tuple[Example, RegionRow]], labels: str | Path | None = None, attributes: str | Path | None = None
) -> ObjectSource:
    """The labelled boxes of each example's row, best first."""
    file = rows[0][1].file
    classes = _find_list(labels, _CLASS_LISTS[file.extractor], file.path)
    if classes is None and file.format == "LXMERT":
        raise InputError(
            f"{file.path}: its labels are numbers into Visual Genome's lists. Put objects_vocab.txt and "
            "attributes_vocab.txt beside it; they are in data/genome/1600-400-20 of "
            "https://github.com/peteanderson80/bottom-up-attention"
        )
    adjectives = _find_list(attributes, _ATTRIBUTE_LIST, user_path(labels or file.path), file.path)
    if adjectives is None and file.format == "LXMERT":
        _log.warning("%s: there is no attributes_vocab.txt beside it, so its attributes are left out", file.path)
    scale, objects = BoxScaler(), {}
    for example, row in rows:
        content, found = read_content(row), []
        boxes = scale(row, content, example.image)
        for box, label, attribute in zip(boxes, content.classes or (), content.attributes or (), strict=True):
            name, adjective = _name(label, classes, row), attribute and _name(attribute, adjectives, row)
            if name is None:
                raise InputError(f"{row.origin}: the class {label.value} is a number, and no list of labels is given")
            sureness = min(attribute.score, 1.0) if attribute and adjective else 1.0
            found.append(ImageObject(name, box, min(label.score, 1.0), adjective or None, sureness))
        objects[example.id] = tuple(sorted(found, key=lambda item: -item.score))
    return ObjectSource(objects, classes and tuple(dict.fromkeys(classes)), file.format)


def _name(label: Label, names: Sequence[str] | None, row: RegionRow) -> str | None:
    if isinstance(label.value, str):
        return label.value.strip()
    if names is not None and not 0 <= label.value < len(names):
        raise InputError(f"{row.origin}: the label number {label.value} is not in a list of {len(names):,} names")
    return None if names is None else names[label.value]


def _find_list(given: str | Path | None, pattern: str, *neighbours: Path) -> tuple[str, ...] | None:
    beside = (path for neighbour in neighbours for path in sorted(neighbour.parent.glob(pattern)))
    path = given or next(beside, None)
    return read_labels(path) if path else None


def read_labels(path: str | Path) -> tuple[str, ...]:
    """Of a line's synonyms (`refrigerator,fridge`), the first counts."""
    path = user_path(path)
    if path.suffix.lower() == ".json":
        document = read_json(path)
        if not isinstance(document, dict) or not isinstance(document.get("label_to_idx"), dict):
            raise InputError(f"{path}: there is no 'label_to_idx'")
        return tuple(document["label_to_idx"])
    with open_text(path) as file:
        names = [line.partition(",")[0].strip() for line in lines_of(file, path)]
    return tuple(name for name in names if name and not name.startswith("__"))  # LXMERT's numbers skip __background__
