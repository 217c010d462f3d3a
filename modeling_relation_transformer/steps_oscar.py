"""OSCAR's text pass, one token at a time. To its linear layers, finished rows are padding."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from .steps import Products, Steps


class OscarSteps(Steps):
    def __init__(self, model: Any, inputs: Mapping[str, Any], beams: int, products: Products) -> None:
        encoded, head = inputs["encoder_outputs"], model.cls["predictions"]
        self.model, self.source, self.cache = model, encoded.checked_source(), DynamicCache()
        self.rows_per_image = len(encoded.last_hidden_state) // len(self.source.ids)
        self.transform = head.transform
        self.words = products("words", (head.word_vectors(model.get_input_embeddings()), head.bias))

    def logits(self, texts: Tensor, live: Tensor | None) -> Tensor:
        needed = torch.ones_like(texts[:, :1], dtype=torch.bool)
        if live is not None:
            needed = (~needed).index_fill_(0, live, True)
        text = self.model._prediction(texts[:, -1:], None, self.cache, 1)
        text = replace(text, needed=text.needed & needed)
        states = self.model.bert.read_text(text, self.source, self.cache, False)[0][-1][:, -1:]
        logits = self.words(self.transform(states[needed]))
        return self.model._with_copies(logits, states, texts, self.source, needed)

    def reorder(self, parents: Tensor) -> None:
        self.cache.reorder_cache(parents)

    def keep(self, images: Tensor, rows: Tensor) -> None:
        self.source = self.source.select(images)
        self.cache.reorder_cache(rows)
