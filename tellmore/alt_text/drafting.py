"""A picture for each finding, and a draft from the picture and the text around it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tellmore import describing
from tellmore.alt_text.checked_drafts import CANDIDATES, Draft, DraftChecker, usable_drafts
from tellmore.alt_text.checking import CheckedPage, problem_of
from tellmore.alt_text.findings import MARK_PATTERN, Finding, Problem
from tellmore.backends.endpoint import ModelLike
from tellmore.pages.fetching import Fetcher, Fetching
from tellmore.pages.pictures import NoPicture, Pictures
from tellmore.runtime.errors import some_of
from tellmore.runtime.images import plain_jpeg
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import write_bytes, write_text

_LONGEST_SIDE = 1024
_LARGEST_SPACER = 2
_SPACER = 'it looks like a spacer or a counter, which should have alt=""'


def gather_pictures(
    pages: Sequence[CheckedPage], fetching: Fetching | None, scratch: Path
) -> dict[Finding, Path | NoPicture]:
    """For each finding in turn, a file in `scratch` or the reason why there is none.

    No image is opened twice, even by a run that finds the `scratch` of a stopped one.
    """
    found: dict[Finding, Path | NoPicture] = {}
    opened: dict[object, Path | NoPicture] = {}
    total = sum(len(page.findings) for page in pages)
    with Fetcher(fetching or Fetching()) as fetcher, progress("Opening images", total) as advance:
        for page in pages:
            pictures = Pictures(page.page, page.file, fetcher if fetching else None)
            for finding in page.findings:
                addresses = finding.image.addresses
                if obstacle := obstacle_to(finding):
                    found[finding] = NoPicture(obstacle)
                else:
                    key = tuple(pictures.place(address) for address in addresses)
                    if key not in opened:
                        opened[key] = stored_picture(pictures, addresses, scratch)
                    found[finding] = opened[key]
                advance(1)
    return found


def obstacle_to(finding: Finding) -> str | None:
    """Why a new alt text would not mend it."""
    image = finding.image
    if finding.problem == Problem.UNREVIEWED and not MARK_PATTERN.search(f"{image.label} {image.alt}"):
        return "the draft's mark is beside the alt text. Remove it, and check that the alt text is whole"
    if image.label:
        return "screen readers say the image's ARIA label, so that is what has to change"
    if image.slot is None:
        if image.kind == "image":
            return "tellmore cannot write an alt text in this syntax, so add it yourself"
        return "this element takes no alt text. Give it an aria-label"
    if image.kind == "graphic":
        return "an area needs the name of the place that it leads to"
    if image.templated:
        return "a template fills in the alt text"
    if image.hidden_by and not problem_of(replace(image, hidden_by=None)):
        return f"the alt text will do, and screen readers say it once {image.hidden_by} is removed"
    return _SPACER if image.size is not None and image.size <= _LARGEST_SPACER else None


def stored_picture(pictures: Pictures, addresses: Sequence[str], scratch: Path) -> Path | NoPicture:
    """A plain JPEG of the image, which is named by its content."""
    pointer = scratch / pictures.key(addresses)
    if pointer.is_file() and (path := scratch / pointer.read_text(encoding="utf-8")).is_file():
        return path
    try:
        image = pictures.open(addresses)
    except NoPicture as error:
        return NoPicture(str(error))  # without the traceback, which holds the file's content
    if max(image.size) <= _LARGEST_SPACER:
        return NoPicture(_SPACER)
    content = plain_jpeg(image, _LONGEST_SIDE, quality=95)
    path = scratch / f"{hashlib.sha256(content).hexdigest()[:32]}.jpg"
    write_bytes(path, content)
    write_text(pointer, path.name)
    return path


def draft(
    pictures: Mapping[Finding, Path | NoPicture], *, verify: bool, judge: ModelLike | None, **options: Any
) -> tuple[dict[Finding, Finding], str | None]:
    """Each finding with its draft or a note, and the model's name. `options` are those of `describe`."""
    drafted = {
        finding: replace(finding, note=f"No draft: {picture}")
        for finding, picture in pictures.items()
        if isinstance(picture, NoPicture)
    }
    requests = {
        finding: describing.ImageInContext(picture, finding.image.caption, finding.image.paragraph)
        for finding, picture in pictures.items()
        if isinstance(picture, Path)
    }
    if not requests:
        return drafted, None
    distinct = list(dict.fromkeys(requests.values()))
    described = describing.describe(distinct, candidates=CANDIDATES if verify else 1, **options)
    written = {request: image.candidates for request, image in zip(distinct, described, strict=True)}
    checker = DraftChecker(judge, options["device"]) if verify else None
    with progress("Checking drafts", len(requests), show=verify, estimate=True) as advance:
        for finding, request in requests.items():
            drafts, cause = usable_drafts(written[request], finding.image)
            advice = None
            if checker:
                drafts = checker.ranked(Path(request.path), drafts, finding.image)
                advice = checker.glance.advice(Path(request.path))
            lacking = replace(finding, note=f"No draft: {cause}")
            drafted[finding] = _with_draft(finding, drafts[0], advice) if drafts else lacking
            advance(1)
    return drafted, described.settings["model"]["name"]


def _with_draft(finding: Finding, draft: Draft, advice: str | None) -> Finding:
    image = finding.image
    notes = {
        advice or "": advice,
        f"The image does not bear out {some_of(draft.unsupported)}": draft.unsupported,
        "The draft was cut off at the length limit": draft.cut_off,
        "This is all that the link says, so it should also tell where the link leads": image.alone_in_link,
        f"Screen readers skip the image until {image.hidden_by} is removed": image.hidden_by,
    }
    note = ". ".join(note for note, applies in notes.items() if applies)
    return replace(finding, draft=draft.text, note=note or None)
