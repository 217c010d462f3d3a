"""Configuration of the object relation transformer."""

from typing import Any

from .configuration_base import ImageTextConfig


class RelationTransformerConfig(ImageTextConfig):
    """The configuration of a relation transformer.

    The defaults are those of Herdade et al. (2019), so `RelationTransformerConfig(vocab_size=n)` has their size.

    Args:
        vocab_size: Words, with the start, end and padding tokens.
        feature_size: Values in each region's feature vector.
        hidden_size: The width of both stacks.
        intermediate_size: The width of the feed-forward layers.
        attention_dropout: Dropout of the attention weights, or None for the rate of `dropout`.
        feature_dropout: Dropout after the projection of the region features.
        normalise_regions: Whether each region's features are scaled to mean 0 and variance 1 before their projection.
        max_text_length: The most tokens in a training text, and the default limit of `generate()`.
        use_geometry: Whether the boxes shape the encoder's attention. False gives a plain transformer.
        box_size_offset: Added to each box's width and height. The published code adds 1 to boxes in 0..1, which
            flattens size ratios; only converted checkpoints need it.
    """

    model_type = "relation_transformer"
    attribute_map = {"num_hidden_layers": "decoder_layers"}  # noqa: RUF012

    vocab_size: int = 10_000
    feature_size: int = 2048
    hidden_size: int = 512
    intermediate_size: int = 2048
    encoder_layers: int = 6
    decoder_layers: int = 6
    num_attention_heads: int = 8
    dropout: float = 0.1
    attention_dropout: float | None = None
    feature_dropout: float = 0.5
    normalise_regions: bool = False
    layer_norm_eps: float = 1e-6
    max_text_length: int = 100
    use_geometry: bool = True
    box_size_offset: float = 0.0
    pad_token_id: int = 0
    bos_token_id: int = 1
    eos_token_id: int = 2
    tie_word_embeddings: bool = False

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if self.hidden_size % self.num_attention_heads or self.hidden_size % 2:
            raise ValueError(
                f"hidden_size ({self.hidden_size}) must be even, "
                f"and a multiple of num_attention_heads ({self.num_attention_heads})"
            )
