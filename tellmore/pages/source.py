"""A page's bytes and its text, kept in step so that an edit changes no other byte."""

import codecs
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import turbohtml
import webencodings

from tellmore.pages.finding import PAGE_SUFFIXES, SOURCE_SUFFIXES, PageFile, content_digest
from tellmore.pages.types import PageImage
from tellmore.runtime.errors import InputError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_XML_DECLARATION = re.compile(rb"<\?xml[^>]*encoding=[\"']([\w-]+)")
_UNDECODED = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True)
class PageSource:
    """The bytes of a page. `start` is the length of its byte order mark."""

    content: bytes
    codec: str = "utf-8"
    start: int = 0

    @cached_property
    def _exact(self) -> str:
        return self.content[self.start :].decode(self.codec, "surrogateescape")

    @cached_property
    def text(self) -> str:
        """What parsers read, and what all offsets refer to: every line ends with one line feed."""
        return _UNDECODED.sub("\ufffd", self._exact.replace("\r\n", "\n").replace("\r", "\n"))

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    @property
    def is_surely_unicode(self) -> bool:
        """A file of ASCII alone may be served in any encoding."""
        return self.codec.startswith("utf") and not self.content.isascii()

    @property
    def digests(self) -> list[str]:
        """A digest of the bytes, and one that ignores the encoding, the line ends and final line breaks."""
        return [content_digest(self.content), content_digest(self.text.rstrip("\n").encode() + b"\n")]

    def position(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1

    def offset(self, image: PageImage) -> int:
        return self.line_starts[image.line - 1] + image.column - 1

    def edited(self, edits: Iterable[tuple[int, int, str]]) -> "PageSource":
        """With each `text[start:end]` replaced. Other bytes are copied, because encoding them again may change them."""
        pairs = [match.start() - index for index, match in enumerate(re.finditer("\r\n", self._exact))]
        pieces, done, done_bytes = [self.content[: self.start]], 0, self.start
        for start, end, new in sorted(edits):
            start, end = start + bisect_left(pairs, start), end + bisect_left(pairs, end)
            kept = len(self._encode(self._exact[done:start]))
            pieces += [self.content[done_bytes : done_bytes + kept], self._encode(new)]
            done, done_bytes = end, done_bytes + kept + len(self._encode(self._exact[start:end]))
        return PageSource(b"".join([*pieces, self.content[done_bytes:]]), self.codec, self.start)

    def _encode(self, text: str) -> bytes:
        return text.encode(self.codec, "surrogateescape")


def read_source(file: PageFile) -> PageSource:
    try:
        content = file.path.read_bytes()
    except OSError as error:
        raise InputError(f"{file.path}: cannot be read: {error.strerror}") from error
    mark = next((mark for mark in _MARKS if content.startswith(mark)), b"")
    if not mark and b"\0" in content[:1024]:
        raise InputError(f"{file.path}: this is not a text file, or it is UTF-16 without a byte order mark")
    source = PageSource(content, _MARKS.get(mark) or _codec(content, file.is_markdown), len(mark))
    try:
        text = source.text
    except UnicodeError as error:
        raise InputError(f"{file.path}: not valid {source.codec.upper()}. Save the file as UTF-8") from error
    is_known = file.suffix in PAGE_SUFFIXES or file.suffix in SOURCE_SUFFIXES
    if not is_known and not re.search(r"(?i)<(!doctype html|html|img|p|div)\b", text):
        raise InputError(f"{file.path}: this is not an HTML or Markdown file")
    return source


def _codec(content: bytes, markdown: bool) -> str:
    """UTF-8 where the bytes are that, since no other text passes for it, and otherwise what a browser would choose."""
    try:
        content.decode()
    except UnicodeDecodeError:
        pass
    else:
        if b"\x1b$" not in content:  # ISO-2022-JP is ASCII with escapes
            return "utf-8"
    declared = _XML_DECLARATION.match(content)
    label = declared[1].decode() if declared and webencodings.lookup(declared[1].decode()) else None
    if markdown:  # a <meta> in it is an example, not a declaration
        content = content.replace(b"<", b" ")
    encoding = webencodings.lookup(turbohtml.parse(content, encoding=label, detect_encoding=True).encoding or "")
    return encoding.codec_info.name if encoding and encoding.name not in ("replacement", "x-user-defined") else "cp1252"
