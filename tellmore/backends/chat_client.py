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

SWITCHED_OFF = {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}  # none of these is in OpenAI's interface
MOST_RIVALS = 20
# Fields that some servers reject by name. Such a request costs nothing, and is made again without the field.
_OPTIONAL = ("top_k", "min_p", "repetition_penalty", "seed", "logprobs", "max_tokens", "generation_config")
_FILTERED = ("content_filter", "content_policy_violation")
_UNKNOWN = re.compile(r"(?i)unknown|unexpected|unrecogni|unsupported|extra|not (?:\w+ )?(?:support|permit|allow|enabl)")
# A chat template may write the opening tag itself.
_THINKING = re.compile(r"\s*(?:<think(?:ing)?>|(?=.*</think>))(.*?)(?:</think(?:ing)?>|\Z)", re.DOTALL)
_PLACEHOLDER = re.compile(r"[A-Za-z -]{1,15}")  # such as "anything", which a model may well write
_SHORTEST_KEY = 8  # a placeholder such as "none" is no secret, and is an ordinary word
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class ChatClient:
    """One server's chat completions. It may be called from many threads."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, key = endpoint, endpoint.key()
        self.rejected: set[str] = set()
        self._instead: dict[tuple[str, object], object] = {}  # for a value that the server refuses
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
                asked = {name: self._instead.get((name, value), value) for name, value in settings().items()}
                sent = {name: value for name, value in asked.items() if value is not None}
                try:
                    return _read(self._json(create(model=model, messages=messages, extra_body=sent)))
                except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                    if error.code in _FILTERED:
                        return Completion("", refusal=self._cause(error)), []
                    if not self._learn(self._cause(error, None), sent):
                        raise

    def _learn(self, said: str, sent: Mapping[str, Any]) -> bool:
        """Whether the error tells of a field that the server lacks, or of a value that the request can do without."""
        if _UNKNOWN.search(said) and (named := {field for field in _OPTIONAL if field in sent and field in said}):
            self.is_transformers |= "Unexpected fields in the request" in said
            self.rejected |= named
            return True
        others = {**dict.fromkeys(SWITCHED_OFF.items()), ("top_logprobs", MOST_RIVALS): 5}
        refused = {pair: other for pair, other in others.items() if pair[0] in said and sent.get(pair[0]) == pair[1]}
        self._instead.update(refused.items())
        return bool(refused)

    def _json(self, response: Any) -> Any:
        """Written out once more, so that no escape hides the key, and no half of a character is left."""
        plain = json.dumps(json.loads(response.text), ensure_ascii=False).encode(errors="replace").decode()
        answer = json.loads(plain if _PLACEHOLDER.fullmatch(self.endpoint.key()) else self._without_key(plain))
        if answer.get("error"):
            raise InputError(f"{self.endpoint.url} answered with an error: {answer['error']!s:.300}")
        return answer

    def _without_key(self, text: str) -> str:
        key = self.endpoint.key()
        spellings = "|".join(map(re.escape, (key, json.dumps(key)[1:-1], key.replace("/", "\\/"))))
        return re.sub(spellings, "[the key]", text) if len(key) >= _SHORTEST_KEY else text

    def _cause(self, error: openai.APIStatusError, most: int | None = 300) -> str:
        body = error.body if isinstance(error.body, Mapping) else {}
        return " ".join(self._without_key(str(body.get("message") or error.response.text)).split())[:most]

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
            if wait := error.response.headers.get("retry-after"):
                advice += f". It asks for a wait of {wait:.40}"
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
        text, reasoning = text[thinking.end() :], thinking[1]
    refusal = message.get("refusal") or ("The server's filter stopped it" if reason in _FILTERED else None)
    completion = Completion(
        "" if refusal else text.strip(),
        cut_off=reason == "length",
        refusal=refusal,
        reasoning=(reasoning or "").strip() or None,
        prompt_tokens=_count(usage.get("prompt_tokens")),
        completion_tokens=_count(usage.get("completion_tokens")),
    )
    return completion, (choice.get("logprobs") or {}).get("content") or []


def _count(stated: object) -> int | None:
    return int(str(stated)) if str(stated).isdecimal() else None
