"""Where a served model is, and how hard its server may be pressed. It imports no heavy library."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urlsplit

from tellmore.runtime.errors import InputError

KEY_VARIABLE, JUDGE_KEY_VARIABLE = "OPENAI_API_KEY", "TELLMORE_JUDGE_API_KEY"
CONCURRENCY, TIMEOUT, MOST_CONCURRENCY = 16, 120.0, 256


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible chat server. Wherever one is taken, its URL alone will do.

    Args:
        url: Such as `http://localhost:8000/v1`. One without a path gets `/v1`.
        concurrency: The most requests that a process has open at once.
        timeout: The seconds to wait for one answer.
        retries: How often a request is repeated after a timeout, a broken connection, a 429 or a 5xx.
        key_variable: The environment variable that holds the key. Where it is not set, no key is sent.
    """

    url: str
    concurrency: int = CONCURRENCY
    timeout: float = TIMEOUT
    retries: int = 4
    key_variable: str = KEY_VARIABLE

    def __post_init__(self) -> None:
        # The URL is not quoted, since it may hold a key.
        try:
            parts = urlsplit(self.url.strip())
            is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            is_whole = is_whole and self.url.strip().isprintable()
        except ValueError:
            is_whole = False
        if not is_whole:
            raise InputError("an endpoint is a URL that starts with http:// or https://, as http://localhost:8000/v1")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise InputError(
                "an endpoint's URL is recorded in results, so it cannot have a password or a query. "
                f"Put the key in {self.key_variable}"
            )
        if not 1 <= self.concurrency <= MOST_CONCURRENCY:
            raise InputError(f"the concurrency must lie between 1 and {MOST_CONCURRENCY}, not {self.concurrency}")
        if not (0 < self.timeout < float("inf") and self.retries >= 0):
            raise InputError("the timeout must be a number above 0, and the retries 0 or more")
        path = parts.path.rstrip("/").removesuffix("/chat/completions") if parts.path.strip("/") else "/v1"
        object.__setattr__(self, "url", f"{parts.scheme}://{parts.netloc}{path}")

    @classmethod
    def of(cls, endpoint: "str | Endpoint") -> "Endpoint":
        """The endpoint itself, or one with the default limits for a URL."""
        return endpoint if isinstance(endpoint, Endpoint) else cls(endpoint)

    def key(self) -> str:
        """The key, which is read from the environment each time and stored nowhere."""
        key = os.environ.get(self.key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.key_variable} holds a line break or another character that no key has")
        return key


@dataclass(frozen=True)
class Served:
    """A model on a server, which goes wherever a model's name does. Without a `name`, it is the server's only one."""

    endpoint: Endpoint
    name: str | None = None


ModelLike: TypeAlias = str | Path | Served | tuple[Any, Any]
"""A model's name or folder, a served model, or a loaded `transformers` model with its processor."""


def on_server(model: ModelLike | None, endpoint: str | Endpoint | None) -> ModelLike | None:
    """The model of this name on the endpoint. Without an endpoint, the model as it is."""
    if endpoint is None:
        return model
    if isinstance(model, Served | tuple):
        raise InputError("with an endpoint, a model is the name that the server knows it by")
    return Served(Endpoint.of(endpoint), None if model is None else str(model))


def judge_on_server(
    judge: ModelLike | None, endpoint: str | Endpoint | None, writer: str | Endpoint | None = None
) -> ModelLike | None:
    """`on_server` for a judge. If it has a key of its own it takes that, and it never gets another server's."""
    if endpoint is None:
        return judge
    endpoint = Endpoint.of(endpoint)
    apart = writer is not None and urlsplit(Endpoint.of(writer).url)[:2] != urlsplit(endpoint.url)[:2]
    if endpoint.key_variable == KEY_VARIABLE and (apart or JUDGE_KEY_VARIABLE in os.environ):
        endpoint = replace(endpoint, key_variable=JUDGE_KEY_VARIABLE)
    return on_server(judge, endpoint)
