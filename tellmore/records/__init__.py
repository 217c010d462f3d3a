"""The example and prediction types, and every reader and writer.

Start at `sources.read_examples` and `predictions.read_predictions`. A file becomes rows in `text_rows`, and the rows
become the values of `types` in `examples` and `predictions`. `joined` lines predictions up with their references.
"""

from tellmore.records.data import Columns, Data, DataLike
from tellmore.records.examples import write_examples
from tellmore.records.objects import ObjectSource, read_objects
from tellmore.records.predictions import read_predictions, write_predictions
from tellmore.records.published.concadia import ConcadiaRecord, read_concadia_records
from tellmore.records.published.named_sets import download_dataset
from tellmore.records.sources import read_examples
from tellmore.records.splits import in_split, seeded_splits
from tellmore.records.types import Box, Example, ImageObject, Prediction, Text

__all__ = [
    "Box",
    "Columns",
    "ConcadiaRecord",
    "Data",
    "DataLike",
    "Example",
    "ImageObject",
    "ObjectSource",
    "Prediction",
    "Text",
    "download_dataset",
    "in_split",
    "read_concadia_records",
    "read_examples",
    "read_objects",
    "read_predictions",
    "seeded_splits",
    "write_examples",
    "write_predictions",
]
