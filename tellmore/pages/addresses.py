"""The addresses under which an element offers its picture."""

import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

from turbohtml import Element

_LAZY = ("data-src", "data-lazy-src", "data-original", "data-lazy")
_BOUND = (":src", "v-bind:src", "[src]", "th:src")
_LAZY_SETS = ("data-srcset", "data-lazy-srcset")
# An address may hold commas. One ends at white space, or at a comma that white space follows.
_CANDIDATE = re.compile(r"([^\s,](?:\S*[^\s,])?)(?:,+(?=\s|$)|\s+(\d+(?:\.\d+)?)?[^,]*|$)")
_MOST_IN_PICTURE = 100  # nodes. One that is never closed holds the rest of the page
_WIKI_THUMBNAIL = re.compile(r"/thumb/[0-9a-f]/[0-9a-f]{2}/([^/]+)/[^/]+$")


def addresses_of(element: Element) -> tuple[str, ...]:
    """Best first. Where a script loads the picture later, `src` is only a placeholder and is left out."""
    if element.tag == "video":
        sources = (source.attr("src") for source in element.select("source"))
        return tuple(filter(None, (element.attr("poster"), element.attr("src"), *sources)))
    lazy = [*(element.attr(name) for name in _LAZY), *_candidates(element, *_LAZY_SETS)]
    own = lazy if any(lazy) else [element.attr("src"), *_candidates(element, "srcset")]
    own += [f"{{{code}}}" for name in _BOUND if (code := element.attr(name))]
    picture = element.closest("picture")
    for source in islice(picture.descendants, _MOST_IN_PICTURE) if picture else ():
        if isinstance(source, Element) and source.tag == "source":
            own += _candidates(source, *_LAZY_SETS, "srcset")
    found = dict.fromkeys(re.sub("[\t\n]", "", address.strip()) for address in own if address and address.strip())
    return tuple(sorted(found, key=lambda address: address[:5].lower() == "data:"))


def _candidates(element: Element, *attributes: str) -> Iterator[str]:
    for name in attributes:
        candidates = _CANDIDATE.findall(element.attr(name) or "")
        yield from (address for address, size in sorted(candidates, key=lambda pair: -float(pair[1] or 1)))


def parts_of(address: str) -> SplitResult:
    """`urlsplit`, for which a malformed address has no parts."""
    try:
        return urlsplit(address.replace("\\", "/"))
    except ValueError:
        return urlsplit("")


def absolute(address: str, base: str | None) -> str:
    """As a browser at `base` would read it. With no scheme to inherit, `//host/path` is https."""
    try:
        joined = urljoin(base or "", address)
    except ValueError:
        return address
    return f"https:{joined}" if joined.startswith("//") else joined


def file_name(address: str) -> str:
    """The last part of the path. For a MediaWiki thumbnail, the name of the file that it was made from."""
    parts = parts_of(address)
    if parts.scheme == "data":
        return ""
    original = _WIKI_THUMBNAIL.search(parts.path)
    return unquote(original[1]) if original else re.sub(r"^\d+px-", "", unquote(parts.path.rpartition("/")[2]))
