"""Descriptions, captions and paragraphs for the user's own images."""

from tellmore.corpus.describing.images import ImageInContext
from tellmore.corpus.describing.job import describe
from tellmore.corpus.describing.results import Candidate, Described, Descriptions

__all__ = ["Candidate", "Described", "Descriptions", "ImageInContext", "describe"]
