"""The address at which metrics that were published to the Hub import `InputError`."""

from tellmore.runtime.errors import InputError

__all__ = ["InputError"]
