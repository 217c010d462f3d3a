"""What the decisions would change in the pages as they are now."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from tellmore.alt_text.checking import problem_of
from tellmore.alt_text.drafting import obstacle_to
from tellmore.alt_text.findings import Finding, Problem
from tellmore.alt_text.replacing import PageChange
from tellmore.alt_text.reviewing.decisions import Action, Item, Place
from tellmore.alt_text.reviewing.site import OpenPage, Site
from tellmore.alt_text.reviewing.store import Store
from tellmore.pages import PageFile, PageImage
from tellmore.pages.finding import content_digest
from tellmore.pages.patching import NotPatchable, patch
from tellmore.pages.templating import has_code
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest

NOT_IN_MARKDOWN = '--check reports ![](...) as missing. Write <img alt=""> there'


@dataclass(frozen=True)
class Remark:
    """Something about a line of a page: a change of its alt text from `old` to `new`, or only a `note`."""

    page: str
    line: int
    note: str | None
    old: str | None = None
    new: str | None = None


@dataclass
class Plan:
    """`written` has the alt text of each place once the `pages` are replaced. What is `left` cannot be applied."""

    pages: list[PageChange] = field(default_factory=list)
    changes: list[Remark] = field(default_factory=list)
    left: list[Remark] = field(default_factory=list)
    written: dict[Place, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        contents = [(change.source.content, change.content) for change in self.pages]
        return digest([[*map(content_digest, pair)] for pair in contents])

    def left_by_page(self, site: Site) -> dict[Path, str]:
        causes = defaultdict(list)
        for remark in self.left:
            file = site.files.get(remark.page)
            causes[file.path if file else Path(remark.page)].append(f"on line {remark.line}, {remark.note}")
        return {path: "; ".join(own) for path, own in causes.items()}


def plan_changes(store: Store, site: Site, busy: Collection[PageFile] = ()) -> Plan:
    """The pages that are `busy` get another change in this run, and have to wait."""
    plan, decided = Plan(), defaultdict(list)
    for item in store.items():
        for place in item.places:
            if item.at(place).alt is not None or (
                item.at(place).action == Action.DECLINED and place.written is not None
            ):
                decided[place.page].append((item, place))
    for name, own in sorted(decided.items()):
        try:
            if site.files.get(name) in busy:
                raise InputError("its corrected copy went first. Apply again for the decisions")
            _plan_page(plan, site.page(name), sorted(own, key=lambda pair: pair[1].line))
        except InputError as error:
            waiting = (place for item, place in own if item.at(place).alt not in (None, place.written))
            plan.left += [Remark(name, place.line, str(error)) for place in waiting]
    return plan


def _plan_page(plan: Plan, page: OpenPage, decided: list[tuple[Item, Place]]) -> None:
    texts, changes, written, left = {}, [], {}, []
    for item, place in decided:
        image, text = page.find(place), item.at(place).alt
        if text is None:
            if image and image.alt != place.old and (image.alt or "") == place.written:
                note = "a text was applied before it was turned down. Undo that, or decide on another"
                left.append(Remark(place.page, image.line, note))
        elif image and _has(image, text):
            written[place] = text
        elif image and _is_ours(image, item, place):
            if cause := _obstacle(page, image, text):
                left.append(Remark(place.page, image.line, cause))
            else:
                texts[image] = written[place] = text
                changes.append(Remark(place.page, image.line, _caveat(page, image, text), image.alt, text))
        elif text != place.written:  # or else it was applied, and someone has gone on from there
            left.append(Remark(place.page, image.line if image else place.line, _what_happened(page, place, image)))
    try:
        content = patch(page.file, page.source, page.page, texts)
    except NotPatchable as error:
        raise InputError("more than the alt text would change. Edit the page itself") from error
    plan.pages += [PageChange(page.file, page.source, content, texts)] * bool(texts)
    plan.changes += changes
    plan.left += left
    plan.written |= {place: text for place, text in written.items() if text != place.written}


def _is_markdown_syntax(image: PageImage) -> bool:
    return bool(image.slot and image.slot.closer == "]")


def _has(image: PageImage, text: str) -> bool:
    return image.alt == text or (_is_markdown_syntax(image) and (image.alt or "") == text)


def _is_ours(image: PageImage, item: Item, place: Place) -> bool:
    """Whether it has the alt text that the editor saw, or one that the editor chose."""
    return image.alt == place.old or any(one.alt is not None and _has(image, one.alt) for one in item.history)


def _obstacle(page: OpenPage, image: PageImage, text: str) -> str | None:
    if not text and image.alone_in_link:
        return "the image is all that its link says, so it cannot be decorative. Make an exception with a text"
    return obstacle_to(Finding(page.file, image, Problem.MISSING))


def _caveat(page: OpenPage, image: PageImage, text: str) -> str | None:
    if not text:
        return NOT_IN_MARKDOWN if _is_markdown_syntax(image) else None
    if image.src.startswith("{") or has_code(image.src):
        return "Code chooses the picture, and every picture that it chooses gets this text"
    problem = problem_of(changed := replace(image, alt=text))
    return problem and f"--check will still say: {Finding(page.file, changed, problem).message}"


def _what_happened(page: OpenPage, place: Place, image: PageImage | None) -> str:
    if image:
        return f"the alt text was changed since, to {image.alt or ''!r:.100}"
    if place.image in page.uses:
        return "the page was edited since, and it is not certain which use of the image was meant"
    return "the page no longer shows that image"
