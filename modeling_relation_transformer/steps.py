"""A model's decoder for one search, which may leave out the work that `forward` must do for everyone.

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
    """Each image has `seats` rows in a row, and `beams` neighbours among them may swap their pasts.

    Args:
        inputs: The arguments for `forward`, with `encoder_outputs`, repeated for each row as `generate()` does.
        products: Gives the product of weights that are not one linear layer of the model, under a name of their own.
    """

    seats: int

    @abstractmethod
    def __init__(self, model: Any, inputs: Mapping[str, Any], beams: int, products: Products) -> None: ...

    @abstractmethod
    def logits(self, texts: Tensor, live: Tensor | None) -> Tensor:
        """Reads the last token of the [R, L] texts, and scores the next for the rows that `live` lists, or for all.

        A row that was left out once is never asked for again.
        """

    @abstractmethod
    def reorder(self, parents: Tensor) -> None:
        """Each row goes on from the past of its parent."""

    @abstractmethod
    def keep(self, images: Tensor, rows: Tensor) -> None:
        """Forgets all but these images, whose rows these are."""
