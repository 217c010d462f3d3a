"""English words that describe a thing: the colours, and the rest by whether a picture can bear them out."""

import re

MATERIALS = frozenset(
    "wood wooden glass stone tile rock paper metal steel leather marble granite brick plastic wicker ceramic porcelain "
    "concrete iron chrome brass hardwood cardboard velvet denim fabric cloth straw bamboo plaid lace".split()
)
MOODS = frozenset(
    "adorable aesthetic airy amazing appealing appetizing atmospheric attentive attractive awesome bad "
    "beautiful breathtaking bustling calm calming captivating casual challenging charming cheerful chic "
    "classic classy comfortable comforting comfy contemporary content convenient cool cosy cozy creative "
    "curious cute decorative delicious delightful distinctive dramatic dynamic elegant energetic engaging "
    "enjoyable excellent excited exciting expensive fancy festive fine focused friendly fun functional funny "
    "good gorgeous graceful grand great handsome happy harmonious homely homey ideal impressive intense "
    "interesting intimate intricate inviting joyful leisurely lively lovely lush luxurious magnificent "
    "majestic minimalist modern modest nice noticeable opulent orderly peaceful perfect picturesque playful "
    "pleasant pleasing practical pretty professional prominent quaint quiet refreshing relaxed relaxing "
    "restful rich romantic rustic satisfying scenic serene simple sleek soothing sophisticated spacious "
    "special striking stunning stylish subtle tasteful tasty traditional tranquil typical ugly unique vast "
    "vibrant warm welcoming whimsical wonderful".split()
)
EMPTY = frozenset(
    "a able about abundant additional adjacent all almost also an and another any apparent approximately "
    "around assorted at available back background both bottom center central centre certain close "
    "closer closest common daily different distant each entire essential every everyday evident extra fairly "
    "far farther few first foreground fourth front further half her his its just last least left leftmost "
    "likely lone looking lower main many matching medium middle more most mostly much multiple my natural "
    "nearby nearly next no numerous only opposite or other others our over overall own part partially "
    "particular partly personal possible present primary quite rather really rear regular right rightmost "
    "same second separate several similar single slightly some such surrounding that the their these third "
    "this those top upper various very visible whole your".split()
)
SHADES = frozenset("light dark bright pale deep soft off dull neon pastel muted".split())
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
