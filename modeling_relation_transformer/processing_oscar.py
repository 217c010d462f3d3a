"""Turns images, object tags and contexts into OSCAR's inputs."""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import BatchFeature

from .backbones import RegionSettings
from .inputs import ImageInput, one_each
from .regions import RegionProcessor


class OscarProcessor(RegionProcessor):
    """Finds an image's regions and their tags as the checkpoint was trained on them, and tokenizes the context.

    Args:
        tokenizer: A BERT tokenizer.
        regions: `RegionSettings` or some of their fields. `"external"` marks a checkpoint whose features came from a
            tool outside this package: it takes `region_features`, and refuses raw images.
        max_text_length: Longer `text_target`s are cut to this many tokens.
        max_context_length: Longer contexts are cut to this many tokens. 0 reads none.
        max_tag_length: The tags are cut to this many tokens, so they should come best first. 0 reads none.
        max_regions: Only the first so many regions of an image are read.
    """

    def __init__(
        self,
        tokenizer: Any,
        regions: RegionSettings | dict[str, Any] | str | None = None,
        max_text_length: int = 39,
        max_context_length: int = 52,
        max_tag_length: int = 29,
        max_regions: int = 50,
    ) -> None:
        super().__init__(tokenizer, RegionSettings(max_regions=max_regions) if regions is None else regions)
        self.max_text_length, self.max_context_length = max_text_length, max_context_length
        self.max_tag_length, self.max_regions = max_tag_length, max_regions

    @property
    def reads_context(self) -> bool:
        return self.max_context_length > 0

    @property
    def model_input_names(self) -> list[str]:
        return ["region_features", "boxes", "region_mask", "context_ids", "context_mask", "decoder_input_ids"]

    def __call__(
        self,
        images: ImageInput | Sequence[ImageInput] | None = None,
        text: str | Sequence[str | None] | None = None,
        *,
        tags: Sequence[str | Sequence[str]] | None = None,
        boxes: Sequence[Any] | None = None,
        region_features: Sequence[Any] | None = None,
        text_target: str | Sequence[str] | None = None,
        device: torch.device | str = "cpu",
        padding: bool | str = True,
        truncation: bool | str | None = None,
        return_tensors: str | None = "pt",
    ) -> BatchFeature:
        """Inputs for `model(...)` or `model.generate(...)`, always padded to the longest in the batch.

        Args:
            images: PIL images, arrays or paths.
            text: Each image's context, such as its caption or the paragraph beside it. It may be empty or None.
            tags: For each image the names of its objects. By default, the labels of what the detector finds.
            boxes: For each image its [N, 4] boxes in 0..1, or None to find them.
            region_features: For each image its [N, feature_size] features, with `boxes` and in place of `images`.
            text_target: The texts to learn, returned as `labels`.
            device: Where the detector and the backbone run.
            padding: Taken as other processors take it, and changes nothing.
            truncation: A context that is too long is cut with a warning, or in silence if this is true.
        """
        regions, detected = self._region_inputs(images, region_features, boxes, str(device))
        inputs = {name: values[:, : self.max_regions] for name, values in regions.items()}
        count = len(inputs["boxes"])
        contexts = one_each("" if text is None else text, count, "text")
        if not truncation and (cut := sum(self.cut_contexts(contexts))):
            limit = self.max_context_length
            fate = f"cut at {limit} tokens" if limit else "ignored, since this checkpoint was trained without any"
            warnings.warn(f"{cut} of {count} contexts are {fate}", stacklevel=2)
        inputs |= self._source(one_each((detected or "") if tags is None else tags, count, "tags"), contexts)
        if text_target is None:
            inputs["decoder_input_ids"] = torch.full((count, 1), self.tokenizer.cls_token_id)
        else:
            inputs["labels"] = self.labels(one_each(text_target, count, "text_target"))
        return BatchFeature(inputs, tensor_type=return_tensors)

    def cut_contexts(self, contexts: Sequence[str | None]) -> list[bool]:
        return [len(ids) > self.max_context_length for ids in self._token_ids(contexts)]

    def _source(self, tags: Sequence[str | Sequence[str]], contexts: Sequence[str | None]) -> dict[str, Tensor]:
        named = self._token_ids([names if isinstance(names, str) else " ".join(names or ()) for names in tags])
        end = self.tokenizer.sep_token_id
        rows = [
            torch.tensor([*names[: self.max_tag_length], *words[: self.max_context_length], end])
            for names, words in zip(named, self._token_ids(contexts), strict=True)
        ]
        return {
            "context_ids": pad_sequence(rows, batch_first=True, padding_value=self.tokenizer.pad_token_id),
            "context_mask": pad_sequence([torch.ones_like(row) for row in rows], batch_first=True),
        }
