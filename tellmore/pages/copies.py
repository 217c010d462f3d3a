"""Reads the alt texts from an edited copy of a page, and checks that nothing else was edited.

The copy is not parsed, because one stray quotation mark changes how a parser reads the rest of it. It is compared with
the page instead: all text outside the alt texts has to match, and what lies in between is what the editor typed.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import count
from os.path import commonprefix

import turbohtml

from tellmore.pages.source import PageSource
from tellmore.pages.types import Page, PageImage, Slot

_NAME = r"\s*(?<![\w:.-])(?i:(?:fig-)?alt)(?![\w:.-])"
_ATTRIBUTE = re.compile(rf"{_NAME}(?:\s*=\s*(?:\"(.*)\"|'(.*)'|([^\s\"'=<>`{{}}“”‘’]*)))?", re.DOTALL)
# Quotation marks that cannot be meant to end an attribute: water's, boys' toys, a 12" record, the '90s, a "quoted" word
_PUNCTUATION = re.compile(r"(?<=\w)'(?=\w| \w)|(?<=\d)\"(?= \w)|(?<= )'(?=\d)")
_QUOTATION = re.compile(r"(?<!\w)([\"'])(?!\s)((?:(?!\1).)+)(?<!\s)\1(?!\w)")
_TEMPLATE_TAG = re.compile(r"\{[{%]|<[?%]|\$\{")
_LONGEST_ALT = 2000
_DIFFERS = (
    "the copy differs from its page in more than alt text. Look for a missing or stray quotation mark or bracket "
    "(write &#39;, &quot; or &#93; for one that belongs to the text), and make any other change in the page itself"
)


class BadCopy(Exception):
    """A fault in an edited copy. The message starts with its line and column."""

    def __init__(self, copy: PageSource, offset: int, cause: str = _DIFFERS) -> None:
        super().__init__("line {}, column {}: {}".format(*copy.position(offset), cause))


def edited_alt_texts(source: PageSource, page: Page, copy: PageSource) -> Iterator[tuple[PageImage, int, str]]:
    """Each image whose alt text was edited in the copy, with its offset there and the new text, which may be empty.

    Line ends, a byte order mark and line breaks at the end of the file are ignored. Any other change is a `BadCopy`.
    """
    old, new = (text.rstrip("\n") + "\0" for text in (source.text, copy.text))  # no page's text holds a NUL
    slots = [(image, image.slot) for image in page.images if image.slot]
    starts = [source.offset(image) + 2 for image, _ in slots]  # after `![` or `<i`
    starts.append(len(old))
    if (position := _shared(old[: starts[0]], new, 0)) < starts[0]:
        raise BadCopy(copy, position)
    for (image, slot), start, end in zip(slots, starts, starts[1:], strict=False):
        if new.startswith(old[start:end], position):
            position += end - start
            continue
        if slot.closer == "]":
            first, tail = position, old[slot.end : end]
        else:
            first, tail = _find_attribute(old[start:end], slot, start, copy, new, position)
        last, text = _read_until(tail, copy, new, first, slot)
        if _TEMPLATE_TAG.search(new, first, last):
            raise BadCopy(copy, first, "this alt text has a template's tag. Make that change in the page itself")
        if re.search("[\x01-\x08\x0b-\x1f\x7f-\x9f\ufffd]", text):
            raise BadCopy(copy, first, "this alt text has a character that cannot be read. Save the copy as UTF-8")
        position = last + len(tail)
        if text != _on_one_line(image.alt or "") or (not text and image.alt is None and slot.closer != "]"):
            yield image, _after_space(new, first), text


def _shared(expected: str, text: str, start: int) -> int:
    """The offset in `text` at which it stops matching `expected`, which is compared from `start` on."""
    return start + len(commonprefix([expected, text[start : start + len(expected)]]))  # noqa: RUF071


def _find_attribute(old: str, slot: Slot, start: int, copy: PageSource, new: str, position: int) -> tuple[int, str]:
    """The offset of the copy's alt attribute, which may be anywhere in the tag, and the text that has to follow it."""
    head, tail = old[: slot.start - start], old[slot.end - start :]
    if "alt" not in slot.before:  # the page has the attribute
        head = head[: [*re.finditer(_NAME, head[: len(head.rstrip("\"'"))])][-1].start()]
        tail = tail if slot.after else tail[1:]
    rest = head + tail
    differs = _shared(rest, new, position)
    tag_end = position + len(head) + len(tail.partition(">")[0])
    if differs == position + len(rest):  # the attribute was removed
        return position, rest
    names = re.compile(_NAME).finditer(new, position, differs + _LONGEST_ALT)
    first = max((name.start() for name in names if name.start() <= min(differs, tag_end)), default=None)
    if first is None:
        raise BadCopy(copy, differs)
    return first, rest[first - position :]


def _read_until(tail: str, copy: PageSource, new: str, first: int, slot: Slot) -> tuple[int, str]:
    """The offset at which the page's text `tail` resumes in the copy, and the alt text between `first` and there."""
    read = partial(_markdown_text, slot.after) if slot.closer == "]" else _attribute_text
    last = new.find(tail, first)
    if last >= 0 and (text := read(new[first:last])) is not None:
        return last, text
    # The fault is at the furthest point that matches the page, wherever on its line the alt text may end.
    start = _after_space(new, first)
    line_end = start + len(new[start : start + _LONGEST_ALT].partition("\n")[0])
    ends = [end for end in range(first, line_end) if new[end] == tail[0] and read(new[first:end]) is not None]
    raise BadCopy(copy, max((_shared(tail, new, end) for end in ends), default=start))


def _after_space(text: str, offset: int) -> int:
    return next(index for index in count(offset) if not text[index].isspace())


def _attribute_text(typed: str) -> str | None:
    """The value of an alt attribute as it was typed, or None if it may reach beyond the attribute."""
    if not (match := _ATTRIBUTE.fullmatch(typed)):
        return None if typed else ""
    value, quote = _on_one_line(next(filter(None, match.groups()), "")), typed[-1]
    has_quote = quote in "\"'" and quote in value
    looks_like_markup = re.search(rf"=\s*{re.escape(quote)}|{re.escape(quote)}\s*/?>|<[a-zA-Z/!]", value)
    if has_quote and (looks_like_markup or quote in _PUNCTUATION.sub("", _QUOTATION.sub(r"\2", value))):
        return None
    return turbohtml.parse('<img alt="{}">'.format(value.replace('"', "&quot;"))).select("img")[0].attr("alt") or ""


def _markdown_text(suffix: str, typed: str) -> str | None:
    """The plain text between an image's brackets, or None if it may reach into a link or another image.

    `suffix` is what a new text needs after it, where the old one was also the name of a reference.
    """
    from tellmore.pages.markdown import plain_text

    if not typed.endswith(suffix) or re.search(r"\n[\s>]*\n", typed):
        return None
    typed = typed.removesuffix(suffix)
    unpaired, pairs = re.sub(r"\\.", "x", typed.strip()), 1
    if "![" in unpaired:
        return None
    while pairs:
        unpaired, pairs = re.subn(r"\[[^\[\]]*\]", "x", unpaired)
    return None if re.search(r"^[\[\]]|[\[\]]$|\]\(|(?s:[\[\]].*[\[\]])", unpaired) else plain_text(_on_one_line(typed))


def _on_one_line(text: str) -> str:
    """Joins wrapped lines, without their indentation and Markdown's quote marks."""
    return re.sub(r"[ \t]*\n[\n \t>]*", " ", text).strip()
