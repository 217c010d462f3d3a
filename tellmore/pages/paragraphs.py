"""The paragraphs around each image of a page."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from turbohtml import Element

from tellmore.pages.captions import CAPTIONS, FRAMES
from tellmore.pages.text import text_of

HEADINGS = "h1, h2, h3, h4, h5, h6"
NAVIGATION = (
    "nav, [role=navigation], [role=banner], [role=contentinfo], body > header, body > footer, .navbox, "
    ".vertical-navbox, .sidebar:is(table), .ambox, .sistersitebox, .side-box, .noprint"
)
_NOT_PROSE = f"{FRAMES}, {CAPTIONS}, {NAVIGATION}, footer, template, .infobox, .admonition-title"
_FEWEST_WORDS_AROUND = 5
_MOST_FOLLOWING = 10


@dataclass(frozen=True)
class Surroundings:
    nearest: str | None
    following: tuple[str, ...]


def surroundings(
    flow: Sequence[Element], images: Mapping[Element, bool], captions: Collection[Element]
) -> dict[Element, Surroundings]:
    """`flow` has the images, paragraphs and headings in page order. `images` says whether each has a caption."""
    caption_lines = {line for caption in set(captions) for line in (caption.closest("p"), *caption.select("p"))}
    prose = {
        element: text
        for element in flow
        if element.tag == "p" and element not in caption_lines and not element.closest(_NOT_PROSE)
        if (text := text_of(element))
    }
    blocks = {image: image.closest("p, li, dd") for image in images}
    around = {block: _running_text(block) for block in set(blocks.values()) - caption_lines}
    before: dict[Element, str | None] = {}
    last = None
    for element in flow:
        before[element] = last
        last = None if element.matches(HEADINGS) else prose.get(element, last)

    found: dict[Element, Surroundings] = {}
    run: tuple[str, ...] = ()  # the paragraphs ahead
    run_ended = heading_between = figure_between = False
    for element in reversed(flow):
        if element in images:
            # Another figure's paragraph, or the article's for a logo in the menu, would only mislead a model.
            after = run[0] if run and (images[element] or not figure_between) else None
            nearest = (before[element] or after) if heading_between else (after or before[element])
            nearest = None if element.closest(NAVIGATION) else nearest
            found[element] = Surroundings(around.get(blocks[element]) or nearest, run)
            if images[element]:
                run_ended = figure_between = True
        elif element in prose:
            run = (prose[element], *(() if run_ended else run))[:_MOST_FOLLOWING]
            run_ended = heading_between = figure_between = False
        elif element.matches(HEADINGS):
            run_ended = heading_between = True
    return found


def _running_text(block: Element | None) -> str | None:
    text = text_of(block) if block and not block.closest(_NOT_PROSE) else ""
    return text if len(text.split()) >= _FEWEST_WORDS_AROUND else None
