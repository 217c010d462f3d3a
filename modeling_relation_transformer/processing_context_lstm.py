"""Turns images and their contexts into the context LSTM's inputs."""

import warnings
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import BatchFeature

from .backbones import Backbone
from .configuration_base import if_installed
from .context_encoders import ContextEncoder, EncoderSettings, ReadContext, context_size, read_context
from .inputs import ImageInput, ImageTextProcessor, as_images, one_each

_COPIES_A_TOKEN = 4  # the encoder may read a very long word as one unknown token

# Outside the processor, which is copied whole whenever it is saved or printed.
_backbone, _context_encoder = lru_cache(maxsize=1)(Backbone), lru_cache(maxsize=1)(ContextEncoder)
_Base: Any = if_installed("word_attention", "LSTMProcessorExtras") or ImageTextProcessor


class ContextLSTMProcessor(_Base):
    """Runs the frozen encoders that the checkpoint was trained with. Saved, it keeps a copy of their weights.

    Args:
        tokenizer: The checkpoint's tokenizer, for the texts that it writes.
        encoders: `EncoderSettings` or some of their fields.
        max_text_length: Longer `text_target`s are cut to this many tokens.
        reads_context: False for a model that was trained without contexts. It then ignores them.
        copy_context: Whether to return the context in the model's own tokens too, for it to copy.
        origins: What the encoders were at training, so that their copies find the same cached features.
    """

    def __init__(
        self,
        tokenizer: Any,
        encoders: EncoderSettings | dict[str, Any] | None = None,
        max_text_length: int = 50,
        reads_context: bool = True,
        copy_context: bool = False,
        origins: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(tokenizer)
        self.encoders = asdict(encoders if isinstance(encoders, EncoderSettings) else EncoderSettings(**encoders or {}))
        self.max_text_length, self.reads_context, self.copy_context = max_text_length, reads_context, copy_context
        self.origins = origins or {}

    @property
    def encoder_settings(self) -> EncoderSettings:
        return EncoderSettings(**self.encoders)

    @property
    def model_input_names(self) -> list[str]:
        context = ["context_features", "context_mask"] * self.reads_context
        return ["image_features", *context, *["copy_ids", "copy_positions"] * self.copy_context, "decoder_input_ids"]

    def __call__(
        self,
        images: ImageInput | Sequence[ImageInput] | None = None,
        text: str | Sequence[str | None] | None = None,
        *,
        text_target: str | Sequence[str] | None = None,
        device: torch.device | str = "cpu",
        padding: bool | str = True,
        truncation: bool | str = True,
        return_tensors: str | None = "pt",
    ) -> BatchFeature:
        """Inputs for `model(...)` or `model.generate(...)`, always padded to the longest in the batch.

        `padding` and `truncation` are taken as other processors take them, and change nothing.

        Args:
            images: PIL images, arrays or paths.
            text: Each image's context, which may be empty or None. A long one is cut, with a warning.
            text_target: The texts to learn, returned as `labels`.
            device: Where the encoders run.
        """
        if images is None:
            raise ValueError("pass images, with their contexts as text")
        pictures, settings = as_images(images), self.encoder_settings
        texts = [None] * len(pictures) if text is None else one_each(text, len(pictures), "text")
        contexts = self.read_contexts(texts)
        if any(texts) and not self.reads_context:
            warnings.warn("this model was trained without contexts, so it ignores the text", stacklevel=2)
        if cut := sum(context.cut for context in contexts if context):
            warnings.warn(f"{cut} of the contexts are cut at {settings.max_context_length} tokens", stacklevel=2)

        regions, given = settings.regions(), [context for context in contexts if context]
        backbone, cells = _backbone(regions, str(device)), regions.choose_boxes(None)
        maps = backbone([backbone.pixels(picture) for picture in pictures], [cells] * len(pictures))
        encoded = iter(_context_encoder(settings.context_encoder, str(device))(given) if given else ())
        inputs = self.from_features(maps, contexts, [next(encoded) if context else None for context in contexts])
        if text_target is None:
            inputs["decoder_input_ids"] = torch.full((len(pictures), 1), self.tokenizer.bos_token_id)
        else:
            inputs["labels"] = self.labels(one_each(text_target, len(pictures), "text_target"))
        return BatchFeature(inputs, tensor_type=return_tensors)

    def read_contexts(self, texts: Sequence[str | None]) -> list[ReadContext | None]:
        settings = self.encoder_settings
        return [read_context(text, settings) if self.reads_context else None for text in texts]

    def from_features(
        self, maps: Sequence[Any], contexts: Sequence[ReadContext | None], encoded: Sequence[Any | None]
    ) -> dict[str, Tensor]:
        """The model's inputs, from what the encoders made of each image and of each of `read_contexts`."""
        inputs = {"image_features": torch.from_numpy(np.stack(maps)).float()}
        if self.reads_context:
            rows = [
                None if vector is None else torch.from_numpy(np.asarray(vector).astype(np.float32))
                for vector in encoded
            ]
            width = next((row.shape[1] for row in rows if row is not None), None)
            absent = torch.zeros(1, width or context_size(self.encoders["context_encoder"]))
            inputs["context_features"] = pad_sequence([absent if row is None else row for row in rows], True)
            lengths = torch.tensor([[0 if row is None else len(row)] for row in rows])
            inputs["context_mask"] = (torch.arange(inputs["context_features"].shape[1]) < lengths).long()
        if self.copy_context:
            ids, positions = zip(*map(self._copyable, contexts), strict=True)
            inputs["copy_ids"] = pad_sequence(list(map(torch.tensor, ids)), True, self.tokenizer.pad_token_id)
            inputs["copy_positions"] = pad_sequence(list(map(torch.tensor, positions)), True)
        return inputs

    def _copyable(self, context: ReadContext | None) -> tuple[list[int], list[int]]:
        """Our tokens and the end token, and for each the encoder's token in which it begins."""
        if context is None:
            return [self.tokenizer.pad_token_id], [0]
        own = self.tokenizer(context.kept, add_special_tokens=False, return_offsets_mapping=True)
        ends, places = zip(*((end, place) for place, (_, end) in enumerate(context.spans) if end), strict=True)
        positions = [places[min(bisect_right(ends, start), len(ends) - 1)] for start, _ in own["offset_mapping"]]
        most = _COPIES_A_TOKEN * self.encoders["max_context_length"]
        return [*own["input_ids"][:most], self.tokenizer.eos_token_id], [*positions[:most], len(context.ids) - 1]
