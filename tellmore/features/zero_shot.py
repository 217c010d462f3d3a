"""Detectors that find whatever a vocabulary names: OWL-ViT, OWLv2 and Grounding DINO."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torchvision.ops import batched_nms, box_convert
from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

from modeling_relation_transformer.backbones import exact_convolutions
from modeling_relation_transformer.completeness import load_complete
from modeling_relation_transformer.context_encoders import require_vocabulary
from modeling_relation_transformer.regions import Detection
from tellmore.runtime.errors import InputError

# Their confidences run far below DETR's. These are the thresholds of their own documentation.
USUAL_SCORES = {"owlvit": 0.1, "owlv2": 0.1, "grounding-dino": 0.3, "mm-grounding-dino": 0.3}
LEAST_KEPT, MOST_KEPT = 0.05, 100
_SAME_OBJECT = 0.5  # the overlap of two boxes with one label
_LABELS_A_PROMPT = 40


class ZeroShotDetector:
    def __init__(self, name: str, vocabulary: Sequence[str], device: torch.device) -> None:
        self.vocabulary, self.processor = list(vocabulary), AutoProcessor.from_pretrained(name)
        require_vocabulary(self.processor.tokenizer)
        model = load_complete(AutoModelForZeroShotObjectDetection, name)
        self.model = model.to(device).eval()
        self._queries = self._embed_labels() if model.config.model_type.startswith("owl") else None
        self._prompts = list(self._split_labels()) if self._queries is None else []

    def inputs(self, image: Image.Image) -> tuple[Any, tuple[int, int]]:
        return self.processor.image_processor(images=image, return_tensors="pt"), image.size

    def detect(self, inputs: Sequence[tuple[Any, tuple[int, int]]]) -> list[list[Detection]]:
        return [self._detect(*prepared) for prepared in inputs]

    @torch.inference_mode()
    @exact_convolutions()
    def _detect(self, inputs: Any, size: tuple[int, int]) -> list[Detection]:
        inputs = inputs.to(self.model.device)
        scores, labels, boxes = self._ask_dino(inputs) if self._queries is None else self._ask_owl(inputs)
        boxes = box_convert(boxes.float().cpu(), "cxcywh", "xyxy")
        if self.model.config.model_type == "owlv2":  # it pads the image to a square
            boxes *= max(size) / torch.tensor(size * 2)
        scores, labels, boxes = scores.float().cpu(), labels.cpu(), boxes.clamp(0, 1)
        kept = [at for at in batched_nms(boxes, scores, labels, _SAME_OBJECT).tolist() if scores[at] >= LEAST_KEPT]
        return [
            Detection(self.vocabulary[labels[at]], round(scores[at].item(), 4), _rounded(boxes[at]))
            for at in kept[:MOST_KEPT]
        ]

    @torch.inference_mode()
    def _embed_labels(self) -> Tensor:
        """[1, labels, D], once for all images."""
        tokens = self.processor.tokenizer(self.vocabulary, padding=True, truncation=True, return_tensors="pt")
        towers = getattr(self.model, self.model.config.model_type)
        return towers.text_projection(towers.text_model(**tokens.to(self.model.device)).pooler_output)[None]

    def _ask_owl(self, inputs: Any) -> tuple[Tensor, Tensor, Tensor]:
        grid = self.model.image_embedder(inputs["pixel_values"])[0]  # [1, H, W, D]
        patches = grid.flatten(1, 2)
        scores, labels = self.model.class_predictor(patches, self._queries)[0][0].sigmoid().max(-1)
        return scores, labels, self.model.box_predictor(patches, grid)[0]

    def _split_labels(self) -> Iterator[tuple[int, list[str]]]:
        """Each prompt's first index and its labels. Grounding DINO reads 256 tokens, and drops the rest in silence."""
        tokenizer, first, names, used = self.processor.tokenizer, 0, list[str](), 0
        room = self.model.config.max_text_len - tokenizer.num_special_tokens_to_add()
        for index, label in enumerate(self.vocabulary):
            if (size := len(tokenizer.tokenize(name := f"{label.lower()}."))) > room:
                raise InputError(f"the label {label!r:.60} has {size} tokens, and this detector reads {room}")
            if used + size > room or len(names) == _LABELS_A_PROMPT:
                yield first, names
                first, names, used = index, [], 0
            names.append(name)
            used += size
        yield first, names

    def _ask_dino(self, inputs: Any) -> tuple[Tensor, Tensor, Tensor]:
        """It scores each box against each token of a prompt, so a label's score is that of its best token."""
        found = []
        for first, names in self._prompts:
            tokens = self.processor.tokenizer(names, is_split_into_words=True, return_tensors="pt")
            owners = tokens.word_ids()
            output = self.model(**inputs, **tokens.to(self.model.device))
            places = [[at for at, owner in enumerate(owners) if owner == label][:-1] for label in range(len(names))]
            scores, labels = torch.stack([output.logits[0][:, some].amax(-1) for some in places], -1).sigmoid().max(-1)
            found.append((scores, labels + first, output.pred_boxes[0]))
        scores, labels, boxes = (torch.cat(parts) for parts in zip(*found, strict=True))
        return scores, labels, boxes


def _rounded(box: Tensor) -> tuple[float, float, float, float]:
    x1, y1, x2, y2 = (round(value, 4) for value in box.tolist())
    return x1, y1, x2, y2
