"""HTTP that says who it is, keeps to a rate, obeys `Retry-After`, and gives no server unlimited time or memory."""

import logging
import math
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING, Self

from tellmore import __version__
from tellmore.runtime.errors import InputError

if TYPE_CHECKING:
    import httpx2

_log = logging.getLogger(__name__)
_REDIRECTS = 5
_REFUSED_CONNECTIONS = 3
_BUSY = frozenset({408, 429, 500, 502, 503, 504})
# Wikimedia counts a client's requests to all its sites together, and allows more if the User-Agent has a contact.
_WIKIMEDIA = re.compile(
    r"(^|\.)(wiki(pedia|media|books|data|functions|news|quote|source|versity|voyage)|wiktionary|mediawiki)\.org\.?$"
)
_PER_MINUTE_ANONYMOUS, _PER_MINUTE_WITH_CONTACT = 10, 200
_CONTACT = re.compile(r"\w@[\w-]+\.\w|https?://\w|\bUser:\S")


@dataclass(frozen=True)
class Fetching:
    """The settings for downloading pages and images.

    Attributes:
        seconds: The limit for one download, from connecting to the last byte, with all its redirects.
        megabytes: The limit for one download, after decompression.
        rate: Requests a second to one host. Wikimedia's own limit also applies to its sites.
        attempts: How often a busy server is asked.
        patience: The longest wait, in seconds. A host that asks for more is left alone.
        contact: An e-mail or web address for the `User-Agent` header. Without one, Wikimedia allows 10 requests a
            minute.
    """

    seconds: float = 30
    megabytes: float = 20
    rate: float = 2
    attempts: int = 5
    patience: float = 600
    contact: str | None = None

    def __post_init__(self) -> None:
        for name, value in (("time limit", self.seconds), ("size limit", self.megabytes), ("rate", self.rate)):
            if not 0 < value < math.inf:
                raise InputError(f"the {name} must be a number above 0, not {value:g}")
        if self.contact and not (self.contact.isascii() and self.contact.isprintable()):
            raise InputError(f"the contact must be an e-mail or web address in ASCII, not {self.contact!r}")

    @property
    def user_agent(self) -> str:
        return f"tellmore/{__version__} ({self.contact or 'a tool for alt text and image captions'})"


class FetchError(Exception):
    """`lasting` is false where a later run may succeed."""

    def __init__(self, cause: str, *, lasting: bool) -> None:
        super().__init__(cause)
        self.lasting = lasting


class _TryAgain(Exception):
    pass


class Fetcher:
    """One request at a time. Use it in a `with` block; nothing is opened before the first request."""

    def __init__(self, settings: Fetching) -> None:
        self._settings = settings
        self._opened = ExitStack()
        self._client: httpx2.AsyncClient | None = None
        self._next_turn: dict[str, float] = {}
        self._busy_until: dict[str, float] = {}
        self._refusals: Counter[str] = Counter()
        self._next_for_wikimedia: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def get(self, url: str, says_busy: Callable[[bytes], bool] = lambda _: False) -> bytes:
        """The body. `says_busy` recognises a request to come back later that is sent with status 200."""
        import httpx2

        for attempt in range(self._settings.attempts):
            try:
                return self._follow(url, says_busy, pause=2.0**attempt)
            except _TryAgain as error:
                cause = str(error)
            except (httpx2.InvalidURL, httpx2.DecodingError, UnicodeError) as error:
                raise FetchError(str(error), lasting=True) from error
        raise FetchError(cause, lasting=False)

    def _follow(self, url: str, says_busy: Callable[[bytes], bool], pause: float) -> bytes:
        import httpx2

        address, seconds_left = httpx2.URL(url), self._settings.seconds
        for _ in range(_REDIRECTS + 1):
            if address.scheme not in ("http", "https") or not address.host or (address.port or 0) not in range(65536):
                raise FetchError("not an http or https address", lasting=True)
            host = address.netloc.decode()
            self._wait_for(host)
            if _WIKIMEDIA.search(address.host):
                self._wait_for_wikimedia()
            started = time.monotonic()
            try:
                response, body = self._request(address, seconds_left)
            except TimeoutError as error:
                raise FetchError(f"not complete after {self._settings.seconds:g} s", lasting=False) from error
            except httpx2.TransportError as error:
                self._refusals[host] += isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
                self._busy_until[host] = time.monotonic() + pause
                raise _TryAgain(f"no answer from {host}: {str(error) or type(error).__name__}") from error
            finally:
                self._next_turn[host] = time.monotonic() + 1 / self._settings.rate
            seconds_left -= time.monotonic() - started
            del self._refusals[host]
            asked = _retry_after(response.headers.get("Retry-After", ""))
            is_busy = response.status_code in _BUSY or (response.is_success and says_busy(body))
            if is_busy or asked:
                self._busy_until[host] = time.monotonic() + (pause if asked is None else asked)
            if is_busy:
                raise _TryAgain(f"{host} is busy (HTTP {response.status_code})")
            if response.is_success:
                return body
            if response.next_request is None:
                raise FetchError(f"HTTP {response.status_code}", lasting=True)
            address = response.next_request.url
        raise FetchError(f"more than {_REDIRECTS} redirects", lasting=True)

    def _wait_for(self, host: str) -> None:
        if self._refusals[host] >= _REFUSED_CONNECTIONS:
            raise FetchError(f"{host} cannot be reached", lasting=False)
        busy = self._busy_until.get(host, 0) - time.monotonic()
        if busy > self._settings.patience:
            raise FetchError(f"{host} asks for a wait of {busy:,.0f} s", lasting=False)
        if busy > 5:
            _log.info("Waiting %.0f s for %s", busy, host)
        time.sleep(max(0, busy, self._next_turn.get(host, 0) - time.monotonic()))

    def _wait_for_wikimedia(self) -> None:
        has_contact = _CONTACT.search(self._settings.contact or "")
        per_minute = _PER_MINUTE_WITH_CONTACT if has_contact else _PER_MINUTE_ANONYMOUS
        if self._next_for_wikimedia is not None:
            time.sleep(max(0, self._next_for_wikimedia - time.monotonic()))
        elif not has_contact:
            advice = "To go faster, give --contact with your e-mail address or an https:// address"
            _log.warning("Wikimedia allows %d requests a minute without a contact. %s", per_minute, advice)
        self._next_for_wikimedia = time.monotonic() + 60 / per_minute

    def _request(self, address: "httpx2.URL", seconds: float) -> tuple["httpx2.Response", bytes]:
        """A blocking client limits only each read, which a server evades by sending a byte at a time.

        A task can be cancelled wherever it is. It runs on a thread of its own, as a notebook already has an event loop.
        """
        import anyio.from_thread
        import httpx2

        if self._client is None:
            self._portal = self._opened.enter_context(anyio.from_thread.start_blocking_portal())
            self._opened.callback(self._portal.call, self._portal.stop, True)  # cancels a download after Ctrl-C
            client = httpx2.AsyncClient(
                headers={"User-Agent": self._settings.user_agent},
                timeout=httpx2.Timeout(None, connect=self._settings.seconds / 2),
            )
            self._opened.callback(self._portal.call, client.aclose)
            self._client = client
        return self._portal.call(_download, self._client, address, seconds, self._settings.megabytes)


async def _download(
    client: "httpx2.AsyncClient", address: "httpx2.URL", seconds: float, megabytes: float
) -> tuple["httpx2.Response", bytes]:
    import anyio

    too_large, body = FetchError(f"larger than {megabytes:g} MB", lasting=True), bytearray()
    with anyio.fail_after(seconds):
        async with client.stream("GET", address) as response:
            if response.is_success:
                declared = response.headers.get("Content-Length", "")
                if declared.isdecimal() and int(declared) > megabytes * 1e6:
                    raise too_large
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > megabytes * 1e6:
                        raise too_large
    return response, bytes(body)


def _retry_after(header: str) -> float | None:
    """Seconds from now. The header holds a number of seconds or a date."""
    try:
        if header.replace(".", "", 1).isdecimal():
            return float(header)
        date = parsedate_tz(header)
        return max(0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None
