import json
from pathlib import Path
from typing import Annotated

import typer

from tellmore.backends.endpoint import CONCURRENCY, TIMEOUT
from tellmore.cli import options
from tellmore.runtime.errors import InputError

Root = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The site's folder: /a.png starts there, and no image outside it is read."),
]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", help="The limit for one download, start to end.")]
MaxMegabytes = Annotated[float, typer.Option(metavar="N", help="The limit for one download.")]
Contact = Annotated[
    str | None, typer.Option(help="Your e-mail or web address, sent with each request. Wikimedia is slow without it.")
]


def alt_text(
    pages: Annotated[list[Path], typer.Argument(metavar="PAGE...", help="HTML or Markdown files, or folders of them.")],
    check: Annotated[
        bool, typer.Option("--check", help="Only report, with no model. Exits with 1 if there is a finding.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="A folder for the review page and the patched copies, or the name of a single page's copy. "
            "Default: alt-text-drafts.",
        ),
    ] = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="Change the pages themselves.")] = False,
    decorative: Annotated[bool, typer.Option("--decorative", help="Include images marked as decorative.")] = False,
    unreviewed: Annotated[
        bool, typer.Option("--unreviewed", help="Include drafts that still have their mark.")
    ] = False,
    no_mark: Annotated[
        bool, typer.Option("--no-mark", help="Do not end new alt texts with '(automatic draft, needs review)'.")
    ] = False,
    root: Root = None,
    fetch: Annotated[bool, typer.Option("--fetch", help="Download remote images.")] = False,
    timeout: Timeout = 15,
    max_megabytes: MaxMegabytes = 20,
    contact: Contact = None,
    model: options.Model = None,
    endpoint: options.EndpointUrl = None,
    concurrency: options.Concurrency = CONCURRENCY,
    request_timeout: options.RequestTimeout = TIMEOUT,
    max_image_size: options.MaxImageSize = None,
    batch_size: options.BatchSize = None,
    device: options.Device = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace edited or foreign files in --out.")] = False,
    for_rating: Annotated[
        bool, typer.Option("--for-rating", help="Also write review.jsonl and its images, for `ratings serve`.")
    ] = False,
    apply: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Write the alt texts of the copies in DIR into their pages. Exits with 1 if a copy has to wait.",
        ),
    ] = None,
    undo: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Restore the pages that the last --apply or --in-place with DIR changed, unless edited since.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Find poor alt text in pages, and draft better."""
    from tellmore.alt_text import apply_drafts, check_alt_text, draft_alt_text, undo_drafts
    from tellmore.pages.fetching import Fetching

    if folder := apply or undo:
        if check or out or in_place or for_rating or (apply and undo):
            raise InputError("--apply and --undo each run alone, without --check, --out, --in-place or --for-rating")
        if apply:
            applied = apply_drafts(pages, folder, unreviewed=unreviewed, root=root)
        else:
            applied = undo_drafts(pages, folder, root=root)
        print(json.dumps(applied.to_json(), indent=1) if as_json else applied.summary())
        raise typer.Exit(1 if applied.left else 0)
    if check and (out or in_place or for_rating):
        typer.echo("warning: --check writes nothing, whatever --out, --in-place or --for-rating say", err=True)
    if check:
        report = check_alt_text(pages, decorative=decorative, unreviewed=unreviewed, root=root)
    else:
        limits = Fetching(timeout, max_megabytes, rate=5, attempts=2, patience=timeout, contact=contact)
        report = draft_alt_text(
            pages,
            out or "alt-text-drafts",
            in_place=in_place,
            decorative=decorative,
            unreviewed=unreviewed,
            mark=not no_mark,
            root=root,
            fetching=limits if fetch else None,
            model=model,
            endpoint=options.endpoint(endpoint, concurrency, request_timeout),
            max_image_size=max_image_size,
            device=device,
            batch_size=batch_size,
            overwrite=overwrite,
            for_rating=for_rating,
        )
    print(json.dumps(report.to_json(), indent=1) if as_json else report.summary())
    if check and (report.skipped or report.findings):
        raise typer.Exit(2 if report.skipped else 1)
