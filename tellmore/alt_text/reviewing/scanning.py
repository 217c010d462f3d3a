"""Brings the recorded places into step with the site, when a review starts."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tellmore.alt_text.checking import CheckedPage
from tellmore.alt_text.drafting import obstacle_to
from tellmore.alt_text.findings import Finding
from tellmore.alt_text.reviewing.decisions import Action, Item, Place
from tellmore.alt_text.reviewing.site import OpenPage, page_name
from tellmore.alt_text.reviewing.store import Store

_log = logging.getLogger(__name__)
_Known = Sequence[tuple[Item, Place]]


def record_findings(store: Store, pages: Sequence[CheckedPage], *, only_add: bool = False) -> None:
    """A new use of an image takes that image's decision. No decision is dropped because its page was not named.

    With `only_add`, undecided places stay too, though this check may not ask for their kind of finding.
    """
    known: dict[str, list[tuple[Item, Place]]] = defaultdict(list)
    for item in store.items():
        for place in item.places:
            known[place.page].append((item, place))
    places: list[Place] = []
    for checked in pages:
        if (own := known.pop(page_name(checked.file), [])) or checked.findings:
            places += _places(OpenPage.of(checked.file, checked.source, checked.page), checked.findings, own, only_add)
    tops = {(page.file.folder / page.file.path.name).parents[len(page.file.name.parts) - 1] for page in pages[:1]}
    for name, own in known.items():
        exists = any((top / name).exists() for top in tops)
        places += [place for item, place in own if item.is_exception(place) or (exists and _is_decided(item, place))]
    store.set_places(places, retry=not only_add)


def _is_decided(item: Item, place: Place) -> bool:
    return item.at(place).action != Action.OPEN


def _places(page: OpenPage, findings: Sequence[Finding], known: _Known, only_add: bool) -> Iterator[Place]:
    found = [(item, place, page.find(place)) for item, place in known]
    earlier = {image: (item, place) for item, place, image in found if image}
    faulty = {finding.image: finding for finding in findings}
    # Where an exception cannot be told from its twins, the common decision must not take its place.
    unclear = {item.key for item, place, image in found if not image and item.is_exception(place)} & {*page.uses}
    yield from (place for _, place in known if place.image in unclear)
    for item, place in known:
        if item.key not in page.uses:
            _warn_if_unapplied(page, item, place, "no longer shows the image")
    for key, uses in page.uses.items():
        twins = " ".join(page.twins[key])
        for position, image in enumerate(uses if key not in unclear else ()):
            its, was = earlier.get(image, (None, None))
            moved = was and replace(was, line=image.line, position=position, twins=twins)
            if moved and moved.written is not None and (image.alt or "") == moved.written:
                yield moved
            elif finding := faulty.get(image):
                texts = (finding.problem.value, finding.message, image.alt, image.caption, image.paragraph)
                where = (page_name(page.file), image.line, position, twins, image.src)
                yield Place(was.id if was else None, key, *where, *texts, obstacle_to(finding))
            elif its and moved and (only_add or _is_decided(its, moved)):
                if image.alt in (moved.old, *(decision.alt for decision in its.history)):
                    yield moved
                else:
                    _warn_if_unapplied(page, its, moved, "has got another alt text")


def _warn_if_unapplied(page: OpenPage, item: Item, place: Place, cause: str) -> None:
    if item.at(place).alt not in (None, place.written):
        _log.warning("%s:%d %s, so its decision is not applied there", page.file.path, place.line, cause)
