"""Loading any model, decoders by name, and batched generation."""

from tellmore.decoding.generation import generate_texts
from tellmore.decoding.models import DEFAULT_MODEL, load_model
from tellmore.decoding.presets import PAPER_DECODERS, Decoder, plan_runs

__all__ = ["DEFAULT_MODEL", "PAPER_DECODERS", "Decoder", "generate_texts", "load_model", "plan_runs"]
