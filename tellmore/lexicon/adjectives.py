"""English words that describe a thing, sorted by whether a picture can bear them out."""

MATERIALS = frozenset(
    "wood wooden glass stone tile rock paper metal steel leather marble granite brick plastic wicker ceramic porcelain "
    "concrete iron chrome brass hardwood cardboard velvet denim fabric cloth straw bamboo plaid lace".split()
)
MOODS = frozenset(
    "adorable aesthetic airy amazing appealing appetizing atmospheric attractive awesome bad beautiful breathtaking "
    "calm calming captivating casual charming cheerful chic classic classy comfortable comforting comfy contemporary "
    "content convenient cool cosy cozy curious cute decorative delicious delightful distinctive dramatic dynamic "
    "elegant energetic engaging enjoyable excellent excited exciting expensive fancy festive fine focused friendly "
    "fun functional good gorgeous graceful grand great handsome happy harmonious homely homey ideal impressive "
    "intense interesting intimate inviting joyful lively lovely luxurious magnificent majestic minimalist modern "
    "modest nice noticeable opulent peaceful perfect picturesque playful pleasant pleasing practical pretty "
    "professional prominent quaint quiet refreshing relaxed relaxing restful rich romantic rustic scenic serene "
    "simple sleek soothing sophisticated spacious special striking stunning stylish subtle tasteful tasty traditional "
    "lush vast bustling attentive leisurely creative funny intricate orderly satisfying challenging "
    "tranquil typical ugly unique vibrant warm welcoming whimsical wonderful".split()
)
EMPTY = frozenset(
    "a an the this that these those his her its their my our your each every both all some any several many few more "
    "most much another other others and or very quite fairly rather really slightly mostly partly partially also just "
    "only same different various assorted multiple numerous additional extra single lone main overall entire whole "
    "own such first second third fourth last next visible present available nearby adjacent surrounding matching "
    "similar certain particular able likely possible clear evident apparent close far distant left right upper lower "
    "top bottom middle center centre central front back rear background foreground opposite leftmost rightmost "
    "least about around approximately at over almost nearly part no closer closest further "
    "farther half medium natural common regular everyday daily essential primary personal separate abundant looking".split()
)
SHADES = frozenset("light dark bright pale deep soft off dull neon pastel muted".split())
