"""`tellmore alt-text`: drafts, a patched copy and a review page."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tellmore.alt_text.checking import CheckedPage, Scope, check_pages
from tellmore.alt_text.findings import DRAFT_MARK, AltTextReport, Finding
from tellmore.alt_text.replacing import PageChange, replace_pages
from tellmore.backends.endpoint import Endpoint, ModelLike, on_server
from tellmore.pages import PageFile
from tellmore.pages.fetching import Fetching
from tellmore.pages.finding import Paths
from tellmore.pages.patching import NotPatchable, patch
from tellmore.runtime.errors import InputError
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import cache_root, digest, only_writer, user_path


def draft_alt_text(
    pages: Paths,
    out: str | os.PathLike[str] = "alt-text-drafts",
    *,
    in_place: bool = False,
    decorative: bool = False,
    unreviewed: bool = False,
    mark: bool = True,
    root: str | os.PathLike[str] | None = None,
    fetching: Fetching | None = None,
    model: ModelLike | None = None,
    endpoint: str | Endpoint | None = None,
    max_image_size: int | None = None,
    device: str | None = None,
    batch_size: int | None = None,
    overwrite: bool = False,
    for_rating: bool = False,
    exclude: Sequence[str] = (),
    ignore: Sequence[str] = (),
    verify: bool = False,
    judge: ModelLike | None = None,
) -> AltTextReport:
    """Drafts a text for each finding of `check_alt_text`, and writes patched pages and a page for reviewing them.

    >>> draft_alt_text("site", "drafts").review
    PosixPath('drafts/review.html')

    Args:
        out: The folder for the review and the copies. For a single page it may be the name of the copy.
        in_place: Change the pages themselves, and make no copies.
        mark: End each new alt text with words that say it is an unreviewed draft.
        root: The site's folder, where `/a.png` starts and outside which no image is read.
        fetching: The limits under which remote images are fetched. Without them, none is.
        model, endpoint, max_image_size: As for `describe`.
        overwrite: Replace files in `out` that were edited, or that this function did not write.
        for_rating: Also write the drafts as predictions, with their images, for `tellmore ratings serve`.
        exclude, ignore: As for `check_alt_text`.
        verify: Write three drafts and keep the one that `judge` finds best supported. Alt text that does not fit its
            image gets a draft too.
    """
    from tellmore.alt_text import drafting, review
    from tellmore.alt_text.output import Output

    model = on_server(model, endpoint)
    scope = Scope(pages, root, exclude, ignore, decorative, unreviewed, verify, fetching, device)
    site, out = scope.files(), user_path(out)
    if not site.files:
        raise InputError("--exclude leaves no page")
    scratch = cache_root() / "page-pictures" / digest(str(out.resolve()))  # it stays until the job is done
    with only_writer(out):
        output = Output.plan(site.files, out, in_place=in_place, overwrite=overwrite, for_rating=for_rating)
        report, checked = check_pages(site, scope, keep=True)
        pictures = drafting.gather_pictures(checked, fetching, scratch)
        drafted, model_name = drafting.draft(
            pictures,
            verify=verify,
            judge=judge,
            model=model,
            device=device,
            batch_size=batch_size,
            max_image_size=max_image_size,
        )
        changes, findings = _patch_all(checked, drafted, mark=mark)
        changed = list(dict.fromkeys(finding.file for finding in findings if finding.new_alt))
        patched = tuple(output.copies.get(file, file.path) for file in changed)
        report = replace(report, findings=tuple(findings), model=model_name, review=output.review, patched=patched)
        html = review.render(report, list(pictures.values()), output.copies).encode(errors="replace")
        rated = review.for_rating(findings, list(pictures.values()), output.predictions) if for_rating else None

        # The review goes first, because it records the alt texts that are about to be replaced.
        output.write(
            {
                output.review: html,
                output.findings: json.dumps(report.to_json(), indent=1).encode() + b"\n",
                **({} if rated is None else {output.predictions: rated}),
                **{copy: changes[file].content for file, copy in output.copies.items() if file in changes},
            },
            {page.file: replace(page.source) for page in checked},
        )
        if in_place:
            replace_pages(list(changes.values()), out)
        shutil.rmtree(scratch, ignore_errors=True)
    return report


def _patch_all(
    pages: Sequence[CheckedPage], drafted: Mapping[Finding, Finding], *, mark: bool
) -> tuple[dict[PageFile, PageChange], list[Finding]]:
    changes, findings = {}, []
    with progress("Patching pages", len(pages)) as advance:
        for page in pages:
            changes[page.file], done = _patch(page, [drafted[finding] for finding in page.findings], mark=mark)
            findings += done
            advance(1)
    return changes, findings


def _patch(page: CheckedPage, findings: Sequence[Finding], *, mark: bool) -> tuple[PageChange, list[Finding]]:
    suffix = f" {DRAFT_MARK}" if mark else ""
    texts = {finding.image: finding.draft + suffix for finding in findings if finding.draft}
    try:
        content = patch(page.file, replace(page.source), page.page, texts)  # a copy, as it keeps what it decodes
    except NotPatchable:
        note = "Not written into the page, because more than its alt text would have changed"
        return PageChange(page.file, page.source, page.source.content, {}), [
            replace(finding, note=note) if finding.draft else finding for finding in findings
        ]
    return PageChange(page.file, page.source, content, texts), [
        replace(finding, new_alt=texts.get(finding.image)) for finding in findings
    ]
