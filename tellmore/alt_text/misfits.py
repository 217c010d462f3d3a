"""`tellmore alt-text --verify`: existing alt text that is not about its image."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tellmore.alt_text.drafting import stored_picture
from tellmore.alt_text.looking import Glance
from tellmore.pages import Page, PageFile, PageImage
from tellmore.pages.fetching import Fetcher, Fetching
from tellmore.pages.pictures import NoPicture, Pictures
from tellmore.runtime.devices import on_device

_LONGEST_PURPOSE = 3  # words, as in "Go to homepage"


class Misfits:
    """Counts the alt texts that it `compared` with their images, and keeps the causes for those left `unverified`."""

    def __init__(self, fetcher: Fetcher | None, scratch: Path) -> None:
        self._fetcher, self._scratch, self._glance = fetcher, scratch, Glance()
        self.compared, self.unverified = 0, list[str]()

    def __call__(self, file: PageFile, page: Page, image: PageImage) -> bool:
        """A button's or a link's text may rightly say what it does, and not what it shows."""
        text = image.label or image.alt or ""
        is_control = image.alone_in_link and len(text.split()) <= _LONGEST_PURPOSE
        if image.kind != "image" or image.templated or is_control or (image.size and image.incidental):
            return False
        picture: Path | NoPicture = NoPicture(f"its language is {image.language!r}, and the model reads English")
        if (image.language or "en")[:2].lower() == "en":
            picture = stored_picture(Pictures(page, file, self._fetcher), image.addresses, self._scratch)
        if isinstance(picture, NoPicture):
            self.unverified.append(f"{file.path}:{image.line}:{image.column}: not compared with its image: {picture}")
            return False
        self.compared += 1
        return not self._glance.fits(picture, text, image.caption)


@contextmanager
def looking_for_misfits(fetching: Fetching | None, device: str | None) -> Iterator[Misfits]:
    with Fetcher(fetching or Fetching()) as fetcher, TemporaryDirectory() as scratch, on_device(device):
        yield Misfits(fetcher if fetching else None, Path(scratch))
