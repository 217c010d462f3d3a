"""Pages to corpus, corpus statistics, and images to alt text.

Each name is imported when it is first used, so that checking alt text loads no model library.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "AltTextReport": "alt_text",
    "Finding": "alt_text",
    "check_alt_text": "alt_text",
    "draft_alt_text": "alt_text",
    "BuiltCorpus": "building",
    "build_corpus": "building",
    "Candidate": "describing",
    "Described": "describing",
    "Descriptions": "describing",
    "ImageInContext": "describing",
    "describe": "describing",
    "Fetching": "fetching",
    "Page": "pages",
    "PageImage": "pages",
    "find_pages": "pages",
    "read_page": "pages",
    "corpus_statistics": "statistics",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
