"""The back end of a fine-tuned chat model, which is asked exactly as it was in training."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tellmore.backends.interface import Capability, ModelOptions, Request
from tellmore.backends.own_models import context_notes
from tellmore.backends.pretrained import PretrainedBackend
from tellmore.features import Picture
from tellmore.records.files.text_files import check_format, read_json
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import ADAPTER_CONFIG, PROMPT_FILE, model_file
from tellmore.runtime.storage import write_json

FORMAT = 1


@dataclass(frozen=True)
class Prompting:
    """How a model was asked in training. Without a `context_heading` it saw no context."""

    prompt: str | None
    context_heading: str | None
    max_context_length: int
    max_text_length: int
    max_image_size: int | None
    tiles: bool

    @classmethod
    def of(cls, name: str) -> "Prompting | None":
        """Gives None for a model that tellmore did not fine-tune."""
        is_adapter = model_file(name, ADAPTER_CONFIG) is not None  # a plain model must load from any earlier cache
        if (path := model_file(name, PROMPT_FILE, certain=is_adapter)) is None:
            return None
        stored = read_json(path)
        check_format(path, stored.get("format") if isinstance(stored, dict) else None, FORMAT)
        try:
            return TypeAdapter(cls).validate_python(stored)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"{path}: {'.'.join(map(str, fault['loc']))}: {fault['msg'].lower()}") from error

    def save(self, folder: Path) -> None:
        write_json(folder / PROMPT_FILE, {"format": FORMAT, **asdict(self)})


class TunedBackend(PretrainedBackend):
    """Writes what it was trained to write, and ends by itself. The user's options replace those of its training."""

    def __init__(self, model: Any, processor: Any, options: ModelOptions, revision: str, prompting: Prompting) -> None:
        options = replace(
            options,
            prompt=prompting.prompt if options.prompt is None else options.prompt,
            sentences=0,
            max_new_tokens=options.max_new_tokens or prompting.max_text_length,
            max_image_size=options.max_image_size or prompting.max_image_size,
        )
        super().__init__(model, processor, options, revision, tiles=prompting.tiles)
        self.prompting = replace(prompting, prompt=self.prompt)
        self.capabilities &= ~(Capability.INSTRUCTIONS | Capability.JUDGING)
        if prompting.context_heading is not None:
            self.capabilities |= Capability.CONTEXTS

    def prepare(self, pictures: Sequence[Picture]) -> list[str]:
        limit, reads = self.prompting.max_context_length, self.can(Capability.CONTEXTS)
        cut = [self.truncate(picture.example.context or "", limit)[1] for picture in pictures]
        self.notes = context_notes(pictures, cut, limit, reads, "model.max_context_length")
        return super().prepare(pictures)

    def question(self, request: Request) -> str:
        prompt, context = super().question(request), " ".join((request.context or "").split())
        if not (context and self.can(Capability.CONTEXTS)):
            return prompt
        shown = self.truncate(context.encode(errors="replace").decode(), self.prompting.max_context_length)[0]
        return f"{self.prompting.context_heading}: {shown}\n{prompt}"
