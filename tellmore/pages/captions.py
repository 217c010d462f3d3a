"""The caption and the licence that a page gives an image."""

import re

from turbohtml import Element, Node, Text

from tellmore.pages.text import text_of, tidy
from tellmore.pages.types import Credit

# Standard HTML, then MediaWiki's old thumbnails, multiple images and galleries, then WordPress and docutils.
FRAMES = "figure, .thumb, .thumbinner, .tsingle, .gallerybox, .wp-caption, div.figure"
CAPTIONS = "figcaption, .thumbcaption, .gallerytext, .wp-caption-text, .caption"
_CREATIVE_COMMONS = re.compile(r"creativecommons\.org/(?:licenses|publicdomain)/([a-z-]+)/(\d\.\d)")
_LICENSE_LINKS = (
    "a[rel~=license i], [itemprop=license], a[href*='creativecommons.org/licenses/'], "
    "a[href*='creativecommons.org/publicdomain/']"
)


class Captions:
    """The captions of one page. In Markdown, a line of italics under an image is one too."""

    def __init__(self, root: Node, *, markdown: bool) -> None:
        self._markdown = markdown
        self._of_frame: dict[Node, Element] = {}
        for caption in root.select(CAPTIONS):
            if (frame := caption.closest(FRAMES)) and frame not in self._of_frame and text_of(caption):
                self._of_frame[frame] = caption

    def element(self, image: Element) -> Element | None:
        if image.closest(CAPTIONS):  # a flag or a key within another image's caption
            return None
        frame = image.closest(FRAMES)
        beside = None if frame and frame.tag == "figure" else self._beside(image)
        return beside or next((self._of_frame[above] for above in image.ancestors if above in self._of_frame), None)

    def _beside(self, image: Element) -> Element | None:
        """What comes straight after the image, or after wrappers that hold nothing else, if it is called a caption."""
        node = image
        while (after := _next(node)) is None:
            parent = node.parent
            if not isinstance(parent, Element) or parent.text.strip() or len(parent.select("img")) > 1:
                return None
            node = parent
        if not isinstance(after, Element) or after.matches(FRAMES) or after.select_one("img"):
            return None
        is_caption = after.matches("[class*=caption i], figcaption") or (self._markdown and _is_italic_line(after))
        return after if is_caption and text_of(after) else None


def _is_content(node: Node) -> bool:
    return bool(node.data.strip()) if isinstance(node, Text) else isinstance(node, Element) and node.tag != "br"


def _next(node: Node) -> Node | None:
    return next(filter(_is_content, node.next_siblings), None)


def _is_italic_line(element: Element) -> bool:
    if element.tag == "p":
        content = list(filter(_is_content, element.children))
        return len(content) == 1 and isinstance(content[0], Element) and content[0].tag in ("em", "i")
    return element.tag in ("em", "i") and _next(element) is None


def license_in(scope: Element | None) -> Credit | None:
    """`scope` is an image's own figure or caption. A licence elsewhere on the page may cover only its text."""
    link = scope.select_one(_LICENSE_LINKS) if scope else None
    if scope is None or link is None:
        return None
    url = link.attr("href") or link.attr("content")
    creator = scope.select_one("[rel~=author i], [itemprop=creator], [itemprop=author]")
    author = tidy(creator.text) if creator else ""
    return Credit(_license_name(url or "") or text_of(link) or None, url, author or None)


def _license_name(url: str) -> str | None:
    match = _CREATIVE_COMMONS.search(url)
    if match is None:
        return None
    return {"zero": "CC0", "mark": "Public Domain Mark"}.get(match[1], f"CC {match[1].upper()}") + f" {match[2]}"
