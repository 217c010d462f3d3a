"""Writing with OSCAR, from regions, their tags and a context."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from tellmore.backends.context_notes import context_notes
from tellmore.backends.region_writer import RegionWriter
from tellmore.features import Picture, Regions, StoredRegions
from tellmore.features.tags import object_tags
from tellmore.runtime.storage import digest


class OscarWriter(RegionWriter):
    batch_size = 32

    def __init__(self, model: Any, processor: Any, max_new_tokens: int | None = None) -> None:
        super().__init__(model, processor, max_new_tokens)
        self.reads_context = processor.reads_context
        self._tags: dict[str, list[str]] = {}

    def prepare(self, pictures: Sequence[Picture]) -> list[str]:
        keys = super().prepare(pictures)
        tags: list[list[str]] = [[] for _ in pictures]
        if self.processor.max_tag_length:
            tags = object_tags(pictures, self.settings, str(self.model.device))
        self._tags = {picture.example.id: names for picture, names in zip(pictures, tags, strict=True)}
        self.notes = oscar_notes(pictures, self.processor)
        contexts = [picture.example.context or "" if self.reads_context else "" for picture in pictures]
        return [digest(seen) for seen in zip(keys, tags, contexts, strict=True)]

    def encode(self, pictures: Sequence[Picture]) -> dict[str, Any]:
        rows = [(self._regions[one.example.id], self._tags[one.example.id], one.example.context) for one in pictures]
        inputs = {name: value.to(self.model.device) for name, value in oscar_inputs(self.processor, rows).items()}
        return {"encoder_outputs": self.model.encode(**inputs)}


def oscar_inputs(
    processor: Any, rows: Sequence[tuple[Regions | StoredRegions, Sequence[str], str | None]]
) -> dict[str, Tensor]:
    """For each image's regions, tags and context. `oscar_notes` has reported what is cut."""
    regions, tags, contexts = zip(*rows, strict=True)
    features, boxes = [one.features for one in regions], [one.boxes for one in regions]
    inputs = processor(region_features=features, boxes=boxes, tags=tags, text=contexts, truncation=True)
    return {name: value for name, value in inputs.items() if name != "decoder_input_ids"}


def oscar_notes(pictures: Sequence[Picture], processor: Any) -> list[str]:
    cut = processor.cut_contexts([picture.example.context for picture in pictures])
    limit = processor.max_context_length
    return context_notes(pictures, cut, limit, processor.reads_context, "model.max_context_length")
