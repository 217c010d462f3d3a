"""tellmore's own word lists: what nouns are a kind of, the colour words, and the labels of COCO."""

from tellmore.lexicon.adjectives import COLOURS, colours_in
from tellmore.lexicon.kinds import COCO_LABELS, Entry, Kind, Lexicon, lexicon, stem, words_of

__all__ = ["COCO_LABELS", "COLOURS", "Entry", "Kind", "Lexicon", "colours_in", "lexicon", "stem", "words_of"]
