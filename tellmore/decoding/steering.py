"""The logits processors of the decoders that steer greedy search."""

from collections.abc import Sequence
from typing import Any

from transformers import LogitsProcessor

from modeling_relation_transformer.grounded import (
    GroundedLogitsProcessor,
    GroundedObject,
    TrigramBlockingLogitsProcessor,
)
from tellmore.decoding.presets import Decoder
from tellmore.lexicon import lexicon
from tellmore.records import ImageObject
from tellmore.runtime.errors import InputError


def steering(
    decoder: Decoder, tokenizer: Any, objects: Sequence[Sequence[ImageObject]] | None
) -> list[LogitsProcessor]:
    """`objects` are those of each image of the batch."""
    if not decoder.needs_objects:
        return [TrigramBlockingLogitsProcessor()] if decoder.steering else []
    settings = {name: value for name, value in decoder.steering.items() if name != "min_score"}
    return [GroundedLogitsProcessor(tokenizer, targets(decoder, objects), **settings)]


def targets(decoder: Decoder, objects: Sequence[Sequence[ImageObject]] | None) -> list[list[GroundedObject]]:
    """For each image and each kind of object that it surely has: a couch may be called a sofa, and a futon counts."""
    if objects is None:
        raise InputError(f"the decoder {decoder.name} needs each image's objects")
    sure = [sorted({item.label for item in some if item.score >= decoder.steering["min_score"]}) for some in objects]
    words = lexicon()
    named = {label: GroundedObject(words.synonyms(label), words.narrower_words(label)) for label in set().union(*sure)}
    return [[named[label] for label in labels if named[label].names] for labels in sure]
