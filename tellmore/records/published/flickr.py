"""Flickr8k's and Flickr30k's captions (Hodosh et al. 2013, Young et al. 2014) where they are not a usual table."""

import re
from collections.abc import Iterator
from pathlib import Path

from tellmore.records.files.text_files import Row, lines_of, open_text
from tellmore.runtime.errors import InputError

SOURCE = "Put captions.txt or Flickr8k.token.txt, the three Flickr_8k.*Images.txt lists and the images in one folder"
FILES = ("captions.txt", "Flickr8k.token.txt", "results_20130124.token")
_TOKEN_LINE = re.compile(r"(?P<image>[^\t#]+\.\w{3,4}(?:\.\d)?)#\d+(?:\s+(?P<caption>.*))?")
# The widespread results.csv quotes nothing, and one of its rows lacks the second bar.
_BAR_HEADER = re.compile(r"image_name\s*\|\s*comment_number\s*\|\s*comment")
_BAR_LINE = re.compile(r"(?P<image>[^|]+?)\s*\|\s*\d+\s*\|?\s*(?P<caption>.*)")


def is_flickr(first_line: str) -> bool:
    return any(pattern.fullmatch(first_line.strip()) for pattern in (_TOKEN_LINE, _BAR_HEADER))


def caption_rows(path: Path) -> Iterator[Row]:
    pattern, expected = _TOKEN_LINE, "'image.jpg#0', a tab and a caption"
    with open_text(path) as file:
        for number, line in enumerate(map(str.strip, lines_of(file, path)), 1):
            if _BAR_HEADER.fullmatch(line):
                pattern, expected = _BAR_LINE, "'image.jpg| 0| a caption'"
            elif match := pattern.fullmatch(line):
                yield Row(match.groupdict(""), f"{path}, line {number}")
            elif line:
                raise InputError(f"{path}, line {number}: expected {expected}")
