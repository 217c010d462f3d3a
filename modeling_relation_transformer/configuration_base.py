"""The base of the models' configurations, and their way to the modules that checkpoints do not carry."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from transformers import PreTrainedConfig

CHECKPOINT_FORMAT = 1
BUNDLED_KEY = "bundled_files"  # in a processor's settings, the files of an encoder that lies in the checkpoint


class ImageTextConfig(PreTrainedConfig):
    """The settings that all three models have.

    Args:
        decoder_start_token_id: The token that begins a text. By default `bos_token_id`.
        checkpoint_format: The version of the stored layout.
    """

    keys_to_ignore_at_inference = ["cache", "past_key_values"]  # noqa: RUF012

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


def if_installed(module: str, name: str) -> Any:
    """`name` from a module of the installed package, or None where this code was loaded from a checkpoint."""
    return find_spec(f"{__package__}.{module}") and getattr(import_module(f".{module}", __package__), name)
