"""What a page says about its images."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Slot:
    """The characters of a page that hold an alt text, or the place where one belongs.

    `before` and `after` are what a new text needs around it, such as ` alt="` and `"`. `closer` is the character that
    would end it: a quotation mark in HTML, and `]` in Markdown.
    """

    start: int
    end: int
    closer: str
    before: str = ""
    after: str = ""


@dataclass(frozen=True)
class Credit:
    """The terms under which an image is shown: the name and address of its licence, and who made it."""

    name: str | None
    url: str | None
    author: str | None


@dataclass(frozen=True)
class PageImage:
    """An image where it stands in a page. Lines and columns count from 1.

    Attributes:
        kind: `graphic` is any other element with `role="img"`, such as inline SVG, which takes no alt attribute.
        addresses: Where the picture can be had, best first, as the page writes them.
        alt: None where there is no alt attribute, and for Markdown's `![](...)`.
        label: The name from `aria-labelledby` or `aria-label`, which a screen reader prefers to `alt`.
        hidden_by: The attribute that hides it from screen readers, such as `role="presentation"`.
        templated: A template fills in the alt text, so the page does not show what it will be.
        alone_in_link: Nothing else names the link or button around it.
        paragraph: The text that it stands in, or else the nearest paragraph.
        following: The next paragraph, and a few after that, up to a heading or a captioned image.
        size: The longer side in pixels, where the page states one.
        incidental: It belongs to the site's navigation, or is an icon, a formula or a copy for `noscript`.
        file_page: A wiki's page about the image's file.
        unseen: Nobody meets it, as it is hidden from sight too, or is a tracking pixel.
        downloads: It stands in a link that downloads a file, whose name is then worth saying.
        ignored: It or an element around it has the attribute `data-tellmore-ignore`.
        language: What the nearest `lang` attribute says.
    """

    line: int
    column: int
    kind: Literal["image", "video", "graphic"]
    addresses: tuple[str, ...]
    alt: str | None
    label: str | None
    hidden_by: str | None
    templated: bool
    alone_in_link: bool
    caption: str | None
    paragraph: str | None
    following: tuple[str, ...]
    size: int | None
    incidental: bool
    file_page: str | None
    license: Credit | None
    slot: Slot | None
    unseen: bool = False
    downloads: bool = False
    language: str | None = None
    ignored: bool = False

    @property
    def src(self) -> str:
        """The first address, without the content of a `data:` address."""
        first = self.addresses[0] if self.addresses else ""
        return first.partition(",")[0][:40] + ",..." if first[:5].lower() == "data:" else first


@dataclass(frozen=True)
class Page:
    """The title, address and images of a page.

    `url` is where the page says that it lives, `base` its `<base href>`, and `text_license` covers its text only.

    `spaced` has the line and the address of each Markdown image that is none, because its address has a bare space.
    """

    title: str | None
    url: str | None
    base: str | None
    text_license: str | None
    from_wikipedia: bool
    images: tuple[PageImage, ...]
    spaced: tuple[tuple[int, str], ...] = ()
