"""Which column of a user's data plays which part."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from tellmore.records.data import Columns
from tellmore.records.fields import SPLITS, first_answer, is_conversation, split_name
from tellmore.records.files.image_files import is_image_name
from tellmore.records.files.tables import column_key
from tellmore.records.files.typed_rows import StoredImage
from tellmore.records.text_rows import ID_COLUMNS, IMAGE_COLUMNS, REFERENCE_HEADERS, TEXT_COLUMNS, TextRows
from tellmore.runtime.errors import some_of

_log = logging.getLogger(__name__)
_IMAGES = (*IMAGE_COLUMNS, "image_file", "image_name", "image_filename", "img_path", "img_name")
_MAYBE_IMAGES = ("file_path", "filepath", "path", "file", "photo", "picture", "image_url", "url", "coco_url")
_SCORED_TEXTS = ("captions", *TEXT_COLUMNS)
_TEXTS = (
    *_SCORED_TEXTS,
    *"description descriptions paragraph sentences sentence alt alt_text alttext texts txt".split(),
)
_NUMBERED = re.compile(r"(caption|text|description|paragraph|alt_text)[_.]?\d+")  # pandas writes `caption.1`
SPLIT_COLUMNS = ("split", "subset", "partition", "set")
HEADERS = (*ID_COLUMNS, *_IMAGES, *_MAYBE_IMAGES, *REFERENCE_HEADERS, *_TEXTS)


@dataclass(frozen=True)
class Parts:
    """The keys in a file's rows. With `as_sentences`, a list is one text's sentences and not several texts.

    `image_is_guess` marks a column, such as the ids, whose values count as images only where there is such a file.
    """

    id: str | None
    image: str | None
    image_is_guess: bool
    references: list[str]
    as_sentences: bool
    context: str | None
    split: str | None

    @property
    def id_is_image(self) -> bool:
        return self.id == self.image and not self.image_is_guess


def find_parts(file: TextRows, columns: Columns, *, scoring: bool) -> Parts:
    """With `scoring`, the file need have nothing but references, and a chosen image or context may be elsewhere."""
    identity = file.id_column(columns.id)
    image = file.image_column(columns.image) if scoring and columns.image else _image_column(file, columns.image)
    if identity is None and image is not None:
        identity = image
    context = (
        file.column(None, [column_key(columns.context or "context")])
        if scoring
        else file.column(columns.context, ["context"])
    )
    taken = {identity, image, context}
    references = file.reference_columns(columns.reference) if columns.reference else _references(file, taken, scoring)
    as_sentences = [column_key(name) for name in references] == ["sentences"] and "paragraph" in file.names
    split = None if scoring else _split_column(file, columns.split)
    if scoring and not references:
        advice = ". Of COCO's annotation files, use captions_*.json" if "objects" in file.names else ""
        raise file.lacks(f"found no column of references. Name it with --reference-column{advice}")
    if not scoring and identity is None and (file.format == "lines" or not references):
        raise file.lacks("found no column of ids or images. Name one with --image-column or --id-column")
    if not references and (prose := [key for key in file.keys if key not in taken and _holds_prose(file, key)]):
        _log.warning("%s: no column has a usual name for references. Is it --reference-column %r?", file.path, prose[0])
    return Parts(identity, image or identity, image is None, references, as_sentences, context, split)


def _present(file: TextRows, names: Iterable[str]) -> list[str]:
    return [file.names[name] for name in names if name in file.names]


def _values(file: TextRows, key: str) -> list[object]:
    return list(islice((value for row in file.rows if (value := row.values.get(key)) not in (None, "")), 20))


def _holds_prose(file: TextRows, key: str) -> bool:
    values = (first_answer(value) if is_conversation(value) else value for value in _values(file, key))
    texts = (value[0] if isinstance(value, list) and value else value for value in values)
    return any(isinstance(text, str) and " " in text.strip() for text in texts)


def _holds_images(file: TextRows, key: str) -> bool:
    values = _values(file, key)
    return bool(values) and all(
        isinstance(value, StoredImage) or (isinstance(value, str) and is_image_name(value.strip().partition("?")[0]))
        for value in values
    )


def _image_column(file: TextRows, chosen: str | None) -> str | None:
    if chosen is not None:
        return file.column(chosen)
    if file.format == "lines":
        return None
    stored = [key for key in file.keys if any(isinstance(value, StoredImage) for value in _values(file, key))]
    textual = [key for key in file.keys if all(isinstance(value, str) for value in _values(file, key))]
    named = [key for key in file.keys if _holds_images(file, key)]
    candidates = (
        [key for key in _present(file, (*_IMAGES, *_MAYBE_IMAGES)) if key in stored][:1],
        stored,
        [key for key in _present(file, _IMAGES) if key in textual or key == "image"][:1],
        [key for key in _present(file, _MAYBE_IMAGES) if key in named][:1],
        [key for key in named if column_key(key) not in ID_COLUMNS],
    )
    found = next(filter(None, candidates), [])
    if len(found) > 1:
        raise file.lacks(f"{found[0]!r} and {found[1]!r} could both be the images. Choose with --image-column")
    return found[0] if found else None


def _references(file: TextRows, taken: set[str | None], scoring: bool) -> list[str]:
    usual = file.reference_columns(())
    if "caption" in file.names and usual and column_key(usual[0]) in ("caption2", "caption_2"):
        return [file.names["caption"], *usual]
    if usual and (scoring or len(usual) > 1 or "references" in file.names):
        if "caption" in file.names and column_key(usual[0]).startswith("caption") and usual[0][-1].isdigit():
            _log.warning("%s: %s are read, but not 'caption'. See --reference-column", file.path, some_of(usual))
        return usual
    numbered = defaultdict(list)
    for key in file.keys:
        if key not in {*taken, *usual} and (match := _NUMBERED.fullmatch(column_key(key))):
            numbered[match[1]].append(key)
    # A lone `target` or `ref` may be a class or a stock number, so it has no more right than a `caption` beside it.
    names = dict.fromkeys([*map(column_key, usual), *_TEXTS])
    found = [name for name in names if file.names.get(name) not in {None, *taken}] or list(numbered)
    if {"sentences", "paragraph"} <= set(found):  # Tell-me-more, whose `captions` are an extra
        found = ["sentences"]
    elif set(found) == {"description", "caption"} and "context" in file.names:  # Concadia
        found = ["description"]
    elif not found and "comment_number" in file.names and "comment" in file.names:  # Flickr30k
        found = ["comment"]
    if len(found) > 1:
        fault = f"{found[0]!r} and {found[1]!r} could both be the references. Choose with --reference-column"
        if not scoring or found[0] not in _SCORED_TEXTS:
            raise file.lacks(fault)
        _log.warning("%s: %s. The first is used", file.path, fault)
    return [key for name in found[:1] for key in (*_present(file, [name]), *numbered[name]) if key not in taken]


def _split_column(file: TextRows, chosen: str | None) -> str | None:
    """A column such as `subset` may as well hold topics, so it counts only if it names a usual split."""
    if column := file.column(chosen, SPLIT_COLUMNS[:1]):
        return column
    others = _present(file, SPLIT_COLUMNS)
    return next((key for key in others if any(split_name(str(value)) in SPLITS for value in _values(file, key))), None)
