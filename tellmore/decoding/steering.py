"""The logits processors of the built-in steered decoders. They are imported on use, since they need torch."""

from collections.abc import Mapping, Sequence
from typing import Any

from tellmore.backends.interface import Objects

GROUNDED = {"min_score": 0.4, "bonus": 2.0, "repeat_penalty": 1.0, "free_repeat": 3}


def block_trigrams(steering: Mapping[str, Any], tokenizer: Any, objects: Objects | None) -> list[Any]:
    """Makes the processor that lets no three tokens in a row come twice."""
    from modeling_relation_transformer import TrigramBlockingLogitsProcessor

    return [TrigramBlockingLogitsProcessor()]


def grounded(steering: Mapping[str, Any], tokenizer: Any, objects: Objects) -> list[Any]:
    """Makes the processor that favours the names of each image's objects."""
    from modeling_relation_transformer import GroundedLogitsProcessor

    amounts = {name: value for name, value in steering.items() if name != "min_score"}
    return [GroundedLogitsProcessor(tokenizer, [_targets(steering, items) for items in objects], **amounts)]


def grounded_fingerprint(steering: Mapping[str, Any], objects: Sequence[Any]) -> list[Any]:
    """The threshold acts only through the targets, so two thresholds that keep the same objects share their texts."""
    return [{**steering, "min_score": GROUNDED["min_score"]}, [vars(item) for item in _targets(steering, objects)]]


def _targets(steering: Mapping[str, Any], objects: Sequence[Any]) -> list[Any]:
    """Names each kind of object that an image surely has: a couch may be called a sofa, and a futon counts as one."""
    from modeling_relation_transformer.grounded import GroundedObject
    from tellmore.lexicon import lexicon

    words, labels = lexicon(), sorted({item.label for item in objects if item.score >= steering["min_score"]})
    return [GroundedObject(names, words.narrower_words(label)) for label in labels if (names := words.synonyms(label))]
