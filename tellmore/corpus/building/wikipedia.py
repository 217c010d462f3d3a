"""Articles and image licences from MediaWiki's Action API. Each answer is kept, so a stopped build asks only once."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote, urlencode

import turbohtml

from tellmore.pages.addresses import absolute, parts_of
from tellmore.pages.fetching import Fetcher, FetchError
from tellmore.pages.text import text_of
from tellmore.pages.types import Credit
from tellmore.records.files.text_files import open_text
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest, write_text

_COMMON = {"format": "json", "formatversion": 2, "maxlag": 5}
_BUSY_CODES = ("maxlag", "ratelimited")
_TITLE_CODES = ("missingtitle", "invalidtitle", "pagecannotexist", "permissiondenied", "missingcontent")
_LICENSE_FIELDS = ("LicenseShortName", "LicenseUrl", "Artist")
_FILES_AT_ONCE = 10  # the API allows 50 titles, but asks for few where `extmetadata` is wanted
_CACHE_FORMAT = 1
_Found = TypeVar("_Found")


class NoSuchArticle(Exception):
    pass


@dataclass(frozen=True)
class WikiArticle:
    title: str
    url: str
    revision: int | None
    html: str


def api_address(language: str, api: str | None) -> str:
    if api is None:
        if not re.fullmatch(r"[a-z]{2,12}(-[a-z]+){0,2}", language):
            raise InputError(f"{language!r} is not the code of a Wikipedia, such as en, de or zh-yue")
        return f"https://{language}.wikipedia.org/w/api.php"
    if parts_of(api).scheme not in ("http", "https") or not parts_of(api).netloc:
        raise InputError(f"the API's address must be like https://en.wikipedia.org/w/api.php, not {api!r}")
    return api


def read_titles(path: Path) -> list[str]:
    """One title a line. No title can start with `#`, so such a line is a comment."""
    with open_text(path) as file:
        titles = [title for line in file if (title := line.strip()) and not title.startswith("#")]
    if not titles:
        raise InputError(f"{path}: there is no title in this file")
    return titles


def plain_title(title: str) -> str:
    """From a title, or an article's address, with or without a section."""
    if re.match(r"https?://[^/]+/wiki/", title):
        title = unquote(parts_of(title).path.removeprefix("/wiki/"))
    return " ".join(title.partition("#")[0].replace("_", " ").split())


class Wikipedia:
    def __init__(self, api: str, fetcher: Fetcher, cache: Path) -> None:
        self._api, self._fetcher, self._cache = api, fetcher, cache

    def article(self, title: str) -> WikiArticle:
        """After any redirect."""

        def read(parsed: dict[str, Any]) -> WikiArticle:
            name, html, revision = parsed.get("title") or title, parsed.get("text"), parsed.get("revid")
            if isinstance(html, dict):  # a wiki that is too old for `formatversion`
                html = html.get("*")
            if not isinstance(html, str):
                raise NoSuchArticle(f"{title!r}: the answer holds no text")
            html = html.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair
            return WikiArticle(name, self.page_url(name), revision if type(revision) is int else None, html)

        return self._ask(read, action="parse", page=title, prop="text|revid", redirects=1, disableeditsection=1)

    def page_url(self, title: str) -> str:
        return absolute("/wiki/" + quote(title.replace(" ", "_"), safe=":/(),"), self._api)

    def licenses(self, files: Iterable[str]) -> dict[str, Credit]:
        """By file name, for the files that have one."""
        names = sorted({name for name in files if name and "|" not in name})
        found: dict[str, Credit] = {}
        for start in range(0, len(names), _FILES_AT_ONCE):
            batch = names[start : start + _FILES_AT_ONCE]
            by_file = self._ask(
                _licenses,
                action="query",
                prop="imageinfo",
                titles="|".join(f"File:{name}" for name in batch),
                iiprop="extmetadata",
                iiextmetadatafilter="|".join(_LICENSE_FIELDS),
            )
            found |= {name: terms for name in batch if (terms := by_file.get(_file_key(name)))}
        return found

    def _ask(self, read: Callable[[dict[str, Any]], _Found], **parameters: object) -> _Found:
        """Only an answer that could be `read` is kept."""
        url = self._api + ("&" if "?" in self._api else "?") + urlencode({**parameters, **_COMMON})
        kept = self._cache / f"{digest([_CACHE_FORMAT, url])}.json"
        subject = repr(parameters.get("page") or parameters.get("titles"))
        earlier = _parse(kept.read_bytes()) if kept.is_file() else None
        answer = earlier or self._fetch(url, subject, is_page="page" in parameters)
        try:
            found = read(answer[str(parameters["action"])])
        except (AttributeError, LookupError, TypeError, UnicodeError) as error:
            raise InputError(
                f"{self._api}, asked for {subject}: this is not an answer of MediaWiki's api.php"
            ) from error
        if not earlier:
            write_text(kept, json.dumps(answer))
        return found

    def _fetch(self, url: str, subject: str, *, is_page: bool) -> dict[str, Any]:
        try:
            answer = _parse(self._fetcher.get(url, lambda body: _error(_parse(body)).get("code") in _BUSY_CODES))
        except FetchError as error:
            advice = "" if error.lasting else ". What was fetched is kept: run the same command again to continue"
            raise InputError(f"{self._api}, asked for {subject}: {error}{advice}") from error
        if refusal := _error(answer):
            cause = f"{subject}: {refusal.get('info', refusal.get('code'))!r}"
            if refusal.get("code") in _TITLE_CODES and is_page:
                raise NoSuchArticle(cause)
            raise InputError(f"{self._api} refused {cause}")
        return answer


def _parse(body: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return answer if isinstance(answer, dict) else {}


def _error(answer: Mapping[str, Any]) -> dict[str, Any]:
    return error if isinstance(error := answer.get("error"), dict) else {}


def _file_key(name: str) -> str:
    """MediaWiki answers with spaces for underscores and a capital first letter."""
    return (name[:1].upper() + name[1:]).replace("_", " ")


def _licenses(query: Mapping[str, Any]) -> dict[str, Credit | None]:
    pages = query.get("pages", [])
    listed = pages.values() if isinstance(pages, dict) else pages
    return {_file_key(page.get("title", "").partition(":")[2]): _license(page) for page in listed}


def _license(page: Mapping[str, Any]) -> Credit | None:
    """A file on Commons is `missing` from the wiki that is asked, and still has `imageinfo`. Values are HTML."""
    metadata = (page.get("imageinfo") or [{}])[0].get("extmetadata") or {}
    values = [str(metadata.get(field, {}).get("value", "")).encode(errors="replace") for field in _LICENSE_FIELDS]
    name, url, author = (text_of(turbohtml.parse_fragment(value.decode())) or None for value in values)
    return Credit(name, url, author) if name or url or author else None
