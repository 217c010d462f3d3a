"""English colour words, each as one of the eleven basic colours."""

import re

_SHADES = {
    "black": "ebony",
    "white": "cream ivory whitish",
    "grey": "gray silver charcoal greyish grayish",
    "brown": "tan beige khaki bronze chocolate brownish taupe",
    "red": "maroon burgundy crimson scarlet reddish",
    "orange": "peach coral ginger copper",
    "yellow": "gold golden mustard yellowish",
    "green": "olive lime sage mint greenish",
    "blue": "navy teal turquoise aqua cyan bluish",
    "purple": "violet lavender lilac mauve",
    "pink": "magenta fuchsia pinkish",
}
COLOURS = tuple(_SHADES)
_BASIC = {word: colour for colour, shades in _SHADES.items() for word in (colour, *shades.split())}


def colours_in(text: str) -> frozenset[str]:
    """The basic colours that a text names: `"navy and cream"` is blue and white."""
    return frozenset(_BASIC[word] for word in re.findall(r"[a-z]+", text.lower()) if word in _BASIC)
