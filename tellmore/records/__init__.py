"""The example and prediction types, and every reader and writer."""

from tellmore.records.examples import write_examples
from tellmore.records.predictions import read_predictions, write_predictions
from tellmore.records.sources import in_split, read_examples
from tellmore.records.types import Box, Example, ImageObject, Prediction, Text

__all__ = [
    "Box",
    "Example",
    "ImageObject",
    "Prediction",
    "Text",
    "in_split",
    "read_examples",
    "read_predictions",
    "write_examples",
    "write_predictions",
]
