"""An image under review: its places in the site, its drafts, and what was decided."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from tellmore.alt_text.checked_drafts import Draft
from tellmore.alt_text.findings import DECORATIVE, MARK_PATTERN
from tellmore.pages.text import tidy
from tellmore.runtime.errors import InputError

LONGEST_TEXT = 2000


class Action(StrEnum):
    """`open` takes a decision back. For a single place, it ends the exception."""

    OPEN = "open"
    ACCEPTED = "accepted"
    EDITED = "edited"
    DECLINED = "declined"
    DECORATIVE = "decorative"


@dataclass(frozen=True)
class Decision:
    """It is about an `image` wherever it stands, or as an exception about one `place`."""

    image: str
    place: int | None = None
    action: Action = Action.OPEN
    text: str = ""
    revision: int = 0

    @property
    def alt(self) -> str | None:
        """What it puts into the page, if anything."""
        return None if self.action in (Action.OPEN, Action.DECLINED) else self.text

    def agrees_with(self, other: "Decision") -> bool:
        return self.text == other.text and (bool(self.text) or self.action == other.action)


@dataclass(frozen=True)
class Place:
    """Where an image stands, and what it had there.

    Attributes:
        twins: A digest of the text around each use of this image on the page. This one is at `position`.
        obstacle: Why no alt text can be written there.
        written: The alt text that was last applied there.
    """

    id: int | None
    image: str
    page: str
    line: int
    position: int
    twins: str
    src: str
    problem: str
    message: str
    old: str | None
    caption: str | None
    paragraph: str | None
    obstacle: str | None
    written: str | None = None


@dataclass(frozen=True)
class Item:
    """One image. It is `waiting` for drafts, and `note` says what a reviewer should know of them."""

    key: str
    number: int
    drafts: Sequence[Draft]
    note: str | None
    waiting: bool
    requests: int
    places: Sequence[Place]
    history: Sequence[Decision]

    @property
    def revision(self) -> int:
        return self.history[-1].revision if self.history else 0

    @cached_property
    def _latest(self) -> dict[int | None, Decision]:
        return {decision.place: decision for decision in self.history}

    def own(self, place: int | None) -> Decision:
        """The common decision, or a place's exception."""
        return self._latest.get(place) or Decision(self.key, place)

    def at(self, place: Place) -> Decision:
        """The decision that holds there."""
        return self.own(place.id) if self.is_exception(place) else self.own(None)

    def is_exception(self, place: Place) -> bool:
        return place.id is not None and self.own(place.id).action != Action.OPEN

    @property
    def status(self) -> Action:
        """It stays open while any place is."""
        actions = [self.at(place).action for place in self.places]
        if Action.OPEN in actions or not actions:
            return Action.OPEN
        return actions[0] if self.own(None).action == Action.OPEN else self.own(None).action

    @property
    def main_place(self) -> Place:
        """The one whose context the drafts are written from."""
        return max(self.places, key=lambda place: (bool(place.caption), bool(place.paragraph)))

    def decision(self, place: int | None, action: Action, text: str = "") -> Decision:
        """A new decision. Its text alone says whether a draft was accepted or edited."""
        if place is not None and place not in (own.id for own in self.places):
            raise InputError("this image no longer stands in that place")
        if action not in (Action.ACCEPTED, Action.EDITED):
            return Decision(self.key, place, action)
        text = _as_alt_text(text)
        if DECORATIVE.fullmatch(text):
            return Decision(self.key, place, Action.DECORATIVE)
        is_draft = any(draft.text == text for draft in self.drafts)
        return Decision(self.key, place, Action.ACCEPTED if is_draft else Action.EDITED, text)


def _as_alt_text(typed: str) -> str:
    if len(typed) > LONGEST_TEXT:
        raise InputError(f"the alt text has {len(typed):,} characters, and the limit is {LONGEST_TEXT:,}")
    if not (text := tidy(typed)):
        raise InputError("the alt text is empty. Describe the image, or mark it as decorative")
    if re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffd]", text):
        raise InputError("the alt text has a character that cannot be read")
    if MARK_PATTERN.search(text):
        raise InputError("the alt text still has the mark of a draft")
    return text
