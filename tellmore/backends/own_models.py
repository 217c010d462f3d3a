"""The back ends of tellmore's own models: the relation transformer, OSCAR and the context LSTM."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from modeling_relation_transformer import ContextLSTMProcessor, OscarProcessor, RelationTransformerProcessor
from modeling_relation_transformer.inputs import padded_regions
from modeling_relation_transformer.word_attention import WordAttention, word_attention
from tellmore.backends.interface import Capability, Request
from tellmore.backends.local import LocalBackend
from tellmore.features import Picture, Regions, StoredRegions, extract_regions, stored_regions
from tellmore.features.contexts import Encoded, encode_pictures, kept_origins, model_inputs
from tellmore.features.regions import backbone_record
from tellmore.features.tags import object_tags
from tellmore.runtime.devices import on_device
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.storage import digest

_log = logging.getLogger(__name__)


class _OwnBackend(LocalBackend):
    batch_size, rows_at_once = 64, 256

    def __init__(self, model: Any, processor: Any, max_new_tokens: int | None = None) -> None:
        super().__init__(model, processor, max_new_tokens or model.config.max_text_length)
        self.reads_context: bool = getattr(processor, "reads_context", False)
        if self.reads_context:
            self.capabilities |= Capability.CONTEXTS

    def _on_device(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {name: value.to(self.model.device) for name, value in inputs.items()}


class RegionBackend(_OwnBackend):
    """Runs a relation transformer on cached or precomputed regions. `settings` is None if they must be precomputed."""

    capabilities = LocalBackend.capabilities | Capability.REGIONS

    def __init__(self, model: Any, processor: Any, max_new_tokens: int | None = None) -> None:
        super().__init__(model, processor, max_new_tokens)
        external = processor.regions == "external"
        # A converted checkpoint names no extractor: the published ones were trained on bottom-up features.
        self.extractor = getattr(model.config, "region_extractor", "bottom-up") if external else None
        self.settings = None if self.extractor else processor.region_settings
        self._regions: dict[str, Regions | StoredRegions] = {}

    def record(self) -> dict[str, Any]:
        if self.settings is None:
            return {"regions": {"extractor": self.extractor}, "max_new_tokens": self.max_new_tokens}
        regions = asdict(self.settings) | {"backbone_revision": backbone_record(self.settings)["revision"]}
        return {"regions": regions, "max_new_tokens": self.max_new_tokens}

    def prepare(self, pictures: Sequence[Picture]) -> list[str]:
        self._check_extractor(pictures)
        regions: Sequence[Regions | StoredRegions]
        if self.settings is None:
            regions = stored_regions(pictures, self.model.config.feature_size)
        else:
            with on_device(str(self.model.device)):
                regions = extract_regions(pictures, self.settings)
        self._regions = {picture.example.id: regions[index] for index, picture in enumerate(pictures)}
        return [image.key for image in regions]

    def encode(self, requests: Sequence[Request]) -> dict[str, Any]:
        inputs = self._on_device(region_inputs([self._regions[request.picture.example.id] for request in requests]))
        return {"encoder_outputs": self.model.encode(**inputs), "region_mask": inputs["region_mask"]}

    def _check_extractor(self, pictures: Sequence[Picture]) -> None:
        for row in (picture.example.regions for picture in pictures):
            if row is None and self.extractor:
                raise InputError(
                    f"{self.model.name_or_path}: this checkpoint was trained on features from another extractor "
                    f"({self.extractor}), and would write gibberish from images. Give that extractor's with --regions"
                )
            if row and row.file.extractor != self.extractor:
                expected = self.extractor or self.processor.region_settings.backbone
                raise InputError(
                    f"{row.file.path}: these are {row.file.extractor} features, but the checkpoint was trained on "
                    f"those of another extractor ({expected}), and would write gibberish from them"
                )


class OscarBackend(RegionBackend):
    """Runs OSCAR on regions, their object tags and a context."""

    batch_size = 32
    _tags: Mapping[str, Sequence[str]]

    def prepare(self, pictures: Sequence[Picture]) -> list[str]:
        keys = super().prepare(pictures)
        with on_device(str(self.model.device)):
            tags = object_tags(pictures, self.settings) if self.processor.max_tag_length else [[] for _ in pictures]
        self._tags = {picture.example.id: names for picture, names in zip(pictures, tags, strict=True)}
        self.notes = oscar_notes(pictures, self.processor)
        contexts = [picture.example.context or "" if self.reads_context else "" for picture in pictures]
        return [digest(parts) for parts in zip(keys, tags, contexts, strict=True)]

    def encode(self, requests: Sequence[Request]) -> dict[str, Any]:
        examples = [request.picture.example for request in requests]
        rows = [(self._regions[example.id], self._tags[example.id], example.context) for example in examples]
        return {"encoder_outputs": self.model.encode(**self._on_device(oscar_inputs(self.processor, rows)))}


class LSTMBackend(_OwnBackend):
    """Runs a context LSTM on the cached outputs of its frozen encoders."""

    capabilities = LocalBackend.capabilities | Capability.ATTENTION_MAPS

    def __init__(self, model: Any, processor: Any, max_new_tokens: int | None = None) -> None:
        super().__init__(model, processor, max_new_tokens)
        self.settings = processor.encoder_settings
        self.origins = kept_origins(self.settings, self.reads_context, processor.origins)
        self._encoded: dict[tuple[str, str | None], Encoded] = {}

    def record(self) -> dict[str, Any]:
        sizes = {"grid": self.settings.grid, "max_context_length": self.settings.max_context_length}
        return {
            "encoders": self.origins | sizes,
            "reads_context": self.reads_context,
            "copy_context": self.processor.copy_context,
            "max_new_tokens": self.max_new_tokens,
        }

    def prepare(self, pictures: Sequence[Picture]) -> list[str]:
        refuse_regions(pictures)
        with on_device(str(self.model.device)):
            encoded = encode_pictures(pictures, self.settings, self.origins)
        self._encoded = dict(zip(map(self._key, pictures), encoded, strict=True))
        self.notes = note_contexts(pictures, encoded, self.processor)
        return [item.key for item in encoded]

    def encode(self, requests: Sequence[Request]) -> dict[str, Any]:
        return {"encoder_outputs": self.model.encode(**self._inputs([request.picture for request in requests]))}

    def attention(self, pictures: Sequence[Picture], texts: Sequence[str]) -> list[WordAttention]:
        tokenizer = self.tokenizer
        rows = [[tokenizer.bos_token_id, *tokenizer.encode(text, add_special_tokens=False)] for text in texts]
        sequences = pad_sequence(list(map(torch.tensor, rows)), True, tokenizer.eos_token_id).to(self.model.device)
        contexts = [self._encoded[self._key(picture)].context for picture in pictures]
        return word_attention(self.model, tokenizer, self._inputs(pictures), sequences, contexts)

    def _inputs(self, pictures: Sequence[Picture]) -> dict[str, Any]:
        encoded = [self._encoded[self._key(picture)] for picture in pictures]
        return self._on_device(model_inputs(self.processor, encoded))

    @staticmethod
    def _key(picture: Picture) -> tuple[str, str | None]:
        return picture.digest, picture.example.context


FAMILIES: dict[type, type[_OwnBackend]] = {
    RelationTransformerProcessor: RegionBackend,
    ContextLSTMProcessor: LSTMBackend,
    OscarProcessor: OscarBackend,
}


def backend_for(model: Any, processor: Any, max_new_tokens: int | None = None) -> LocalBackend:
    """Wraps one of tellmore's models, without copying it, in the back end of its family."""
    backend = next(backend for kind, backend in FAMILIES.items() if isinstance(processor, kind))
    return backend(model, processor, max_new_tokens)


def region_inputs(regions: Sequence[Regions | StoredRegions]) -> dict[str, Tensor]:
    """Pads the regions of several images into a relation transformer's inputs."""
    return padded_regions([image.features for image in regions], [image.boxes for image in regions])


def oscar_inputs(
    processor: Any, rows: Sequence[tuple[Regions | StoredRegions, Sequence[str], str | None]]
) -> dict[str, Tensor]:
    """Makes OSCAR's inputs from each image's regions, tags and context. `oscar_notes` reports what is truncated."""
    regions, tags, contexts = zip(*rows, strict=True)
    features, boxes = [image.features for image in regions], [image.boxes for image in regions]
    inputs = processor(region_features=features, boxes=boxes, tags=tags, text=contexts, truncation=True)
    return {name: value for name, value in inputs.items() if name != "decoder_input_ids"}


def refuse_regions(pictures: Sequence[Picture]) -> None:
    """Raises an `InputError` if a picture has precomputed regions, which a context LSTM cannot read."""
    if row := next((picture.example.regions for picture in pictures if picture.example.regions), None):
        raise InputError(f"{row.file.path}: a context LSTM reads a grid from its own backbone, so it takes no regions")


def oscar_notes(pictures: Sequence[Picture], processor: Any) -> list[str]:
    """Gives `context_notes` for OSCAR."""
    cut = processor.cut_contexts([picture.example.context for picture in pictures])
    limit = processor.max_context_length
    return context_notes(pictures, cut, limit, processor.reads_context, "model.max_context_length")


def note_contexts(pictures: Sequence[Picture], encoded: Sequence[Encoded], processor: Any) -> list[str]:
    """Gives `context_notes` for a context LSTM."""
    cut = [bool(item.context and item.context.cut) for item in encoded]
    limit = processor.encoder_settings.max_context_length
    return context_notes(pictures, cut, limit, processor.reads_context, "encoders.max_context_length")


def context_notes(
    pictures: Sequence[Picture], cut: Sequence[bool], limit: int, reads_context: bool, setting: str | None = None
) -> list[str]:
    """Warns of contexts that are ignored, missing, or `cut` at `limit` tokens, and returns those warnings.

    `setting` is the key of a training recipe that holds the limit.
    """
    splits = {picture.example.split for picture in pictures}
    where = f"{split.capitalize()} split: " if len(splits) == 1 and (split := splits.pop()) else ""
    given = sum(bool((picture.example.context or "").strip()) for picture in pictures)
    notes = []
    if given and not reads_context:
        notes.append("This model was trained without contexts, so it ignores those of the data.")
    if reads_context and given < len(pictures):
        notes.append(f"{where}{len(pictures) - given:,} of {len(pictures):,} images have no context.")
    ids = [picture.example.id for picture, is_cut in zip(pictures, cut, strict=True) if is_cut]
    if reads_context and ids:
        advice = f" Train with a higher {setting} to read more." if setting else ""
        notes.append(
            f"{where}{len(ids):,} of {given:,} contexts are cut at {limit} tokens: ids {some_of(ids, 3)}.{advice}"
        )
    for note in notes:
        _log.warning("%s", note)
    return notes
