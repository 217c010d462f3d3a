"""The fast path's interface to a model's decoder, which skips what only training and other uses of `forward` need.

Shapes: R rows, L tokens so far, V words.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Protocol

from torch import Tensor

from .kernels import Product
from .packed_weights import Weights


class Products(Protocol):
    def __call__(self, name: str, /, *layers: Weights) -> Product: ...


class Steps(ABC):
    """Decodes one token at a time.

    Each image takes `rows_per_image` consecutive rows of the batch. Beam search reorders rows within groups of `beams`.

    Args:
        inputs: The arguments for `forward`, with `encoder_outputs`, repeated for each row as `generate()` does.
        products: Gives the product of weights that are not one linear layer of the model, under a name of their own.
    """

    rows_per_image: int

    @abstractmethod
    def __init__(self, model: Any, inputs: Mapping[str, Any], beams: int, products: Products) -> None: ...

    @abstractmethod
    def logits(self, texts: Tensor, live: Tensor | None) -> Tensor:
        """Reads the last token of the [R, L] texts, and scores the next for the rows that `live` lists, or for all.

        A row that was left out once is never asked for again.
        """

    @abstractmethod
    def reorder(self, parents: Tensor) -> None:
        """Gives each row the cache of its parent row."""

    @abstractmethod
    def keep(self, images: Tensor, rows: Tensor) -> None:
        """Drops every image but these, and every row but theirs."""
