"""What the phrases of each text link to, and the page that shows it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tellmore.describing.results import Described, Descriptions
from tellmore.features import Picture
from tellmore.grounding.linkers import load_linker
from tellmore.grounding.objects import FoundObjects
from tellmore.grounding.pipeline import ground
from tellmore.records import Text
from tellmore.report.exhibits import MARK, DescribedExhibit, Exhibit, render_descriptions
from tellmore.runtime.storage import check_own, only_writer, remove_drafts, write_text


def with_links(result: Descriptions, pictures: Sequence[Picture], sources: Sequence[FoundObjects]) -> Descriptions:
    linker, texts = load_linker(), [[Text(candidate.text) for candidate in image.candidates] for image in result]
    grounded = ground([picture.example for picture in pictures], texts, linker, sources, pictures)
    images = []
    for image, row in zip(result, grounded.linked, strict=True):
        candidates = [replace(draft, linked=linked) for draft, linked in zip(image.candidates, row, strict=True)]
        images.append(replace(image, candidates=candidates, objects=row[0].objects))
    return Descriptions(images, {**result.settings, "linker": linker.record()})


def check_report(path: Path) -> None:
    check_own(path, MARK)


def write_report(path: Path, result: Descriptions) -> None:
    settings = result.settings
    exhibits = [_exhibit(image) for image in result]
    page = render_descriptions(exhibits, settings["purpose"], settings["model"]["name"], settings["detector"]["name"])
    with only_writer(path):
        remove_drafts(path)
        write_text(path, page)


def _exhibit(image: Described) -> DescribedExhibit:
    totals, seen, named = Counter(candidate.decoder for candidate in image.candidates), Counter[str](), {}
    for candidate in image.candidates:
        seen[candidate.decoder] += 1
        named[
            f"{candidate.decoder} #{seen[candidate.decoder]}" if totals[candidate.decoder] > 1 else candidate.decoder
        ] = candidate
    texts = {name: candidate.linked for name, candidate in named.items() if candidate.linked}
    cut_off = frozenset(name for name, candidate in named.items() if candidate.cut_off)
    exhibit = Exhibit(str(image.image), image.image, (), texts, cut_off)
    return DescribedExhibit(
        exhibit, image.context, {name: candidate.log_probability for name, candidate in named.items()}
    )
