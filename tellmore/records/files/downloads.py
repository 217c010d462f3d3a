"""Fetching one large file: with progress, resuming where it stopped, and never keeping a web page in its place."""

import json
import logging
import re
import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import httpx2
import turbohtml
from huggingface_hub.utils import tqdm

from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import write_json

_log = logging.getLogger(__name__)
PAUSES = (1.0, 3.0)  # seconds before each further try that follows one without progress
_TIMEOUT = httpx2.Timeout(60, connect=15)
_MOST_PAGES = 3
_LARGEST_PAGE = 1 << 20
_PAGE_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|!--|\?xml)", re.IGNORECASE)
_QUOTA = re.compile("quota|too many users", re.IGNORECASE)


class DownloadError(InputError):
    """A file that could not be had. The message is the cause alone."""


class _Interrupted(DownloadError):
    """A failure that another try may get past."""


def download(url: str, path: Path, check: Callable[[Path], None]) -> None:
    """Fetches `url`. It becomes `path` only when it is whole and `check` has raised no `InputError` for it."""
    part = _Part(path)
    pauses, furthest = iter(PAUSES), part.size
    with httpx2.Client(follow_redirects=True, timeout=_TIMEOUT) as client:
        while True:
            try:
                _fetch(client, url, part)
                break
            except _Interrupted as error:
                if part.size > furthest:
                    pauses, furthest = iter(PAUSES), part.size
                elif (pause := next(pauses, None)) is not None:
                    time.sleep(pause)
                else:
                    kept = f". The first {part.size:,} bytes are kept for the next try" if part.size else ""
                    raise DownloadError(f"{error}{kept}") from error
    try:
        check(part.file)
        part.file.replace(path)
    except InputError as error:
        part.discard()
        cause = str(error).replace(str(part.file), path.name)
        raise DownloadError(f"what arrived is not that file, and was deleted ({cause})") from error
    part.discard()


class _Part:
    """The bytes so far, and the version of the remote file that they belong to."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        self.file, self.note = (path.with_name(f".{path.name}.{suffix}") for suffix in ("part", "version"))

    @property
    def size(self) -> int:
        return self.file.stat().st_size if self.file.is_file() and self.note.is_file() else 0

    def belongs_to(self, version: dict[str, object]) -> bool:
        return self.note.is_file() and json.loads(self.note.read_bytes()) == version

    def begin(self, version: dict[str, object]) -> None:
        self.file.unlink(missing_ok=True)
        write_json(self.note, version)

    def discard(self) -> None:
        self.file.unlink(missing_ok=True)
        self.note.unlink(missing_ok=True)


def _fetch(client: httpx2.Client, url: str, part: _Part) -> None:
    """Follows Google Drive's confirmation pages to the file."""
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={part.size}-"} if part.size else {})
    try:
        for _ in range(_MOST_PAGES):
            with client.stream("GET", url, headers=headers) as response:
                if response.status_code == 416:
                    part.discard()
                    raise _Interrupted("the server would not continue the download")
                if response.status_code in (408, 429) or response.is_server_error:
                    raise _Interrupted(_refusal(response))
                chunks = response.iter_bytes()
                first = next(chunks, b"")
                is_html = "html" in response.headers.get("Content-Type", "") or _PAGE_START.match(first)
                if response.status_code == 206 or (response.status_code == 200 and not is_html):
                    return _receive(response, chain([first], chunks), part)
                url = _way_on(response, _page_text(chain([first], chunks)))
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        raise DownloadError(f"{httpx2.URL(url).host} cannot be reached ({error})") from error
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, httpx2.TooManyRedirects) as error:
        raise DownloadError(f"{url} leads to no file ({error})") from error
    except httpx2.HTTPError as error:
        raise _Interrupted(f"the connection broke ({error})") from error
    raise DownloadError("the server kept asking for confirmation")


def _receive(response: httpx2.Response, chunks: Iterator[bytes], part: _Part) -> None:
    start, total = _span(response)
    headers = response.headers
    version: dict[str, object] = {"format": 1, "size": total, "tag": headers.get("ETag", headers.get("Last-Modified"))}
    if start == 0:
        part.begin(version)
    elif start != part.size or not part.belongs_to(version):
        part.discard()
        raise _Interrupted("the file changed on the server during the download")
    size = f" ({total / 1e6:,.1f} MB)" if total else ""
    _log.info("%s %s%s", "Resuming" if start else "Downloading", part.name, size)
    # The Hub client's bar, unlike the commands', also shows in a notebook.
    with (
        part.file.open("ab") as file,
        tqdm(desc=part.name, initial=start, total=total, unit="B", unit_scale=True) as bar,
    ):
        for chunk in chunks:
            bar.update(file.write(chunk))
    if total is not None and part.size != total:
        raise _Interrupted(f"{part.size:,} of {total:,} bytes arrived")


def _span(response: httpx2.Response) -> tuple[int, int | None]:
    """Where in the file the answer starts, and the file's size if the server states it."""
    if response.status_code == 206:
        span = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("Content-Range", ""))
        return (int(span[1]), None if span[2] == "*" else int(span[2])) if span else (-1, None)
    length = response.headers.get("Content-Length", "")
    is_plain = response.headers.get("Content-Encoding", "identity") == "identity"
    return 0, int(length) if length.isdigit() and is_plain else None


def _page_text(chunks: Iterator[bytes]) -> str:
    page = bytearray()
    for chunk in chunks:
        page += chunk
        if len(page) > _LARGEST_PAGE:
            break
    return page.decode(errors="replace")


def _way_on(response: httpx2.Response, page: str) -> str:
    """The address that a confirmation page leads to. Any other page is an error."""
    document = turbohtml.parse(page if response.is_success else "")
    if (form := document.select_one("form#download-form, form#downloadForm")) is not None:
        fields = {str(field.attr("name")): field.attr("value") or "" for field in form.select("input[name]")}
        return str(response.url.join(form.attr("action") or "").copy_merge_params(fields))
    if (link := document.select_one('a[href*="confirm="]')) is not None:  # as older pages have it
        return str(response.url.join(str(link.attr("href"))))
    if _QUOTA.search(page):
        raise DownloadError("its download quota is used up, which can last a day")
    raise DownloadError("the server sent a web page in its place" if response.is_success else _refusal(response))


def _refusal(response: httpx2.Response) -> str:
    return f"the server answered {response.status_code} {response.reason_phrase}"
