"""Reads a corpus, a table or a list as pairs of a description and a caption."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tellmore.records import download_dataset, fields, read_concadia_records
from tellmore.records.files.text_files import Row
from tellmore.records.published.concadia import RECORDS_FILE, is_concadia
from tellmore.records.text_rows import TextRows
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.storage import user_path

_log = logging.getLogger(__name__)
_DESCRIPTIONS = ("description", "descriptions", "alt", "alt_text", "alttext")
_CAPTIONS = ("caption", "captions")
_ARTICLES = ("article_id", "article")
_MIN_PAIRS = 2
_NAME_THEM = "name the two columns of texts with --description-column and --caption-column"

CorpusLike = str | Path | Iterable[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Pair:
    description: str
    caption: str
    split: str | None = None
    article: str | None = None


@dataclass(frozen=True)
class Corpus:
    """The complete pairs, and how many rows lacked a text. `folder` is set for a corpus in Concadia's layout."""

    name: str
    pairs: list[Pair]
    incomplete: int
    folder: Path | None


def read_corpus(source: CorpusLike, description_column: str | None = None, caption_column: str | None = None) -> Corpus:
    """Reads the pairs. A row that lacks one of its texts is left out, with a warning."""
    rows: Iterable[tuple[Pair, str]]
    if not isinstance(source, str | os.PathLike):
        name, folder, rows = "the given pairs", None, _given(source)
    elif folder := _corpus_folder(source):
        if description_column or caption_column:
            raise InputError(f"{source}: a corpus has its own descriptions and captions. Columns are for a table")
        records = read_concadia_records(folder, images=False)
        name = str(source)
        rows = ((Pair(r.description.strip(), r.caption.strip(), r.split, r.article_id), r.origin) for r in records)
    else:
        name, rows = str(source), _table(user_path(source), description_column, caption_column)
    pairs, incomplete = [], []
    for pair, origin in rows:
        if pair.description and pair.caption:
            pairs.append(pair)
        else:
            incomplete.append(origin)
    if incomplete:
        _log.warning(
            "left out for lack of a description or a caption, %d in all: %s", len(incomplete), some_of(incomplete, 2)
        )
    if len(pairs) < _MIN_PAIRS:
        raise InputError(f"{name}: the analyses need {_MIN_PAIRS} pairs of texts or more, and there are {len(pairs)}")
    return Corpus(name.encode(errors="replace").decode(), pairs, len(incomplete), folder)


def _corpus_folder(source: str | os.PathLike[str]) -> Path | None:
    path = user_path(source)
    if source == "concadia" and not path.exists():
        return download_dataset("concadia", images=False)
    if path.name == RECORDS_FILE:
        return path.parent
    if path.is_dir() and not is_concadia(path):
        raise InputError(f"{path}: {RECORDS_FILE} is not there. `tellmore corpus build` makes a corpus from pages")
    return path if path.is_dir() else None


def _given(source: Iterable[tuple[str, str]]) -> Iterator[tuple[Pair, str]]:
    for number, pair in enumerate(source, 1):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"pair {number}: expected a description and a caption, not {pair!r:.60}")
        row = Row({"description": pair[0], "caption": pair[1]}, f"pair {number}")
        yield Pair(_text(row, "description"), _text(row, "caption")), row.origin


def _table(path: Path, description_column: str | None, caption_column: str | None) -> Iterator[tuple[Pair, str]]:
    chosen = [name for name in (description_column, caption_column) if name]
    table = TextRows.read(path, [*chosen, *_DESCRIPTIONS, *_CAPTIONS], _NAME_THEM.capitalize())
    if not table.rows:
        return
    description, caption = table.column(description_column, _DESCRIPTIONS), table.column(caption_column, _CAPTIONS)
    if description is None or caption is None:
        raise table.lacks(_NAME_THEM)
    if description == caption:
        raise InputError(f"{path}: the column {caption!r} cannot hold both the descriptions and the captions")
    splits, articles = table.column(None, ["split"]), table.column(None, _ARTICLES)
    for row in table.rows:
        split = splits and fields.name_field(row, splits)
        article = fields.id_field(row, articles) if articles else None
        pair = Pair(_text(row, description), _text(row, caption), split and fields.split_name(split), article)
        yield pair, row.origin


def _text(row: Row, column: str) -> str:
    """The text in a column, which holds a string or Concadia's `{"raw": text}`."""
    value = row.values.get(column)
    inner = Row({column: value["raw"]}, row.origin) if isinstance(value, dict) and "raw" in value else row
    return (fields.string_field(inner, column) or "").strip()
