"""tellmore's models. Importing this package registers them with the Auto classes of `transformers`.

It is flat and imports nothing from `tellmore`, so that it can travel with a checkpoint.
"""

from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from .configuration_relation_transformer import RelationTransformerConfig
from .diverse_beam import DiverseBeamLogitsProcessor, diverse_beam_search
from .grounded import GroundedLogitsProcessor, GroundedObject, TrigramBlockingLogitsProcessor
from .modeling_relation_transformer import RelationTransformerForConditionalGeneration
from .processing_relation_transformer import RelationTransformerProcessor
from .regions import RegionSettings
from .word_tokenizer import train_word_tokenizer

__all__ = [
    "DiverseBeamLogitsProcessor",
    "GroundedLogitsProcessor",
    "GroundedObject",
    "RegionSettings",
    "RelationTransformerConfig",
    "RelationTransformerForConditionalGeneration",
    "RelationTransformerProcessor",
    "TrigramBlockingLogitsProcessor",
    "diverse_beam_search",
    "train_word_tokenizer",
]

AutoConfig.register(RelationTransformerConfig.model_type, RelationTransformerConfig, exist_ok=True)
AutoModelForImageTextToText.register(
    RelationTransformerConfig, RelationTransformerForConditionalGeneration, exist_ok=True
)
AutoProcessor.register(RelationTransformerConfig, RelationTransformerProcessor, exist_ok=True)
