"""A picture for each finding, and a draft from the picture and the text around it."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tellmore import describing
from tellmore.alt_text.checking import CheckedPage, problem_of
from tellmore.alt_text.findings import MARK_PATTERN, Finding, Problem
from tellmore.describing.results import Candidate
from tellmore.pages.fetching import Fetcher, Fetching
from tellmore.pages.pictures import NoPicture, Pictures
from tellmore.pages.text import tidy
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
                if obstacle := _obstacle(finding):
                    found[finding] = NoPicture(obstacle)
                else:
                    key = tuple(pictures.place(address) for address in addresses)
                    if key not in opened:
                        opened[key] = _store(pictures, addresses, scratch)
                    found[finding] = opened[key]
                advance(1)
    return found


def _obstacle(finding: Finding) -> str | None:
    image = finding.image
    if finding.problem == Problem.UNREVIEWED and not MARK_PATTERN.search(f"{image.label} {image.alt}"):
        return "the draft's mark is beside the alt text. Remove it, and check that the alt text is whole"
    if image.label:
        return "screen readers say the image's ARIA label, so that is what has to change"
    if image.slot is None:
        if image.kind == "image":
            return "tellmore cannot write an alt text in this syntax, so add it yourself"
        return "this element takes no alt text. Give it an aria-label, or an area its alt"
    if image.templated:
        return "a template fills in the alt text"
    if image.hidden_by and not problem_of(replace(image, hidden_by=None)):
        return f"the alt text will do, and screen readers say it once {image.hidden_by} is removed"
    return _SPACER if image.size is not None and image.size <= _LARGEST_SPACER else None


def _store(pictures: Pictures, addresses: Sequence[str], scratch: Path) -> Path | NoPicture:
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


def draft(pictures: Mapping[Finding, Path | NoPicture], **options: Any) -> tuple[dict[Finding, Finding], str | None]:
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
    described = describing.describe(distinct, **options)
    best = {request: image.candidates[0] for request, image in zip(distinct, described, strict=True)}
    for finding, request in requests.items():
        drafted[finding] = _with_draft(finding, best[request])
    return drafted, described.settings["model"]["name"]


def _with_draft(finding: Finding, candidate: Candidate) -> Finding:
    if not candidate.text:
        cause = f"refused: {candidate.refusal}" if candidate.refusal else "wrote nothing"
        return replace(finding, note=f"No draft: the model {cause}")
    text = tidy(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", candidate.text))
    image = finding.image
    if problem_of(replace(image, alt=text, hidden_by=None)):
        return replace(finding, note=f"No draft: the model wrote {text!r}, which is no better")
    notes = {
        "The draft was cut off at the length limit": candidate.cut_off,
        "This is all that the link says, so it should also tell where the link leads": image.alone_in_link,
        f"Screen readers skip the image until {image.hidden_by} is removed": image.hidden_by,
    }
    return replace(finding, draft=text, note=". ".join(note for note, applies in notes.items() if applies) or None)
