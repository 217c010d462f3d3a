"""The earlier address of `tellmore.describing`."""

from tellmore.describing import Candidate, Described, Descriptions, ImageInContext, describe

__all__ = ["Candidate", "Described", "Descriptions", "ImageInContext", "describe"]
