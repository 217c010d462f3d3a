"""What the configurations of all this package's models share."""

from typing import Any

from transformers import PreTrainedConfig

CHECKPOINT_FORMAT = 1


class ImageTextConfig(PreTrainedConfig):
    """The base of every model's configuration.

    Args:
        decoder_start_token_id: The token that begins a text. By default `bos_token_id`.
        checkpoint_format: The version of the stored layout.
    """

    keys_to_ignore_at_inference = ["cache"]  # noqa: RUF012

    bos_token_id: int | None = None
    decoder_start_token_id: int | None = None
    use_cache: bool = True
    is_encoder_decoder: bool = True
    checkpoint_format: int = CHECKPOINT_FORMAT

    def __post_init__(self, **kwargs: Any) -> None:
        if self.decoder_start_token_id is None:
            self.decoder_start_token_id = self.bos_token_id
        super().__post_init__(**kwargs)
        if self.checkpoint_format > CHECKPOINT_FORMAT:
            raise ValueError(f"this checkpoint has format {self.checkpoint_format}, which needs a newer tellmore")
