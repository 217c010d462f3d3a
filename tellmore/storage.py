"""The address at which metrics that were published to the Hub import `digest`."""

from tellmore.runtime.storage import digest

__all__ = ["digest"]
