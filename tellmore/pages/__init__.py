"""One reading of HTML and Markdown pages, for alt text and for corpora: each image, its caption and its paragraph."""

from tellmore.pages.finding import PageFile, find_pages
from tellmore.pages.reading import parse_page, read_page, read_pages
from tellmore.pages.types import Page, PageImage, Slot

__all__ = ["Page", "PageFile", "PageImage", "Slot", "find_pages", "parse_page", "read_page", "read_pages"]
