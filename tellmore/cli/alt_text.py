import json
from pathlib import Path
from typing import Annotated, Any, Literal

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
_FINDING = ("--exclude", "--ignore", "--verify")
_GOES_WITH = {
    "--apply": ("--format json",),
    "--undo": ("--format json",),
    "--check": (*_FINDING, "--baseline", "--update-baseline", "--format json", "--format sarif", "--format github"),
    "--review": (*_FINDING, "--out"),
    "--export": ("--out", "--exclude"),
    "--import": ("--out",),
    "drafting": (*_FINDING, "--out", "--in-place", "--for-rating", "--format json"),
}


def alt_text(
    pages: Annotated[
        list[Path], typer.Argument(metavar="PAGE...", help="Pages, templates and components, or folders.")
    ],
    check: Annotated[
        bool, typer.Option("--check", help="Only report, with no model. Exits with 1 if there is a finding.")
    ] = False,
    review: Annotated[
        bool, typer.Option("--review", help="Decide about each image in a browser, while drafts are written.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="A folder for the decisions or the patched copies, or the name of a single page's copy. "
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
            help="Write the decisions or corrected copies in DIR into their pages. Exits with 1 if any has to wait.",
        ),
    ] = None,
    undo: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Restore the pages that the last --apply or --in-place with DIR changed, unless edited since.",
        ),
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write the decisions in --out as .csv, or their texts as .jsonl to train on."
        ),
    ] = None,
    table: Annotated[
        Path | None, typer.Option("--import", metavar="FILE", help="Take decisions from an exported CSV file.")
    ] = None,
    verify: Annotated[
        bool | None,
        typer.Option(
            "--verify/--no-verify",
            show_default=False,
            help="Compare alt texts and drafts with their images. Default: only the drafts of --review.",
        ),
    ] = None,
    judge: options.Judge = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The review's port. 0 takes any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the review in a browser.")] = True,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Paths to leave out, as in .gitignore. Repeatable.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="PROBLEM", help="Problems to leave out, such as filler. Repeatable.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --check, report only the findings that FILE lacks.")
    ] = None,
    update_baseline: Annotated[
        bool, typer.Option("--update-baseline", help="First record today's findings in that file.")
    ] = False,
    output_format: Annotated[
        Literal["text", "json", "sarif", "github"], typer.Option("--format", help="How findings are printed.")
    ] = "text",
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Find poor alt text in pages, and draft better."""
    from tellmore import alt_text
    from tellmore.alt_text.ci_formats import FORMATS
    from tellmore.alt_text.findings import counted
    from tellmore.pages.fetching import Fetching

    output_format = "json" if as_json and output_format == "text" else output_format
    jobs = {
        "--check": check,
        "--review": review,
        "--apply": apply,
        "--undo": undo,
        "--export": export,
        "--import": table,
    }
    given: dict[str, object] = {"--out": out, "--in-place": in_place, "--for-rating": for_rating, "--verify": verify}
    given |= {"--baseline": baseline, "--update-baseline": update_baseline, "--exclude": exclude, "--ignore": ignore}
    _refuse_mixtures([name for name, value in (jobs | given | {f"--format {output_format}": True}).items() if value])
    limits = Fetching(timeout, max_megabytes, rate=5, attempts=2, patience=timeout, contact=contact)
    drafts, site = out or "alt-text-drafts", dict[str, Any](root=root, exclude=exclude or ())
    site["fetching"] = limits if fetch else None
    findings: dict[str, Any] = site | {"decorative": decorative, "unreviewed": unreviewed, "device": device}
    findings["ignore"] = ignore or ()
    if folder := apply or undo:
        if apply:
            applied = alt_text.apply_drafts(pages, folder, unreviewed=unreviewed, root=root)
        else:
            applied = alt_text.undo_drafts(pages, folder, root=root)
        print(json.dumps(applied.to_json(), indent=1) if output_format == "json" else applied.summary())
        raise typer.Exit(1 if applied.left else 0)
    if export:
        count = alt_text.export_decisions(pages, export, drafts, overwrite=overwrite, **site)
        print(f"{export}: {counted(count, 'image' if export.suffix.lower() == '.csv' else 'example')}")
    elif table:
        print(
            f"{counted(alt_text.import_decisions(table, drafts), 'decision')} taken. --apply writes them into the pages"
        )
    elif check:
        known: dict[str, Any] = {"baseline": baseline, "update_baseline": update_baseline}
        report = alt_text.check_alt_text(pages, verify=bool(verify), **known, **findings)
        print(FORMATS[output_format](report))
        raise typer.Exit(2 if report.is_incomplete else 1 if report.findings else 0)
    else:
        drafting: dict[str, Any] = findings | {"model": model, "judge": judge, "max_image_size": max_image_size}
        drafting["endpoint"] = options.endpoint(endpoint, concurrency, request_timeout)
        if review:
            alt_text.review_alt_text(pages, drafts, verify=verify, port=port, browser=browser, ready=_open, **drafting)
            return
        copies: dict[str, Any] = {"in_place": in_place, "mark": not no_mark, "overwrite": overwrite}
        copies |= {"for_rating": for_rating, "batch_size": batch_size, "verify": bool(verify)}
        print(FORMATS[output_format](alt_text.draft_alt_text(pages, drafts, **copies, **drafting)))


def _open(address: str) -> None:
    print(f"The review is at {address}\nDecisions are saved as you make them. Ctrl+C stops it.", flush=True)


def _refuse_mixtures(flags: list[str]) -> None:
    """A flag that the job would not heed is a slip."""
    job = next((job for job in _GOES_WITH if job in flags), "drafting")
    others = [flag for flag in flags if flag not in (job, "--format text", *_GOES_WITH[job])]
    if job == "--check" and (unheeded := {*others} & {"--out", "--in-place", "--for-rating"}):
        typer.echo("warning: --check writes nothing, whatever --out, --in-place or --for-rating say", err=True)
        others = [flag for flag in others if flag not in unheeded]
    if others and {"--apply", "--undo"} & {*flags}:
        raise InputError(f"--apply and --undo each run alone, without {' or '.join(others)}")
    if others:
        raise InputError(f"{others[0]} does not go with {job}" + ". Add --check" * (job == "drafting"))
