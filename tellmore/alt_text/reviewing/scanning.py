"""Brings the recorded places into step with the site, when a review starts."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tellmore.alt_text.checking import CheckedPage
from tellmore.alt_text.drafting import obstacle_to
from tellmore.alt_text.findings import Finding
from tellmore.alt_text.reviewing.decisions import Item, Place
from tellmore.alt_text.reviewing.site import OpenPage, page_name
from tellmore.alt_text.reviewing.store import Store

_log = logging.getLogger(__name__)
_Known = Sequence[tuple[Item, Place]]


def record_findings(store: Store, pages: Sequence[CheckedPage]) -> None:
    """A new use of an image takes that image's decision. An exception is kept even if its page was not named."""
    known: dict[str, list[tuple[Item, Place]]] = defaultdict(list)
    for item in store.items():
        for place in item.places:
            known[place.page].append((item, place))
    places: list[Place] = []
    for checked in pages:
        if (own := known.pop(page_name(checked.file), [])) or checked.findings:
            places += _places(OpenPage.of(checked.file, checked.source, checked.page), checked.findings, own)
    store.set_places(places + [place for own in known.values() for item, place in own if item.is_exception(place)])


def _places(page: OpenPage, findings: Sequence[Finding], known: _Known) -> Iterator[Place]:
    found = [(item, place, page.find(place)) for item, place in known]
    earlier = {image: (item, place) for item, place, image in found if image}
    faulty = {finding.image: finding for finding in findings}
    # Where an exception cannot be told from its twins, the common decision must not take its place.
    unclear = {item.key for item, place, image in found if not image and item.is_exception(place)} & {*page.uses}
    yield from (place for _, place in known if place.image in unclear)
    for key, uses in page.uses.items():
        twins = " ".join(page.twins(key))
        for position, image in enumerate(uses if key not in unclear else ()):
            item, place = earlier.get(image, (None, None))
            moved = place and replace(place, line=image.line, position=position, twins=twins)
            if moved and moved.written is not None and (image.alt or "") == moved.written:
                yield moved
            elif finding := faulty.get(image):
                texts = (finding.problem.value, finding.message, image.alt, image.caption, image.paragraph)
                where = (page_name(page.file), image.line, position, twins, image.src)
                yield Place(place.id if place else None, key, *where, *texts, obstacle_to(finding))
            elif item and moved and item.at(moved).alt not in (None, moved.written):
                if image.alt in (moved.old, *(decision.alt for decision in item.history)):
                    yield moved
                else:
                    _log.warning(
                        "%s:%d has got another alt text since it was decided, and keeps it", page.file.path, image.line
                    )
