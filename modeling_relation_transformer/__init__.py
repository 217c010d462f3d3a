"""tellmore's models. Importing this package registers them with the Auto classes of `transformers`.

It is flat and imports nothing from `tellmore`, so that it can travel with a checkpoint.
"""

from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from .backbones import RegionSettings
from .configuration_context_lstm import ContextLSTMConfig
from .configuration_oscar import OscarConfig
from .configuration_relation_transformer import RelationTransformerConfig
from .context_encoders import EncoderSettings
from .diverse_beam import DiverseBeamLogitsProcessor, diverse_beam_search
from .grounded import GroundedLogitsProcessor, GroundedObject, TrigramBlockingLogitsProcessor
from .modeling_context_lstm import ContextLSTMForConditionalGeneration
from .modeling_oscar import OscarForConditionalGeneration
from .modeling_relation_transformer import RelationTransformerForConditionalGeneration
from .processing_context_lstm import ContextLSTMProcessor
from .processing_oscar import OscarProcessor
from .processing_relation_transformer import RelationTransformerProcessor
from .word_attention import WordAttention
from .word_tokenizer import train_piece_tokenizer, train_word_tokenizer

__all__ = [
    "ContextLSTMConfig",
    "ContextLSTMForConditionalGeneration",
    "ContextLSTMProcessor",
    "DiverseBeamLogitsProcessor",
    "EncoderSettings",
    "GroundedLogitsProcessor",
    "GroundedObject",
    "OscarConfig",
    "OscarForConditionalGeneration",
    "OscarProcessor",
    "RegionSettings",
    "RelationTransformerConfig",
    "RelationTransformerForConditionalGeneration",
    "RelationTransformerProcessor",
    "TrigramBlockingLogitsProcessor",
    "WordAttention",
    "diverse_beam_search",
    "train_piece_tokenizer",
    "train_word_tokenizer",
]

for _config, _model, _processor in (
    (RelationTransformerConfig, RelationTransformerForConditionalGeneration, RelationTransformerProcessor),
    (ContextLSTMConfig, ContextLSTMForConditionalGeneration, ContextLSTMProcessor),
    (OscarConfig, OscarForConditionalGeneration, OscarProcessor),
):
    AutoConfig.register(_config.model_type, _config, exist_ok=True)
    AutoModelForImageTextToText.register(_config, _model, exist_ok=True)
    AutoProcessor.register(_config, _processor, exist_ok=True)
