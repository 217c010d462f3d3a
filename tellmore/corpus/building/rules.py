"""Which images enter a corpus: the rules of Kreiss et al. (2022, section 3.2)."""

import re
from dataclasses import dataclass
from enum import StrEnum

from tellmore.pages import PageImage, faults
from tellmore.pages.addresses import parts_of

FEWEST_CHARACTERS, FEWEST_WORDS = 3, 20
_FOOTNOTE_MARK = re.compile(
    r"(?<!\s)\s*\[(?:\^\w+|[1-9]\d{0,2}|(?:note|nb|n|fn) ?\d+|(?:citation|clarification|verification|page) needed)\]"
    r"(?::\s?\d+(?:–\d+)?)?|(?<=\S)\[[a-z]\](?!\w)"
)
_WIKIPEDIA_UPLOAD = re.compile(r"(https?:)?//[^/]+/wikipedia/[a-z-]+/(thumb/)?[0-9a-f]/[0-9a-f]{2}/")
# Chinese, Japanese and Thai put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_TOKEN = re.compile(r"[^\s!-/:-@\[-^`{-~“”‘’«»…–—]+(?:(?:[-/]|(?<=\d)[.,:](?=\d))\w+)*|(?<=\w)['’]\w+|\S")


class Rule(StrEnum):
    """Why an image is dropped. It counts under the first rule that it breaks."""

    VIDEO = "video"
    NO_CAPTION = "no caption"
    NO_ALT = "no alt text"
    SHORT = f"caption or alt text under {FEWEST_CHARACTERS} characters"
    POINTER = "alt text points to the caption"
    FILLER = "alt text is a filler"
    FILE_NAME = "alt text is the file name"
    NO_PARAGRAPH = f"no following paragraph of {FEWEST_WORDS} words"
    NOT_ON_COMMONS = "not on Wikimedia Commons"
    NO_PICTURE = "image missing or unreadable"
    NOT_FETCHED = "image not fetched this time"


@dataclass(frozen=True)
class Texts:
    description: str
    caption: str
    context: str


def curate(image: PageImage, *, from_wikipedia: bool, commons_only: bool) -> Texts | Rule:
    from_wikipedia = from_wikipedia or any(map(_WIKIPEDIA_UPLOAD.match, image.addresses))
    description, caption = clean(image.alt or ""), clean(image.caption or "")
    context = next((text for text in map(clean, image.following) if _word_count(text) >= FEWEST_WORDS), "")
    broken = {
        Rule.VIDEO: image.kind == "video",
        Rule.NO_CAPTION: not caption,
        Rule.NO_ALT: not description or image.templated,
        Rule.SHORT: min(len(description), len(caption)) < FEWEST_CHARACTERS,
        Rule.POINTER: faults.points_to_caption(description),
        Rule.FILLER: faults.is_filler(description) and not faults.is_file_name(description, ()),
        Rule.FILE_NAME: faults.is_file_name(description, image.addresses),
        Rule.NO_PARAGRAPH: not context,
        Rule.NOT_ON_COMMONS: commons_only and from_wikipedia and not is_on_commons(image),
    }
    return next((rule for rule, is_broken in broken.items() if is_broken), None) or Texts(description, caption, context)


def is_on_commons(image: PageImage) -> bool:
    """Commons' files are served from `/wikipedia/commons/`, and a wiki's own, often non-free, from `/wikipedia/en/`."""
    in_path = any("/commons/" in parts_of(address).path for address in image.addresses)
    return in_path or parts_of(image.file_page or "").hostname == "commons.wikimedia.org"


def clean(text: str) -> str:
    """Without the footnote marks that are written as plain text. Those in markup never reach this far."""
    return " ".join(_FOOTNOTE_MARK.sub("", text).split())


def tokens(text: str) -> list[str]:
    """Cased words and punctuation marks, as the published corpus has beside each text."""
    return _TOKEN.findall(text)


def _word_count(text: str) -> int:
    spaced, characters = _UNSPACED.subn(" ", text)
    return sum(any(map(str.isalnum, word)) for word in spaced.split()) + characters // 2
