"""A pretrained model as a column of the grid. It is asked for each text, and is not trained."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tellmore.backends.context_notes import context_notes
from tellmore.backends.models import LoadedModel
from tellmore.backends.prompted_writer import PromptedWriter, Request
from tellmore.decoding import load_model
from tellmore.features import Picture
from tellmore.grid.design import Column, Condition
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest

_PROMPTS = {
    "description": "Describe what this image looks like in one sentence.",
    "caption": "Write a short caption for this image.",
}
_CONTEXT_TOKENS = 128


class _ContextWriter(PromptedWriter):
    """Puts each picture's context, under its `heading`, before the prompt."""

    reads_context = True
    heading = ""

    def prepare(self, pictures: Sequence[Picture]) -> list[str]:
        cut = [len(self._context_tokens(picture)) > _CONTEXT_TOKENS for picture in pictures]
        self.notes = context_notes(pictures, cut, _CONTEXT_TOKENS, True)
        return [digest([picture.digest, self._request(picture).prompt]) for picture in pictures]

    def encode(self, pictures: Sequence[Picture], requests: Sequence[Request] | None = None) -> dict[str, Any]:
        return super().encode(pictures, requests or [self._request(picture) for picture in pictures])

    def _request(self, picture: Picture) -> Request:
        context = self.tokenizer.decode(self._context_tokens(picture)[:_CONTEXT_TOKENS])
        return Request(f"{self.heading}: {context}\n{self.prompt}" if context else str(self.prompt))

    def _context_tokens(self, picture: Picture) -> list[int]:
        return self.tokenizer.encode(picture.example.context or "", add_special_tokens=False, verbose=False)


def load_prompted(column: Column, condition: Condition, max_new_tokens: int | None, device: str | None) -> LoadedModel:
    name, given = str(column.prompted), column.prompts.get(condition.target)
    loaded = load_model(
        name, prompt=given, sentences=1, max_new_tokens=max_new_tokens, device=device, keep_encodings=True
    )
    plain = loaded.writer
    if not isinstance(plain, PromptedWriter):
        raise InputError(f"{name} is one of tellmore's own models, which take no prompt. Give its recipe instead")
    if condition.context and not plain.chats:
        raise InputError(f"{name} has no chat template, so it cannot be given a context")
    if not plain.chats:
        return loaded
    kind = _ContextWriter if condition.context else PromptedWriter
    writer = kind(plain.model, plain.processor, given or _PROMPTS[condition.target], 1, max_new_tokens)
    writer.kept = plain.kept
    if isinstance(writer, _ContextWriter):
        writer.heading = str(condition.context).capitalize()
    return replace(loaded, writer=writer, record=loaded.record | writer.record())
