"""What templates and components call an image, a link or an icon."""

import re

IMAGES = (
    r"Image|Img|Picture|NuxtImg|NuxtPicture|nuxt-img|nuxt-picture|StaticImage|GatsbyImage|g-image|v-img|q-img"
    r"|enhanced:img|ThemedImage|AvatarImage|[a-z]+\.img"
)
_TAGS = {
    "img": rf"img|(?:{IMAGES})(?=.*(?:src|sources|image\s*=|\.\.\.))|\w+(?=.*\b(?:component|as)=[\"']img[\"'])",
    "a": "Link|NavLink|RouterLink|router-link|NuxtLink|nuxt-link",
    "button": "Button|IconButton",
    # `HomeIcon` and `IconHome`, and the prefixes of react-icons, as in `FaHome`. An `Image` with no source is one too.
    "svg": r"\w*Icon(?:[A-Z]\w*)?|(?:Ai|Bi|Bs|Fa|Fi|Hi|Io|Lu|Md|Ri|Tb)[A-Z]\w+|Image",
}
_PATTERNS = {tag: re.compile(rf"(?:{names})(?![\w.:-])", re.DOTALL) for tag, names in _TAGS.items()}
_NAME = re.compile(r"(</?)([\w:.-]+)")


def html_name(tag: str) -> str | None:
    """The HTML element that a component stands for. `tag` is a start or end tag from its name on."""
    return next((name for name, pattern in _PATTERNS.items() if pattern.match(tag)), None)


def renamed(tag: str) -> str:
    """A known component's tag as its element's. The name keeps its end, after which an alt attribute may be put."""
    start = _NAME.match(tag)
    name = start and html_name(tag[start.start(2) :])
    if start and name and len(name) <= len(start[2]):
        return f"{start[1]}{name}".rjust(start.end()) + tag[start.end() :]
    return tag
