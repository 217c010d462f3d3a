"""The page on which a person compares each draft with its image."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

from tellmore.corpus.alt_text.findings import DRAFT_MARK, AltTextReport
from tellmore.corpus.pages import PageFile
from tellmore.report.page import render_page
from tellmore.report.pictures import photograph


def render(report: AltTextReport, pictures: Sequence[object], copies: Mapping[PageFile, Path]) -> str:
    """`pictures` has an item for each finding, which is a path where its image could be opened."""
    embed = cache(photograph)
    shown = [embed(picture)[0] if isinstance(picture, Path) else None for picture in pictures]
    rows = groupby(zip(report.findings, shown, strict=True), key=lambda row: row[0].file)
    return render_page(
        "alt_text.html",
        report=report,
        pages=[(file.path, copies.get(file), list(findings)) for file, findings in rows],
        mark=DRAFT_MARK if any(finding.new_alt not in (None, finding.draft) for finding in report.findings) else None,
    )
