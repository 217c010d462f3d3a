"""Configuration of the context LSTM."""

from typing import Any

from .configuration_base import ImageTextConfig


class ContextLSTMConfig(ImageTextConfig):
    """The configuration of a context LSTM.

    The defaults are those of Kreiss et al. (2022) with ResNet-101 and BERT-base.

    Args:
        vocab_size: Words, with the start, end and padding tokens.
        feature_size: Values in each cell of the image's feature map.
        context_size: Values for each token of the context.
        hidden_size: The width of the LSTM's state. The published code has 512 + 768, where the paper says 512.
        embedding_size: The width of the word embeddings.
        attention_size: The width of each additive attention.
        attention_grid: Cells along each side of the grid that is attended to, or None for the feature map's own.
        context_pooling: `sum` or `mean`: how the context's tokens enter the first state.
        attention_penalty: The weight of the doubly stochastic penalty on the attention over the image.
        copy_context: Whether the model can also copy tokens from the context.
        copy_bias: Added to the score of every copy, except in training. Above 0, texts keep closer to their context.
        max_text_length: The most tokens in a training text, and the default limit of `generate()`.
    """

    model_type = "context_lstm"
    num_hidden_layers = 1  # `generate()` asks every model for it

    vocab_size: int = 10_000
    feature_size: int = 2048
    context_size: int = 768
    hidden_size: int = 1280
    embedding_size: int = 512
    attention_size: int = 512
    attention_grid: int | None = 14
    context_pooling: str = "sum"
    dropout: float = 0.5
    attention_penalty: float = 1.0
    copy_context: bool = False
    copy_bias: float = 0.0
    max_text_length: int = 50
    pad_token_id: int = 0
    bos_token_id: int = 1
    eos_token_id: int = 2
    tie_word_embeddings: bool = False

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if self.context_pooling not in ("sum", "mean"):
            raise ValueError(f"context_pooling must be 'sum' or 'mean', not {self.context_pooling!r}")
        if self.attention_grid is not None and self.attention_grid < 1:
            raise ValueError(f"attention_grid must be at least 1, not {self.attention_grid}")
