"""The picture behind a page's image: from the site's folder, from the page itself, or from the web."""

import base64
import io
import os
import re
import struct
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes
from xml.etree import ElementTree

from PIL import Image

from tellmore.pages import Page, PageFile
from tellmore.pages.addresses import absolute, parts_of
from tellmore.pages.fetching import Fetcher, FetchError
from tellmore.runtime.images import as_viewed
from tellmore.runtime.storage import digest, file_digest

_WEB_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP", "ICO", "TIFF")  # not EPS, for which Pillow runs a program
_SVG_SIDE = 512
# Site generators serve these folders' content from the root.
_STATIC_FOLDERS = ("", "static", "public")
_SITE_PREFIX = re.compile(r"^(\{\{-?\s*site\.(base)?url\s*-?\}\})+/?")
_URL_FILTER = re.compile(r"^\{\{\s*[\"']/?([^\"']+)[\"']\s*\|\s*(relative|absolute)_url\s*\}\}$")
_WIKIMEDIA_THUMBNAIL = re.compile(
    r"^(https?://(?:upload|thumb)\.wikimedia\.org/[^?#]+/thumb/[^?#]+/(?:[a-z][a-z0-9-]*?-)?)\d+(?=px-)"
)
_WIKIMEDIA_WIDTHS = (330, 500, 960, 1280, 1920, 3840)  # it refuses widths in between, which older pages use


class NoPicture(Exception):
    """The message says why. `lasting` is false where a later run may succeed."""

    def __init__(self, cause: str, *, lasting: bool = True) -> None:
        super().__init__(cause)
        self.lasting = lasting


@dataclass(frozen=True)
class Pictures:
    """Opens the images of one page. Without `file` none is read from disk, and without `fetcher` none is fetched."""

    page: Page
    file: PageFile | None
    fetcher: Fetcher | None

    def open(self, addresses: Sequence[str], width: int = 0) -> Image.Image:
        """Opens the first address that gives an image. Wikimedia is asked for a thumbnail of at least `width`."""
        failures: list[NoPicture] = []
        for address in addresses:
            try:
                return _decode(self._content(address, width))
            except NoPicture as error:
                if not error.lasting:
                    raise
                failures.append(error)
        raise failures[0] if failures else NoPicture("the image has no address")

    def place(self, address: str) -> Path | str:
        """The file in the site's folder, or else the address made as absolute as the page allows."""
        with suppress(NoPicture):
            if path := self._path(address):
                return path
        return absolute(address, absolute(self.page.base or "", self.page.url))

    def key(self, addresses: Sequence[str]) -> str:
        """A name for what `open` would find, which changes when a local file does."""
        parts = []
        for place in map(self.place, addresses):
            try:
                parts.append(file_digest(place) if isinstance(place, Path) else place)
            except OSError:  # `open` says why
                parts.append("")
        return digest(parts)

    def url(self, address: str) -> str | None:
        """Where the image is on the web, unless it is a file of the site's folder."""
        place = self.place(address)
        return place if isinstance(place, str) and parts_of(place).scheme in ("http", "https") else None

    def _path(self, address: str) -> Path | None:
        """None for an address that is not local."""
        address = _URL_FILTER.sub(r"/\1", _SITE_PREFIX.sub("/", address))
        parts, base = parts_of(address), parts_of(self.page.base or "")
        if self.file is None or parts.netloc or parts.scheme not in ("", "file"):
            return None
        written = parts.path
        if not written.startswith("/"):
            written = base.path[: base.path.rfind("/") + 1] + written
        if parts.scheme == "file":
            starts = [Path("/")]
        elif written.startswith("/"):
            starts = [self.file.root / folder for folder in _STATIC_FOLDERS]
        else:
            starts = [self.file.folder]
        names = (unquote(written, errors="surrogateescape"), written)
        try:
            paths = [Path(os.path.realpath(start / name.lstrip("/"))) for start in starts for name in names]
            found = next((path for path in paths if path.is_relative_to(self.file.root) and path.is_file()), None)
        except (OSError, ValueError) as error:  # too long a name, or a NUL in it
            raise NoPicture("the image's address is not a possible file name") from error
        if found:
            return found
        if not paths[0].is_relative_to(self.file.root):
            raise NoPicture("the image is outside the site's folder. If the site starts higher up, give --root")
        raise NoPicture("the image's file is not there")

    def _content(self, address: str, width: int) -> bytes:
        if address[:5].lower() == "data:":
            return _embedded(address)
        if (url := self.url(address)) is None:
            if (path := self._path(address)) is None:
                raise NoPicture("the image's address is neither a local path nor http or https")
            try:
                return path.read_bytes()
            except OSError as error:
                raise NoPicture(f"the image cannot be read: {error.strerror}") from error
        if self.fetcher is None:
            self._path(address)  # a local file that is absent is the better explanation
            raise NoPicture("the image is remote. Give --fetch to download it")
        try:
            return _fetch(self.fetcher, url, width)
        except FetchError as error:
            raise NoPicture(f"the image was not fetched: {error}", lasting=error.lasting) from error


def standard_thumbnail(url: str, width: int) -> str:
    """The address of a Wikimedia thumbnail in the first served width from `width` up. Other addresses stay."""
    served = next((served for served in _WIKIMEDIA_WIDTHS if served >= width), _WIKIMEDIA_WIDTHS[-1])
    return _WIKIMEDIA_THUMBNAIL.sub(rf"\g<1>{served}", url)


def _fetch(fetcher: Fetcher, url: str, width: int) -> bytes:
    if (standard := standard_thumbnail(url, width)) != url:
        try:
            return fetcher.get(standard)
        except FetchError as error:
            if not error.lasting:
                raise
    return fetcher.get(url)


def _embedded(address: str) -> bytes:
    kind, _, content = address.partition(",")
    try:
        raw = unquote_to_bytes(content)
        return base64.b64decode(raw + b"==") if kind.lower().endswith("base64") else raw
    except ValueError as error:
        raise NoPicture("the image's data: address is damaged") from error


def _decode(content: bytes) -> Image.Image:
    try:
        if content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            content = _draw_svg(content)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(io.BytesIO(content), formats=_WEB_FORMATS) as image:
                image.load()
                return as_viewed(image)
    except Image.UnidentifiedImageError as error:
        raise NoPicture("the file is not an image in a known format") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise NoPicture("the image has too many pixels") from error
    except (OSError, ValueError, SyntaxError, EOFError, LookupError, RecursionError, struct.error) as error:
        raise NoPicture(f"the image is damaged: {error}") from error


def _draw_svg(content: bytes) -> bytes:
    """As a browser draws an SVG in `<img>`: without the files that it refers to, which could lie anywhere."""
    import resvg_py

    if b"<svg" not in content or re.search(rb"(?i)<html\b", content[: content.index(b"<svg")]):
        raise Image.UnidentifiedImageError
    root = ElementTree.fromstring(content.lstrip())
    for element in root.iter():
        for name, value in element.items():
            if name.rpartition("}")[2] == "href" and not re.match(r"#[^/\\]*$|data:image/[\w+.;=-]+,", value):
                del element.attrib[name]
    drawing = ElementTree.tostring(root, encoding="unicode")
    return resvg_py.svg_to_bytes(drawing, width=_SVG_SIDE, height=_SVG_SIDE, dpi=96)
