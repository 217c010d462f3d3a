"""New alt texts in a page, and no other change."""

import re
from collections.abc import Mapping

import turbohtml

from tellmore.pages import Page, PageFile, PageImage, Slot, parse_page
from tellmore.pages.finding import TEMPLATE_SUFFIXES
from tellmore.pages.reading import markup_of
from tellmore.pages.source import PageSource

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
# Braces would start a template's tag, a bar would end a table's cell, and a backtick or dollar sign could close code or
# mathematics that the paragraph opened earlier.
_ALWAYS_SPECIAL = r"[&<>{}|`$]"


class NotPatchable(Exception):
    """The patched page would not read as the old one with new alt texts."""


def patch(file: PageFile, source: PageSource, page: Page, texts: Mapping[PageImage, str]) -> bytes:
    """The page's bytes with `texts` as the alt text of those images. The result is parsed again to make sure."""
    if not texts:
        return source.content
    edits = [
        (slot.start, slot.end, _written(text, slot, source, file))
        for image, text in texts.items()
        if (slot := image.slot)
    ]
    expected = [(image.addresses, texts.get(image, image.alt or "")) for image in page.images]
    try:
        patched = source.edited(edits)
        found = [(image.addresses, image.alt or "") for image in parse_page(patched, file).images]
    except UnicodeError as error:
        raise NotPatchable from error
    if found != expected or patched.text != _with_edits(source.text, edits):
        raise NotPatchable
    if file.is_markdown and _tags(patched, file) != _tags(source, file):
        raise NotPatchable  # an old text's line break or bar can decide what is a table or a heading
    return patched.content


def _tags(source: PageSource, file: PageFile) -> list[str]:
    return [element.tag for element in turbohtml.parse(markup_of(source, file).html).select("*")]


def _written(text: str, slot: Slot, source: PageSource, file: PageFile) -> str:
    is_markdown_syntax = slot.closer == "]"
    special = _ALWAYS_SPECIAL if is_markdown_syntax else rf"{_ALWAYS_SPECIAL}|\\|{slot.closer}"
    special += "|@" if file.suffix in TEMPLATE_SUFFIXES else ""  # it starts code in Razor and Blade
    text = re.sub(special, lambda match: _ENTITIES.get(match[0], f"&#{ord(match[0])};"), text)
    if is_markdown_syntax:
        text = re.sub(r"[\\\[\]*_~]|^\^", r"\\\g<0>", text)
    if not (source.is_surely_unicode or (file.is_markdown and source.codec.startswith("utf"))):
        text = text.encode("ascii", "xmlcharrefreplace").decode()
    return slot.before + text + slot.after


def _with_edits(text: str, edits: list[tuple[int, int, str]]) -> str:
    pieces, done = [], 0
    for start, end, new in sorted(edits):
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])
