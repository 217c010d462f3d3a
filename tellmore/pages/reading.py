"""From a page's text to its images, through a parser that builds the tree as a browser does."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal

import turbohtml
from turbohtml import Document, Element

from tellmore.pages.addresses import absolute, addresses_of, file_name, parts_of
from tellmore.pages.captions import Captions, license_in
from tellmore.pages.finding import JSX_SUFFIXES, TEMPLATE_SUFFIXES, PageFile
from tellmore.pages.markup import Markup
from tellmore.pages.names import LINKS, Names, hidden_by, is_templated, is_unseen
from tellmore.pages.paragraphs import HEADINGS, NAVIGATION, surroundings
from tellmore.pages.source import PageSource, read_source
from tellmore.pages.templates import render_template
from tellmore.pages.templating import TAG, masked, unmasked
from tellmore.pages.text import text_of, tidy
from tellmore.pages.types import Page, PageImage
from tellmore.runtime.errors import InputError
from tellmore.runtime.terminal import visible

_log = logging.getLogger(__name__)
_WITH_ALT = "img, amp-img, input[type=image i]"
_OBJECTS = ", ".join(f"object[data$='.{suffix}' i]" for suffix in ("svg", "png", "jpg", "jpeg", "gif", "webp", "avif"))
_IMAGES = (
    f"{_WITH_ALT}, video, area[href], object[type^='image/' i], {_OBJECTS}, [role=img i], [role=graphics-symbol i], "
    "[role=graphics-document i], svg:is([role=none i], [role=presentation i]):is([aria-label], [aria-labelledby])"
)
_NO_PICTURES = "input, .mwe-math-element img, img.math, .math > img, .math > p > img"  # buttons and formulas
_FILE_LINKS = "a.image, a.mw-file-description"
_CLOSED_IN_XML_ONLY = re.compile(r"<(?:script|style|title|textarea|iframe)\b[^<>]*/>")
_VIDEO_FILE = re.compile(r"\.(ogv|ogg|webm|mp4|m4v|mov|mpe?g)$", re.IGNORECASE)
_WIKIPEDIA_TITLE = re.compile(r" [-–—] Wikip[eé]dia\b.*$")
_LARGEST_ICON = 50
_LONGEST_ADDRESS = 200
_SPACED = "has a space, so CommonMark shows text here and no image. Write %20 for it, or put the address in <...>"


def read_page(file: PageFile) -> Page:
    """The images of an HTML or Markdown file.

    >>> for file in find_pages("site"):
    ...     print([(image.line, image.alt, image.caption) for image in read_page(file).images])
    """
    return parse_page(read_source(file), file)


def read_pages(files: Iterable[PageFile], skipped: list[str]) -> Iterator[tuple[PageFile, PageSource, Page]]:
    """Reads and parses pages, one at a time.

    A page that was found in a folder and cannot be read costs a warning, which also goes into `skipped`.
    """
    for file in files:
        try:
            source = read_source(file)
            page = parse_page(source, file)
        except InputError as error:
            if file.named:
                raise
            _log.warning("left out: %s", error)
            skipped.append(str(error))
        else:
            for line, address in page.spaced:
                _log.warning("%s:%d: %r %s", visible(str(file.path)), line, address[:_LONGEST_ADDRESS], _SPACED)
            yield file, source, page


def parse_page(source: PageSource, file: PageFile | None = None) -> Page:
    """Finds the images in a page's text. `file` says how the text is written. Without it, that is HTML."""
    try:
        markup = markup_of(source, file)
    except RecursionError as error:
        raise InputError(f"{file.path if file else 'the page'}: it is nested too deeply to be read") from error
    document = turbohtml.parse(masked(markup.html), source_locations=True, allow_declarative_shadow_roots=False)
    url = _value(document, "link[rel~=canonical i]", "href") or _value(document, "meta[property='og:url']", "content")
    url = absolute(url, None) if url and parts_of(url).netloc else None
    titles = (document.select_one(selector) for selector in ("#firstHeading", "head > title", "h1"))
    title = next(filter(None, (text_of(element) for element in titles if element)), None)
    head_title = document.select_one("head > title")
    text_license = _value(document, "link[rel~=license i]", "href")
    return Page(
        title=title and _WIKIPEDIA_TITLE.sub("", title),
        url=url,
        base=_value(document, "base[href]", "href"),
        text_license=text_license and absolute(text_license, url),
        from_wikipedia=(parts_of(url or "").hostname or "").endswith(".wikipedia.org")
        or bool(head_title and _WIKIPEDIA_TITLE.search(text_of(head_title))),
        images=tuple(_images(document, markup, source, markdown=bool(file and file.is_markdown))),
        spaced=tuple((source.position(offset)[0], address) for offset, address in markup.spaced),
    )


def markup_of(source: PageSource, file: PageFile | None) -> Markup:
    if file and file.is_notebook:
        from tellmore.pages.notebooks import render_notebook

        return render_notebook(source, file.path)
    if file and file.is_markdown:
        from tellmore.pages.markdown import render_markdown

        return render_markdown(source, indented_code=file.suffix != ".mdx")
    if file and file.suffix in JSX_SUFFIXES:
        from tellmore.pages.jsx import render_jsx

        return render_jsx(source, file.path)
    if file and file.suffix == ".rst":
        from tellmore.pages.rst import render_rst

        return render_rst(source)
    if file and file.suffix in TEMPLATE_SUFFIXES:
        return render_template(source.text)
    if source.text.startswith("<?xml") or (file and file.suffix == ".xhtml"):
        return Markup(_CLOSED_IN_XML_ONLY.sub(lambda match: " " * len(match[0]), source.text))
    return Markup(masked(source.text, TAG) if "{%" in source.text else source.text)


def _value(document: Document, selector: str, attribute: str) -> str | None:
    element = document.select_one(selector)
    return (element.attr(attribute) or "").strip() or None if element else None


def _images(document: Document, markup: Markup, source: PageSource, *, markdown: bool) -> Iterator[PageImage]:
    names = Names(document)
    icons = [icon for link in document.select(LINKS) if (icon := _icon_of(link)) and names.is_alone_in_link(icon)]
    offsets = {
        element: markup.in_page(location.start_tag.start_offset)
        for element in (*document.select(_IMAGES), *icons)
        if (location := element.source_location) and not _is_part_of_another(element)
    }
    if not offsets:
        return
    finder = Captions(document, markdown=markdown)
    captions = {element: finder.element(element) for element in offsets}
    flow = document.select(f"{_IMAGES}, p, {HEADINGS}" + (f", svg, {LINKS}" if icons else ""))
    around = surroundings(
        flow, {element: bool(caption) for element, caption in captions.items()}, list(filter(None, captions.values()))
    )
    caption_text, credit = cache(text_of), cache(license_in)  # images may share a figure
    addresses = {element: tuple(map(unmasked, addresses_of(element))) for element in offsets}
    uses = Counter(found[:1] for element, found in addresses.items() if not element.closest("noscript"))
    article = document.select_one("#mw-content-text")
    for element in sorted(offsets, key=offsets.__getitem__):
        caption, size, link = captions[element], _size(element), element.closest(_FILE_LINKS)
        is_spare = bool(element.closest("noscript")) and uses[addresses[element][:1]] > 0
        is_icon = element.matches(_NO_PICTURES) or (size is not None and size <= _LARGEST_ICON)
        is_outside = bool(element.closest(NAVIGATION)) or (article is not None and article not in element.ancestors)
        alt = element.attr("alt")
        line, column = source.position(offsets[element])
        yield PageImage(
            line=line,
            column=column,
            kind=_kind(element, addresses[element]),
            addresses=addresses[element],
            alt=alt and unmasked(alt),
            label=names.label(element),
            hidden_by=hidden_by(element),
            templated=is_templated(element),
            alone_in_link=names.is_alone_in_link(element),
            caption=caption_text(caption) if caption else tidy(element.attr("data-caption") or "") or None,
            paragraph=around[element].nearest,
            following=around[element].following,
            size=size,
            incidental=is_spare or (caption is None and (is_icon or is_outside)),
            file_page=link.attr("href") if link else None,
            license=credit(element.closest("figure") or caption),
            slot=markup.alt_slot(element) if element.matches(f"{_WITH_ALT}, area") else None,
            unseen=is_unseen(element),
            downloads=element.closest("a[href][download]") is not None,
            ignored=element.closest("[data-tellmore-ignore]") is not None,
            language=speaker.attr("lang") if (speaker := element.closest("[lang]")) else None,
        )


def _icon_of(link: Element) -> Element | None:
    """What may be all that a link or button shows: its first drawing, or itself if an icon font or a style fills it."""
    if link.text.strip() and link.select_one("svg") is None:
        return None
    if link.select_one(_IMAGES) or link.matches(_IMAGES):
        return None
    return link.select_one("svg") or (link if link.select_one("*") or "class" in link.attrs else None)


def _is_part_of_another(element: Element) -> bool:
    """Browsers show nothing of what a video holds, and a group with `role="img"` and a label speaks for its parts."""
    whole = "video, [role=img i]:is([aria-label], [aria-labelledby])"
    if isinstance(element.parent, Element) and element.parent.closest(whole):
        return True
    return not element.matches(f"{_WITH_ALT}, video, {whole}") and element.select_one(_WITH_ALT) is not None


def _kind(element: Element, addresses: tuple[str, ...]) -> Literal["image", "video", "graphic"]:
    if element.tag == "video" or any(_VIDEO_FILE.search(file_name(address)) for address in addresses):
        return "video"
    if element.closest(".PopUpMediaTransform, .mediaContainer"):
        return "video"
    return "image" if element.matches(_WITH_ALT) else "graphic"


def _size(element: Element) -> int | None:
    sides = (re.fullmatch(r"\s*([0-9]{1,6})(px)?\s*", element.attr(side) or "") for side in ("width", "height"))
    return max((int(side[1]) for side in sides if side), default=None)
