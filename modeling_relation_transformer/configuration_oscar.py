"""Configuration of OSCAR."""

from typing import Any

from .configuration_base import ImageTextConfig

OBJECTIVES = ("masked", "next_token")
BERT_FIELDS = (
    "vocab_size hidden_size num_hidden_layers num_attention_heads intermediate_size hidden_act hidden_dropout_prob "
    "attention_probs_dropout_prob max_position_embeddings type_vocab_size layer_norm_eps"
).split()


class OscarConfig(ImageTextConfig):
    """The configuration of OSCAR.

    The defaults are BERT-base as Kreiss et al. (2022) used it, so `OscarConfig(vocab_size=n)` has their size.

    The fields in `BERT_FIELDS` mean what they do in `BertConfig`.

    Args:
        feature_size: Values in each region's feature vector, without the six that describe its box.
        region_norm_eps: If given, projected regions are normalised, as in some published checkpoints.
        max_text_length: The most tokens in a training text with its `[SEP]`, and the default limit of `generate()`.
            Tags and context take the positions after it, however long the text really is.
        objective: `masked` predicts a token at a `[MASK]` in its place, as published. `next_token` predicts it at the
            token before, and so learns from every token of a text.
        mask_probability: The share of a training text's tokens that are masked: at least one.
        max_masked_tokens: The most that are masked in one text.
        label_smoothing: Applies in training mode only.
        copy_context: Adds a pointer that copies tokens from the tags and the context.
    """

    model_type = "oscar"

    vocab_size: int = 30_522
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    hidden_act: str = "gelu"
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    layer_norm_eps: float = 1e-12
    initializer_range: float = 0.02
    feature_size: int = 2048
    region_norm_eps: float | None = None
    max_text_length: int = 39
    objective: str = "masked"
    mask_probability: float = 0.15
    max_masked_tokens: int = 3
    label_smoothing: float = 0.1
    copy_context: bool = False
    pad_token_id: int = 0
    eos_token_id: int | None = None
    mask_token_id: int | None = None
    tie_word_embeddings: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        first = 101 if self.vocab_size > 103 else 2  # BERT's own places for [CLS], [SEP] and [MASK], if there is room
        for place, name in enumerate(("bos_token_id", "eos_token_id", "mask_token_id"), first):
            if getattr(self, name) is None:
                setattr(self, name, place)
        super().__post_init__(**kwargs)
        if self.objective not in OBJECTIVES:
            raise ValueError(f"objective must be {' or '.join(OBJECTIVES)}, not {self.objective!r}")
        if self.hidden_size % self.num_attention_heads:
            raise ValueError(
                f"hidden_size ({self.hidden_size}) must be a multiple of num_attention_heads "
                f"({self.num_attention_heads})"
            )
