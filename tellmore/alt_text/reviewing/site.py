"""The site as it is now: which image is which, and where a recorded place has got to."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from tellmore.alt_text.drafting import stored_picture
from tellmore.alt_text.reviewing.decisions import Item, Place
from tellmore.pages import Page, PageFile, PageImage, parse_page
from tellmore.pages.fetching import Fetcher
from tellmore.pages.pictures import NoPicture, Pictures
from tellmore.pages.source import PageSource, read_source
from tellmore.pages.templating import has_code
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest, file_digest


def page_name(file: PageFile) -> str:
    return file.name.as_posix().encode(errors="backslashreplace").decode()


@dataclass(frozen=True)
class OpenPage:
    """A page with the `uses` of each image, by the image's key."""

    file: PageFile
    source: PageSource
    page: Page
    uses: Mapping[str, Sequence[PageImage]]

    @classmethod
    def of(cls, file: PageFile, source: PageSource, page: Page) -> "OpenPage":
        pictures, uses = Pictures(page, file, None), defaultdict(list)
        images = [image for image in page.images if image.kind != "video"]
        totals, seen = Counter(image.addresses for image in images), Counter[object]()
        for image in images:
            seen[image.addresses] += 1
            turn = None if image.addresses else (seen[()], totals[()])  # each icon may be another
            key = _identity(pictures, image) or digest([page_name(file), image.addresses, turn])
            uses[f"i{key[:16]}"].append(image)  # with a letter, so that no spreadsheet takes it for a number
        return cls(file, source, page, dict(uses))

    @cached_property
    def twins(self) -> Mapping[str, Sequence[str]]:
        """For each image, a digest of the text around each of its uses."""
        return {key: [digest([use.caption, use.paragraph])[:8] for use in uses] for key, uses in self.uses.items()}

    def find(self, place: Place) -> PageImage | None:
        """The use of the image that is certainly this place: the only one, or the one that has the same text around."""
        then, now = place.twins.split(), self.twins.get(place.image, ())
        if then == now or len(then) == len(now) == 1:
            return self.uses[place.image][place.position]
        own = then[place.position]
        return self.uses[place.image][now.index(own)] if then.count(own) == now.count(own) == 1 else None


def _identity(pictures: Pictures, image: PageImage) -> str | None:
    """A file is known by its content, so a copy is the same image and a replacement is not."""
    for address in image.addresses:
        if isinstance(place := pictures.place(address), Path):
            with suppress(OSError):
                state = place.stat()
                return _content_digest(place, state.st_size, state.st_mtime_ns)
        elif place.lower().startswith(("http:", "https:", "data:")) and not has_code(address):
            return digest(place)
    return None


@lru_cache(1 << 14)
def _content_digest(path: Path, *_: int) -> str:
    return file_digest(path)


class Site:
    """The pages that were named. `scratch` takes the pictures that are opened, each without its metadata."""

    def __init__(self, files: Iterable[PageFile], scratch: Path, fetcher: Fetcher | None = None) -> None:
        self.files, self._scratch, self._fetcher = {page_name(file): file for file in files}, scratch, fetcher
        self._lock, self._pictures, self._recent = threading.Lock(), dict[str, Path](), lru_cache(4)(self._parsed)

    def page(self, name: str) -> OpenPage:
        if name not in self.files:
            raise InputError(
                "it is not among the pages given. If it is gone, start the review, and end any exception for it"
            )
        return self._parsed(name, read_source(self.files[name]))

    def _parsed(self, name: str, source: PageSource) -> OpenPage:
        return OpenPage.of(self.files[name], source, parse_page(replace(source), self.files[name]))

    def image(self, item: Item) -> tuple[OpenPage, PageImage]:
        """A use of the image, in its main place if that is still there."""
        for place in (item.main_place, *item.places):
            with suppress(InputError, KeyError):
                page = self._recent(place.page, read_source(self.files[place.page]))
                return page, page.find(place) or page.uses[item.key][0]
        raise NoPicture("no page shows this image any more")

    def picture(self, item: Item) -> Path:
        if item.key not in self._pictures:
            page, image = self.image(item)
            with self._lock:
                found = stored_picture(Pictures(page.page, page.file, self._fetcher), image.addresses, self._scratch)
            if isinstance(found, NoPicture):
                raise found
            self._pictures[item.key] = found
        return self._pictures[item.key]
