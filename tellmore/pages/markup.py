"""The HTML of a page, and the way back from a place in it to the page's own text."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from turbohtml import Element

from tellmore.pages.types import Slot

_TAG_NAME = re.compile(r"<[^\t\n\f />]+")
_ALT_NAME = re.compile(r"alt([\t\n\f ]*=[\t\n\f ]*)?", re.IGNORECASE)


@dataclass(frozen=True)
class Markup:
    """`anchors` are pairs of offsets, in `html` and in the page, from which both run on alike.

    `slots` belong to the images that were written in Markdown's own syntax, by the offset of their tag in `html`.
    One whose syntax has no place for an alt text that could be patched has None.
    `spaced` has the offset in the page, and the address, of each that is only text because its address has a space.
    """

    html: str
    anchors: Sequence[tuple[int, int]] = ((0, 0),)
    slots: Mapping[int, Slot | None] = field(default_factory=dict)
    spaced: Sequence[tuple[int, str]] = ()
    patchable: bool = True

    def in_page(self, offset: int) -> int:
        here, there = self.anchors[bisect_right(self.anchors, offset, key=lambda anchor: anchor[0]) - 1]
        return there + offset - here

    def alt_slot(self, element: Element) -> Slot | None:
        if (location := element.source_location) is None or not self.patchable:
            return None
        tag = location.start_tag.start_offset
        if tag in self.slots:
            return self.slots[tag]
        span = location.attrs.get("alt")
        name = _ALT_NAME.match(self.html, span.start_offset) if span else _TAG_NAME.match(self.html, tag)
        if name is None:
            return None
        start = name.end()
        if span is None:
            return self._slot(start, start, '"', ' alt="', '"')
        if not name[1]:
            return self._slot(start, start, '"', '="', '"')
        if self.html[start] in "\"'":
            return self._slot(start + 1, self.html.index(self.html[start], start + 1), self.html[start])
        return self._slot(start, max(start, span.end_offset), '"', '"', '"')

    def _slot(self, start: int, end: int, closer: str, before: str = "", after: str = "") -> Slot:
        return Slot(self.in_page(start), self.in_page(end), closer, before, after)
