"""The logits processors of the decoders that steer greedy search."""

from collections.abc import Sequence
from typing import Any

from transformers import LogitsProcessor

from modeling_relation_transformer.grounded import GroundedLogitsProcessor, TrigramBlockingLogitsProcessor
from tellmore.decoding.presets import Decoder
from tellmore.errors import InputError
from tellmore.lexicon import lexicon
from tellmore.records import ImageObject


def steering(
    decoder: Decoder, tokenizer: Any, objects: Sequence[Sequence[ImageObject]] | None
) -> list[LogitsProcessor]:
    """`objects` are those of each image of the batch."""
    if not decoder.needs_objects:
        return [TrigramBlockingLogitsProcessor()] if decoder.steering else []
    if objects is None:
        raise InputError(f"the decoder {decoder.name} needs each image's objects")
    settings = dict(decoder.steering)
    least = settings.pop("min_score")
    names = [object_names([item for item in some if item.score >= least]) for some in objects]
    return [GroundedLogitsProcessor(tokenizer, names, **settings)]


def object_names(objects: Sequence[ImageObject]) -> list[list[str]]:
    """For each kind of object, the words that name it: a couch is also a sofa, and a person may be a man."""
    labels = sorted({item.label for item in objects})
    return [names for label in labels if (names := lexicon().names_for(label))]
