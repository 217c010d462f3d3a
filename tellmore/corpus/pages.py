"""The earlier address of `tellmore.pages`."""

from tellmore.pages import Page, PageFile, PageImage, Slot, find_pages, parse_page, read_page, read_pages

__all__ = ["Page", "PageFile", "PageImage", "Slot", "find_pages", "parse_page", "read_page", "read_pages"]
