"""What people judge the drafts by: a page that shows each beside its image, and rows for the rating site."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

from tellmore.alt_text.findings import DRAFT_MARK, AltTextReport, Finding
from tellmore.pages import PageFile
from tellmore.pages.finding import REVIEW_SUFFIX
from tellmore.report.page import render_page
from tellmore.report.pictures import photograph
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import drafts_in, write_bytes

_MANY = 200


def render(report: AltTextReport, pictures: Sequence[object], copies: Mapping[PageFile, Path]) -> str:
    """`pictures` has an item for each finding, which is a path where its image could be opened."""
    paths = [picture for picture in pictures if isinstance(picture, Path)]
    side = 640 if len(paths) <= _MANY else 288  # twice their size on the page, unless that would make it too heavy
    addresses: dict[object, str] = {}
    with progress("Writing the review", len(set(paths))) as advance:
        for path in set(paths):
            addresses[path] = photograph(path, side)[0]
            advance(1)
    shown = map(addresses.get, pictures)
    rows = groupby(zip(report.findings, shown, strict=True), key=lambda row: row[0].file)
    return render_page(
        "alt_text.html",
        report=report,
        in_folder=bool(copies and report.review and not report.review.name.endswith(REVIEW_SUFFIX)),
        pages=[(file.path, copies.get(file), list(findings)) for file, findings in rows],
        mark=DRAFT_MARK if any(finding.new_alt not in (None, finding.draft) for finding in report.findings) else None,
    )


def for_rating(findings: Sequence[Finding], pictures: Sequence[object], file: Path) -> bytes:
    """The content of a predictions `file` of the drafts. Their pictures, named by content, are copied beside it."""
    rows, folder = [], file.with_name(f"{file.stem}-images")
    for unfinished in drafts_in(folder):
        unfinished.unlink()
    for finding, picture in zip(findings, pictures, strict=True):
        if finding.draft and isinstance(picture, Path):
            write_bytes(folder / picture.name, picture.read_bytes())
            image = f"{folder.name}/{picture.name}"
            place = f"{finding.file.path}:{finding.image.line}:{finding.image.column}"
            rows.append({"id": place, "system": "draft", "text": finding.draft, "image": image})
    return "".join(json.dumps(row) + "\n" for row in rows).encode()
