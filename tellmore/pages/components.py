"""What templates and components call an image, a link or an icon."""

import re

IMAGES = r"img|Image|Img|Picture(?=[^<>]*src)|NuxtImg|NuxtPicture|nuxt-img|nuxt-picture|StaticImage|GatsbyImage|g-image"
IMAGES += "|v-img|q-img|enhanced:img|ThemedImage"
LINKS = "Link|NavLink|RouterLink|router-link|NuxtLink|nuxt-link"
BUTTONS = "Button|IconButton"
# `HomeIcon` and `IconHome`, and the prefixes of react-icons, as in `FaHome`.
ICONS = r"(?!IconButton)\w*Icon(?:[A-Z]\w*)?|(?:Ai|Bi|Bs|Fa|Fi|Hi|Io|Lu|Md|Ri|Tb)[A-Z]\w+"

_TAGS = {"img": IMAGES, "a": LINKS, "button": BUTTONS, "svg": ICONS}
_PATTERNS = {tag: re.compile(rf"(?:{names})(?![\w.:-])") for tag, names in _TAGS.items()}


def html_name(tag: str) -> str | None:
    """The HTML element that a component stands for. `tag` is a start or end tag from its name on."""
    return next((name for name, pattern in _PATTERNS.items() if pattern.match(tag)), None)
