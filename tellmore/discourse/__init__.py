"""Noun phrases, their links to objects, and per-sentence measures of discourse."""

from tellmore.discourse.linkers import Linker, load_linker
from tellmore.discourse.links import Link, LinkedText
from tellmore.discourse.phrases import Phrase

__all__ = ["Link", "LinkedText", "Linker", "Phrase", "load_linker"]
