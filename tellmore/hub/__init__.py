"""Checkpoints, data sets and metrics on the Hugging Face Hub."""

from tellmore.hub.publishing import Published, publish, reserve

__all__ = ["Published", "publish", "reserve"]
