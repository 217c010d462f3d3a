"""Making checkpoints: training on Accelerate, and converting published weights."""

from tellmore.training.conversion.published import convert
from tellmore.training.run import Trained, train

__all__ = ["Trained", "convert", "train"]
