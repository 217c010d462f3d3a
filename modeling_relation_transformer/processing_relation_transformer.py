"""Turns images and text into the relation transformer's inputs."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import BatchFeature

from .inputs import ImageInput, one_each
from .regions import RegionProcessor


class RelationTransformerProcessor(RegionProcessor):
    """Finds an image's regions in the way that the checkpoint was trained on, and tokenizes text.

    Args:
        tokenizer: The checkpoint's tokenizer.
        regions: `RegionSettings` or some of their fields. `"external"` marks a checkpoint whose features came from a
            tool outside this package: it takes `region_features`, and refuses raw images.
        max_text_length: Longer `text_target`s are cut to this many tokens.
    """

    @property
    def model_input_names(self) -> list[str]:
        return ["region_features", "boxes", "region_mask", "decoder_input_ids"]

    def __call__(
        self,
        images: ImageInput | Sequence[ImageInput] | None = None,
        text: str | Sequence[str] | None = None,
        *,
        boxes: Sequence[Any] | None = None,
        region_features: Sequence[Any] | None = None,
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
            text: The beginning of each text, for the model to continue. This model reads no other context.
            boxes: For each image its [N, 4] boxes in 0..1, or None to find them.
            region_features: For each image its [N, feature_size] features, with `boxes` and in place of `images`.
            text_target: The texts to learn, returned as `labels`.
            device: Where the detector and the backbone run.
        """
        inputs, _ = self._region_inputs(images, region_features, boxes, str(device))
        count = len(inputs["boxes"])
        if text_target is None:
            inputs |= self._beginnings(one_each(text or [""] * count, count, "text"))
        elif text is None:
            inputs["labels"] = self.labels(one_each(text_target, count, "text_target"))
        else:
            raise ValueError("pass text, a beginning to continue, or text_target, a whole text to learn, not both")
        return BatchFeature(inputs, tensor_type=return_tensors)

    def _beginnings(self, texts: Sequence[str]) -> dict[str, Tensor]:
        rows = [torch.tensor([self.tokenizer.bos_token_id, *ids]) for ids in self._token_ids(texts)]
        ids = pad_sequence(rows, batch_first=True, padding_value=self.tokenizer.pad_token_id, padding_side="left")
        mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True, padding_side="left")
        return {"decoder_input_ids": ids} | ({} if mask.all() else {"decoder_attention_mask": mask})
