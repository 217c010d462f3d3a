"""Writing with a context LSTM, from its frozen encoders' cached outputs."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from modeling_relation_transformer import WordAttention
from modeling_relation_transformer.word_attention import word_attention
from tellmore.backends.context_notes import context_notes
from tellmore.backends.writer import Writer
from tellmore.features import Picture
from tellmore.features.contexts import Encoded, encode_pictures, kept_origins, model_inputs
from tellmore.runtime.errors import InputError


class LSTMWriter(Writer):
    batch_size, rows_at_once = 64, 256

    def __init__(self, model: Any, processor: Any, max_new_tokens: int | None = None) -> None:
        super().__init__(model, processor.tokenizer, max_new_tokens or model.config.max_text_length)
        self.processor, self.reads_context = processor, processor.reads_context
        self.settings = processor.encoder_settings
        self.origins = kept_origins(self.settings, self.reads_context, processor.origins)
        self._encoded: dict[tuple[str, str | None], Encoded] = {}

    def record(self) -> dict[str, Any]:
        sizes = {"grid": self.settings.grid, "max_context_length": self.settings.max_context_length}
        return {
            "encoders": self.origins | sizes,
            "reads_context": self.reads_context,
            "copy_context": self.processor.copy_context,
            "max_new_tokens": self.max_new_tokens,
        }

    def prepare(self, pictures: Sequence[Picture]) -> list[str]:
        refuse_regions(pictures)
        encoded = encode_pictures(pictures, self.settings, self.origins, str(self.model.device))
        self._encoded = {_key(picture): one for picture, one in zip(pictures, encoded, strict=True)}
        self.notes = note_contexts(pictures, encoded, self.processor)
        return [one.key for one in encoded]

    def encode(self, pictures: Sequence[Picture]) -> dict[str, Any]:
        return {"encoder_outputs": self.model.encode(**self._inputs(pictures))}

    def attention(self, pictures: Sequence[Picture], texts: Sequence[str]) -> list[WordAttention]:
        """Where the model looks when it is led through each prepared picture's text."""
        tokenizer = self.tokenizer
        rows = [[tokenizer.bos_token_id, *tokenizer.encode(text, add_special_tokens=False)] for text in texts]
        sequences = pad_sequence(list(map(torch.tensor, rows)), True, tokenizer.eos_token_id).to(self.model.device)
        contexts = [self._encoded[_key(picture)].context for picture in pictures]
        return word_attention(self.model, tokenizer, self._inputs(pictures), sequences, contexts)

    def _inputs(self, pictures: Sequence[Picture]) -> dict[str, Any]:
        inputs = model_inputs(self.processor, [self._encoded[_key(picture)] for picture in pictures])
        return {name: value.to(self.model.device) for name, value in inputs.items()}


def _key(picture: Picture) -> tuple[str, str | None]:
    return picture.digest, picture.example.context


def refuse_regions(pictures: Sequence[Picture]) -> None:
    if row := next((picture.example.regions for picture in pictures if picture.example.regions), None):
        raise InputError(f"{row.file.path}: a context LSTM reads a grid from its own backbone, so it takes no regions")


def note_contexts(pictures: Sequence[Picture], encoded: Sequence[Encoded], processor: Any) -> list[str]:
    cut = [bool(one.context and one.context.cut) for one in encoded]
    limit = processor.encoder_settings.max_context_length
    return context_notes(pictures, cut, limit, processor.reads_context, "encoders.max_context_length")
