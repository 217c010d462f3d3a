"""The paragraphs around each image of a page."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from turbohtml import Element

from tellmore.corpus.pages.captions import CAPTIONS, FRAMES
from tellmore.corpus.pages.text import text_of

HEADINGS = "h1, h2, h3, h4, h5, h6"
NAVIGATION = (
    "nav, [role=navigation], [role=banner], [role=contentinfo], body > header, body > footer, .navbox, "
    ".vertical-navbox, .sidebar:is(table), .ambox, .sistersitebox, .side-box, .noprint"
)
_NOT_PROSE = f"{FRAMES}, {CAPTIONS}, {NAVIGATION}, footer, template, .infobox, .admonition-title"
_FEWEST_WORDS_AROUND = 5


@dataclass(frozen=True)
class Surroundings:
    nearest: str | None
    following: tuple[str, ...]


def surroundings(
    flow: Sequence[Element], images: Mapping[Element, bool], captions: Collection[Element]
) -> dict[Element, Surroundings]:
    """`flow` has the images, paragraphs and headings in page order. `images` says whether each has a caption."""
    caption_lines = {caption.closest("p") for caption in captions}
    prose = {
        element: text
        for element in flow
        if element.tag == "p" and element not in caption_lines and not element.closest(_NOT_PROSE)
        if (text := text_of(element))
    }
    before: dict[Element, str | None] = {}
    last = None
    for element in flow:
        before[element] = last
        last = None if element.matches(HEADINGS) else prose.get(element, last)

    found: dict[Element, Surroundings] = {}
    run: list[str] = []  # the paragraphs ahead, last first
    run_ended = heading_between = False
    for element in reversed(flow):
        if element in images:
            after = run[-1] if run else None
            nearest = (before[element] or after) if heading_between else (after or before[element])
            found[element] = Surroundings(_around(element, caption_lines) or nearest, tuple(reversed(run)))
            run_ended = run_ended or images[element]
        elif element in prose:
            run = [] if run_ended else run
            run.append(prose[element])
            run_ended = heading_between = False
        elif element.matches(HEADINGS):
            run_ended = heading_between = True
    return found


def _around(image: Element, caption_lines: Collection[Element | None]) -> str | None:
    block = image.closest("p, li, dd")
    text = text_of(block) if block and not block.closest(_NOT_PROSE) and block not in caption_lines else ""
    return text if len(text.split()) >= _FEWEST_WORDS_AROUND else None
