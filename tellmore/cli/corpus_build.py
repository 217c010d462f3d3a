import json
from pathlib import Path
from typing import Annotated

import typer

from tellmore.cli.alt_text import Contact, MaxMegabytes, Root, Timeout


def build(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets wiki_split.json, resized/ and articles.json.")],
    pages: Annotated[
        list[Path] | None, typer.Argument(metavar="PAGE...", help="Saved HTML or Markdown pages, or folders of them.")
    ] = None,
    title: Annotated[list[str] | None, typer.Option(help="An article to fetch from Wikipedia. Repeatable.")] = None,
    titles: Annotated[Path | None, typer.Option(metavar="FILE", help="Articles to fetch, one title a line.")] = None,
    no_images: Annotated[bool, typer.Option("--no-images", help="Write the texts only.")] = False,
    size: Annotated[int, typer.Option(min=16, max=4096, metavar="N", help="The side of the resized images.")] = 256,
    beyond_commons: Annotated[
        bool, typer.Option("--beyond-commons", help="Also keep Wikipedia's images that are not on Commons.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Of the split.")] = 0,
    root: Root = None,
    language: Annotated[str, typer.Option(metavar="CODE", help="Which Wikipedia the titles belong to.")] = "en",
    api: Annotated[str | None, typer.Option(metavar="URL", help="Another api.php than that Wikipedia's.")] = None,
    contact: Contact = None,
    rate: Annotated[float, typer.Option(metavar="N", help="The most requests a second to one host.")] = 2,
    timeout: Timeout = 30,
    max_megabytes: MaxMegabytes = 20,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an edited or foreign corpus.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False,
) -> None:
    """Make a Concadia-style corpus from saved pages or Wikipedia's articles."""
    from tellmore import corpus

    built = corpus.build_corpus(
        pages or (),
        out,
        titles=title or (),
        titles_file=titles,
        images=not no_images,
        size=size,
        commons_only=not beyond_commons,
        seed=seed,
        root=root,
        language=language,
        api=api,
        fetching=corpus.Fetching(seconds=timeout, megabytes=max_megabytes, rate=rate, contact=contact),
        overwrite=overwrite,
    )
    print(json.dumps(built.to_json(), indent=1) if as_json else built.summary())
