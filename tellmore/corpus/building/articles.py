"""Saved pages and fetched titles, as one kind of thing."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from tellmore.corpus.building.wikipedia import NoSuchArticle, Wikipedia
from tellmore.pages import Page, PageFile, parse_page, read_pages
from tellmore.pages.source import PageSource
from tellmore.runtime.storage import digest

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Article:
    """`source` is a URL or a relative path. `file` is None for an article from the API."""

    id: str
    source: str
    page: Page
    file: PageFile | None = None
    revision: int | None = None


def saved_articles(files: Iterable[PageFile], skipped: list[str]) -> Iterator[Article]:
    """Named by their titles. Where a site gives several pages one title, the later ones are named by their paths."""
    taken: set[str | None] = {None, ""}
    for file, _, page in read_pages(files, skipped):
        path = file.name.as_posix().encode(errors="replace").decode()
        title = page.title if page.from_wikipedia or page.title not in taken else None
        taken.add(title)
        yield Article(title or path, page.url or path, page, file)


def fetched_articles(titles: Iterable[str], wikipedia: Wikipedia, skipped: list[str]) -> Iterator[Article]:
    for title in titles:
        try:
            found = wikipedia.article(title)
        except NoSuchArticle as error:
            _log.warning("left out: %s", error)
            skipped.append(str(error))
        else:
            page = parse_page(PageSource(found.html.encode()))
            page = replace(page, url=found.url, from_wikipedia=True)
            yield Article(found.title, found.url, page, revision=found.revision)


def each_once(articles: Iterable[Article]) -> Iterator[Article]:
    """Two titles may redirect to one article, and one page may have been saved twice."""
    seen = set()
    for article in articles:
        key = digest([article.source, [(image.alt, image.caption) for image in article.page.images]])
        if key not in seen:
            seen.add(key)
            yield article
