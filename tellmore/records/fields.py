"""Checked reading of the fields that examples and predictions share."""

import json
import re
from pathlib import Path
from typing import Any

from tellmore.records.files.text_files import Row
from tellmore.records.files.typed_rows import StoredImage
from tellmore.records.types import Box, ImageObject, Text
from tellmore.runtime.errors import some_of

LONGEST_TEXT = 100_000
SPLITS = ("train", "validation", "test")
_GREATEST_NUMBER = 1e300  # JSON's whole numbers have no bound, and arithmetic turns them into floats
_BOX_SLACK = 0.02  # detectors overshoot the edge a little; more than this is a box in pixels
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)[.,]0{1,2}")
_ROUNDED_NUMBER = re.compile(r"[0-9](?:[.,][0-9]+)?[Ee]\+[0-9]{2}")
_SPLIT_NAMES = {
    "val": "validation",
    "valid": "validation",
    "dev": "validation",
    "training": "train",
    "testing": "test",
    "restval": "train",
}
_ANSWERING = ("gpt", "assistant")


def split_name(name: str) -> str:
    """One spelling for each split: `val` and `dev` are `validation`."""
    name = name.strip().lower()
    return _SPLIT_NAMES.get(name, name)


def name_field(row: Row, key: str) -> str | None:
    """An id or another name. Numbers count as their digits, so 17, 17.0 and "17" are one id."""
    value = row.values.get(key)
    if value is None:
        return None
    if isinstance(value, str):
        return _checked(row, key, value).strip() or None
    if not is_number(value):
        raise row.error(f"{key!r} must be a string or a number, not {_shown(value)}")
    return str(int(value) if value == int(value) else value)


def plain_id(identity: str) -> str:
    """A spreadsheet or pandas saves the id 17 as `17.0` once its column has a gap."""
    return number[1] if (number := _WHOLE_NUMBER.fullmatch(identity)) else identity


def id_field(row: Row, key: str) -> str | None:
    identity = name_field(row, key)
    if identity and _ROUNDED_NUMBER.fullmatch(identity):
        raise row.error(f"{key!r} is {identity}, a long number that a spreadsheet has rounded. Save the column as text")
    return identity and plain_id(identity)


def string_field(row: Row, key: str) -> str | None:
    value = row.values.get(key)
    if value is not None and not isinstance(value, str):
        raise row.error(f"{key!r} must be a string, not {_shown(value)}")
    return None if value is None else _checked(row, key, value)


def path_field(row: Row, key: str, folder: Path) -> Path | None:
    if isinstance(stored := row.values.get(key), StoredImage):
        return stored.path
    value = (string_field(row, key) or "").strip()
    if "\0" in value:
        raise row.error(f"{key!r} is not a path: {_shown(value)}")
    return folder / value.replace("\\", "/") if value else None


def text_value(row: Row, key: str, value: object) -> Text:
    """A string, a list of sentences, or Karpathy's `{"raw": ..., "tokens": [...]}`."""
    if isinstance(value, dict):
        words = value.get("tokens")
        is_tokenized = isinstance(words, list) and all(isinstance(word, str) for word in words)
        value = value.get("raw", " ".join(value["tokens"]) if is_tokenized else value)
    if isinstance(value, str) or (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        text = Text.of(value)
        _checked(row, key, text.string)
        return text
    raise row.error(f"{key!r} must be a string or a list of sentences, not {_shown(value)}")


def references_field(row: Row, key: str = "references") -> tuple[Text, ...]:
    values = row.values.get(key)
    if values is None:
        return ()
    if not isinstance(values, list):
        raise row.error(f'{key!r} must be a list, as in ["a text"], not {_shown(values)}')
    texts = tuple(text_value(row, f"{key}[{index}]", value) for index, value in enumerate(values))
    for index, text in enumerate(texts):
        if not text.string.strip():
            raise row.error(f"'{key}[{index}]' is empty")
    return texts


def objects_field(row: Row, key: str = "objects") -> tuple[ImageObject, ...] | None:
    values = row.values.get(key)
    if values is None:
        return None
    if not isinstance(values, list) or not all(isinstance(value, dict) for value in values):
        raise row.error(f"{key!r} must be a list of objects with a 'label' and a 'box', not {_shown(values)}")
    return tuple(_object(Row(value, f"{row.origin}, {key}[{index}]")) for index, value in enumerate(values))


def _object(row: Row) -> ImageObject:
    label, attribute = ((string_field(row, key) or "").strip() for key in ("label", "attribute"))
    if not label:
        raise row.error("'label' is missing")
    return ImageObject(
        label, _box(row), score_field(row, "score"), attribute or None, score_field(row, "attribute_score")
    )


def _box(row: Row) -> Box:
    if (box := row.values.get("box")) is None:
        raise row.error(f"'box' is missing. It is [x1, y1, x2, y2] in 0..1, and the object has {some_of(row.values)}")
    if not isinstance(box, list) or len(box) != 4 or not all(map(is_number, box)):
        raise row.error(f"'box' must be four numbers, [x1, y1, x2, y2], not {_shown(box)}")
    if min(box) < -_BOX_SLACK or max(box) > 1 + _BOX_SLACK:
        raise row.error(f"'box' must lie in 0..1, not {_shown(box)}. Divide pixels by the image's width and height")
    if box[2] < box[0] or box[3] < box[1]:
        raise row.error(f"'box' {_shown(box)} ends before it starts. It is [x1, y1, x2, y2], not width and height")
    x1, y1, x2, y2 = (min(max(float(value), 0.0), 1.0) for value in box)
    return x1, y1, x2, y2


def score_field(row: Row, key: str) -> float:
    value = row.values.get(key)
    if value is None:
        return 1.0
    if not is_number(value) or not 0 <= value <= 1:
        raise row.error(f"{key!r} must be a number in 0..1, not {_shown(value)}")
    return float(value)


def _checked(row: Row, key: str, text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise row.error(f"{key!r} has {len(text):,} characters; the limit is {LONGEST_TEXT:,}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise row.error(f"{key!r} holds half of a character (a lone surrogate) at offset {error.start}") from error
    return text


def is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _GREATEST_NUMBER


def _shown(value: object) -> str:
    shown = json.dumps(value, default=repr)
    return shown if len(shown) <= 60 else shown[:57] + "..."


def is_conversation(value: object) -> bool:
    """Whether a cell holds a dialogue: LLaVA's `conversations`, or the `messages` of a chat template."""
    turns = value if isinstance(value, list) else []
    return bool(turns) and all(isinstance(turn, dict) and turn.keys() & {"from", "role"} for turn in turns)


def first_answer(turns: Any) -> Any:
    """Later answers follow from the questions before them, and describe no image by themselves."""
    answer: dict[str, Any] = next((turn for turn in turns if turn.get("from", turn.get("role")) in _ANSWERING), {})
    content = answer.get("value", answer.get("content"))
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        return " ".join(part["text"] for part in content if isinstance(part.get("text"), str))
    return content
