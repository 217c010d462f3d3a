"""Requests to an OpenAI-compatible server, and what its answers and errors mean.

The official client does the waiting and repeating, and obeys `Retry-After`.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import openai

from tellmore.backends.endpoint import Endpoint
from tellmore.backends.interface import Completion
from tellmore.runtime.errors import InputError, some_of

# Fields that some servers reject by name. Such a request costs nothing, and is made again without the field.
_OPTIONAL = ("top_k", "min_p", "repetition_penalty", "seed", "logprobs", "max_tokens", "generation_config")
_FILTERED = ("content_filter", "content_policy_violation")
_THINKING = re.compile(r"\s*<(think|thinking)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_SHORTEST_KEY = 8  # a placeholder such as "none" is no secret, and is an ordinary word
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class ChatClient:
    """One server's chat completions. It may be called from many threads."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, key = endpoint, endpoint.key()
        self.rejected: set[str] = set()
        self.is_transformers = False
        # Images go to the endpoint alone: not on to where it redirects, nor through a proxy to this machine.
        transport = openai.DefaultHttpxClient(
            follow_redirects=False, trust_env=urlsplit(endpoint.url).hostname not in _LOOPBACK
        )
        self._client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=key or "none",
            timeout=openai.Timeout(endpoint.timeout, connect=min(endpoint.timeout, 10)),
            max_retries=endpoint.retries,
            http_client=transport,
        )

    def only_model(self) -> str:
        with self._explained():
            names = [model["id"] for model in self._json(self._client.models.with_raw_response.list())["data"]]
        if len(names) != 1:
            raise InputError(f"{self.endpoint.url} has {some_of(names, 10) or 'no model'}. Name the one to use")
        return names[0]

    def complete(
        self, model: str, content: list[dict[str, Any]], settings: Callable[[], Mapping[str, Any]]
    ) -> tuple[Completion, list[dict[str, Any]]]:
        """The answer to one message, and any log-probabilities of its tokens.

        `settings` is called again whenever the server has `rejected` a field, and must then leave that out.
        """
        messages: Any = [{"role": "user", "content": content}]
        create = self._client.chat.completions.with_raw_response.create
        with self._explained():
            while True:
                sent = settings()
                try:
                    return _read(self._json(create(model=model, messages=messages, extra_body=sent)))
                except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                    if error.code in _FILTERED:
                        return Completion("", refusal=self._cause(error)), []
                    said = error.response.text
                    if not (named := {field for field in _OPTIONAL if field in sent and field in said}):
                        raise
                    self.is_transformers |= "Unexpected fields in the request" in said
                    self.rejected |= named

    def _json(self, response: Any) -> Any:
        return json.loads(self._without_key(response.text))

    def _without_key(self, text: str) -> str:
        key = self.endpoint.key()
        return text.replace(key, "[the key]") if len(key) >= _SHORTEST_KEY else text

    def _cause(self, error: openai.APIStatusError) -> str:
        body = error.body if isinstance(error.body, Mapping) else {}
        return " ".join(self._without_key(str(body.get("message") or error.response.text)).split())[:300]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """The client's errors are not chained, because a server may repeat the key in them."""
        endpoint = self.endpoint
        tries = f"in {endpoint.retries + 1} {'tries' if endpoint.retries else 'try'}"
        try:
            yield
        except openai.APITimeoutError:
            cause = (
                f"gave no answer within {endpoint.timeout:g} seconds, {tries}. See --request-timeout and --concurrency"
            )
        except openai.APIConnectionError as error:
            cause = f"cannot be reached, or broke off its answer, {tries}: {error.__cause__ or error}"
        except openai.APIStatusError as error:
            advice = {
                401: f"Check {endpoint.key_variable}" if endpoint.key() else f"Put the key in {endpoint.key_variable}",
                404: "Check the model's name, and the URL, which usually ends in /v1",
                429: "Try a lower --concurrency, or again later",
            }.get(error.status_code, "A redirect is not followed" if error.status_code < 400 else "")
            cause = f"answered {error.status_code}: {self._cause(error).rstrip('.')}. {advice}".rstrip(". ")
        except (json.JSONDecodeError, LookupError, TypeError, AttributeError):
            cause = "sent an answer that is broken, or not that of an OpenAI-compatible server"
        else:
            return
        raise InputError(f"{endpoint.url} {self._without_key(cause)}") from None


def _read(answer: Mapping[str, Any]) -> tuple[Completion, list[dict[str, Any]]]:
    choice, usage = answer["choices"][0], answer.get("usage") or {}
    message, reason = choice["message"], choice.get("finish_reason")
    if reason in ("error", "abort"):
        raise LookupError(reason)
    text, reasoning = message.get("content") or "", message.get("reasoning_content") or message.get("reasoning")
    if isinstance(text, list):
        text = "".join(part.get("text", "") for part in text)
    if thinking := _THINKING.match(text):
        text, reasoning = text[thinking.end() :], thinking[2]
    refusal = message.get("refusal") or ("The server's filter stopped it" if reason in _FILTERED else None)
    completion = Completion(
        "" if refusal else text.strip(),
        cut_off=reason == "length",
        refusal=refusal,
        reasoning=(reasoning or "").strip() or None,
        prompt_tokens=usage.get("prompt_tokens"),
        completion_tokens=usage.get("completion_tokens"),
    )
    return completion, (choice.get("logprobs") or {}).get("content") or []
