"""Making checkpoints: training on Accelerate, and converting published weights."""

from tellmore.training.conversion import convert
from tellmore.training.job import Trained, train

__all__ = ["Trained", "convert", "train"]
