"""Trains models with Accelerate, and converts published weights into checkpoints."""

from tellmore.training.conversion import convert
from tellmore.training.run import Trained, train

__all__ = ["Trained", "convert", "train"]
