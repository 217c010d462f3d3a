"""Decisions as a CSV file that goes out and comes back, and the accepted texts as training data."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tellmore.alt_text.reviewing.decisions import Action, Decision, Item, Place
from tellmore.alt_text.reviewing.site import Site
from tellmore.alt_text.reviewing.store import Store
from tellmore.pages.pictures import NoPicture
from tellmore.pages.text import tidy
from tellmore.records.files.tables import read_table
from tellmore.records.files.text_files import Row, write_json_lines
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.spreadsheets import escape_formula, unescape_formula
from tellmore.runtime.storage import write_bytes

_log = logging.getLogger(__name__)
COLUMNS = ("image", "place", "src", "pages", "old_alt", "caption", "draft", "decision", "alt_text", "revision")
_NEEDED = ("image", "place", "decision", "alt_text", "revision")
_WORDS = {action.value: action for action in Action} | {
    "": Action.OPEN,
    "accept": Action.ACCEPTED,
    "edit": Action.EDITED,
}
_WORDS |= dict.fromkeys(("decline", "reject", "rejected", "turn down", "turned down"), Action.DECLINED)
_MOST_LISTED = 50  # a spreadsheet's cell has a limit


def as_csv(items: Sequence[Item]) -> bytes:
    """A row for each image, and one for each exception. Its byte order mark tells a spreadsheet of UTF-8."""
    writer = csv.writer(text := io.StringIO())
    writer.writerow(COLUMNS)
    for item in items:
        exceptions = [place for place in item.places if item.is_exception(place)]
        rows = [_row(item, None, item.places), *(_row(item, place, [place]) for place in exceptions)]
        writer.writerows(map(escape_formula, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _row(item: Item, own: Place | None, places: Sequence[Place]) -> list[object]:
    decision, shown = item.own(own.id if own else None), own or item.main_place
    where = _listed(place.src for place in places), _listed(f"{place.page}:{place.line}" for place in places)
    texts = shown.old, shown.caption, item.drafts[0].text if item.drafts else ""
    action = "" if decision.action == Action.OPEN else decision.action
    return [item.key, decision.place, *where, *texts, action, decision.text, item.revision]


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - _MOST_LISTED
    return " | ".join(distinct[:_MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")


def take_csv(store: Store, path: Path) -> int:
    """Records the rows that were changed, all or none, and gives their number. Any other row overrules nothing."""
    items = {item.key: item for item in store.items()}
    new: dict[tuple[str, int | None], Decision] = {}
    for row in read_table(path, _NEEDED):
        try:
            decision = _changed(row, items)
        except InputError as error:
            raise row.error(f"{error}. No decision was taken from the file") from error
        if decision and not new.setdefault((decision.image, decision.place), decision).agrees_with(decision):
            raise row.error("an earlier row decides otherwise about this image. No decision was taken from the file")
    store.decide(list(new.values()), {key: items[key].revision for key, _ in new})
    return len(new)


def _changed(row: Row, items: Mapping[str, Item]) -> Decision | None:
    if lacking := [name for name in _NEEDED if name not in row.values]:
        raise InputError(f"the column {some_of(lacking)} is missing")
    cells = {name: str(unescape_formula(cell)).strip() for name, cell in row.values.items()}
    if (item := items.get(cells["image"])) is None:
        raise InputError(f"no image {cells['image']!r:.40} is under review here")
    place, revision = _number(cells, "place") if cells["place"] else None, _number(cells, "revision")
    exported = replace(item, history=[one for one in item.history if one.revision <= revision]).own(place)
    decision = _as_typed(cells, item, exported)
    if decision.agrees_with(exported) or decision.agrees_with(item.own(place)):
        return None
    if not item.own(place).agrees_with(exported):
        now = item.own(place)
        raise InputError(
            f"since the export, this was {now.action} in the app or by an import: {now.text!r:.100}. Export again"
        )
    return decision


def _number(cells: Mapping[str, str], name: str) -> int:
    if not (digits := cells[name].removesuffix(".0")).isdecimal() or len(digits) > 18:
        raise InputError(f"{name} is {cells[name]!r:.40}, and must stay as it was exported")
    return int(digits)


def _as_typed(cells: Mapping[str, str], item: Item, exported: Decision) -> Decision:
    """A new text alone is a decision. `accepted` without a text takes the row's draft."""
    if (action := _WORDS.get(cells["decision"].lower())) is None:
        raise InputError(f"the decision {cells['decision']!r:.40} is none of {', '.join(Action)}")
    text, draft = tidy(cells["alt_text"]), tidy(cells.get("draft", ""))
    if re.fullmatch(r"#[A-Z/0]+[?!]|#N/A|Err:\d+", text):
        raise InputError(f"alt_text is a spreadsheet's error, {text}. Start that text with an apostrophe")
    if text and text != exported.text:
        if action != exported.action and action in (Action.DECLINED, Action.DECORATIVE):
            raise InputError(f"it is {action}, but has a new alt text. Remove one of the two")
        return item.decision(exported.place, Action.EDITED, text)
    takes_draft = action != exported.action and not text and action in (Action.ACCEPTED, Action.EDITED)
    if draft and not takes_draft and all(draft != own.text for own in item.drafts):
        raise InputError("the column draft was changed. Put the text into alt_text")
    if not text and action == exported.action:
        return item.decision(exported.place, action)
    return item.decision(exported.place, action, text or draft)


def write_training_data(items: Sequence[Item], site: Site, path: Path) -> int:
    """An example for each image and text. The pictures go into a folder beside the file."""
    rows, folder = [], path.with_name(f"{path.stem}-images")
    for item in items:
        chosen = {text: place for place in (*item.places, item.main_place) if (text := item.at(place).text)}
        try:
            if chosen:
                write_bytes(folder / f"{item.key}.jpg", site.picture(item).read_bytes())
        except NoPicture as cause:
            _log.warning("%r is left out: %s", item.main_place.src, str(cause))
            continue
        for text, place in chosen.items():
            row = {"id": f"{item.key}-{place.id}", "image": f"{folder.name}/{item.key}.jpg", "references": [text]}
            rows.append(row | {"context": place.caption or place.paragraph})
    if not rows:
        raise InputError("no image has an accepted or edited text yet, so there is no training data")
    write_json_lines(path, rows)
    return len(rows)
