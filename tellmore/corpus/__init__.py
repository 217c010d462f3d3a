"""Pages to corpus, corpus statistics, and images to alt text.

Each name is imported when it is first used, so that checking alt text loads no model library.
"""

from typing import TYPE_CHECKING

from tellmore.lazy_names import lazy_names

if TYPE_CHECKING:
    from tellmore.corpus.alt_text import (
        AltTextReport,
        AppliedDrafts,
        Finding,
        apply_drafts,
        check_alt_text,
        draft_alt_text,
    )
    from tellmore.corpus.building import BuiltCorpus, build_corpus
    from tellmore.corpus.describing import Candidate, Described, Descriptions, ImageInContext, describe
    from tellmore.corpus.fetching import Fetching
    from tellmore.corpus.pages import Page, PageImage, find_pages, read_page
    from tellmore.corpus.statistics import corpus_statistics

__all__ = [
    "AltTextReport",
    "AppliedDrafts",
    "BuiltCorpus",
    "Candidate",
    "Described",
    "Descriptions",
    "Fetching",
    "Finding",
    "ImageInContext",
    "Page",
    "PageImage",
    "apply_drafts",
    "build_corpus",
    "check_alt_text",
    "corpus_statistics",
    "describe",
    "draft_alt_text",
    "find_pages",
    "read_page",
]
__getattr__, __dir__ = lazy_names(
    __name__,
    alt_text=["AltTextReport", "AppliedDrafts", "Finding", "apply_drafts", "check_alt_text", "draft_alt_text"],
    building=["BuiltCorpus", "build_corpus"],
    describing=["Candidate", "Described", "Descriptions", "ImageInContext", "describe"],
    fetching=["Fetching"],
    pages=["Page", "PageImage", "find_pages", "read_page"],
    statistics=["corpus_statistics"],
)
