"""Loading any model, decoders by name, and batched generation."""

from typing import TYPE_CHECKING

from tellmore.decoding.presets import PAPER_DECODERS, Decoder, plan_runs
from tellmore.lazy_names import lazy_names

if TYPE_CHECKING:
    from tellmore.decoding.generation import generate_texts
    from tellmore.decoding.models import DEFAULT_MODEL, load_model

__all__ = ["DEFAULT_MODEL", "PAPER_DECODERS", "Decoder", "generate_texts", "load_model", "plan_runs"]
__getattr__, __dir__ = lazy_names(__name__, generation=("generate_texts",), models=("DEFAULT_MODEL", "load_model"))
