"""Noun phrases, their links to objects, and measures of grounding and discourse."""

from tellmore.discourse.order_corpus import fit_sentence_order
from tellmore.discourse.per_text import TEXT_MEASURES, text_measures
from tellmore.discourse.sentence_order import SentenceOrder
from tellmore.grounding.linkers import Linker, load_linker
from tellmore.grounding.links import Link, LinkedText
from tellmore.grounding.phrases import Phrase

__all__ = [
    "TEXT_MEASURES",
    "Link",
    "LinkedText",
    "Linker",
    "Phrase",
    "SentenceOrder",
    "fit_sentence_order",
    "load_linker",
    "text_measures",
]
