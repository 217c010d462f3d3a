"""What site generators add to Markdown, where it decides which images a page shows or what they are called."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from html import unescape
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from tellmore.pages.templating import IMAGE_TAG, has_code

# The start and the end of Jekyll's and Hugo's code samples, and of Jekyll's and MDX's comments.
_UNSHOWN = {
    re.compile(start): re.compile(end)
    for start, end in (
        (r"\{%-?\s*highlight\b", r"\{%-?\s*endhighlight\s*-?%\}"),
        (r"\{\{<\s*highlight\b", r"\{\{<\s*/\s*highlight\s*>\}\}"),
        (r"\{%-?\s*comment\b", r"\{%-?\s*endcomment\s*-?%\}"),
        (r"\{/\*", r"\*/\}"),
    )
}
_HOLDS_MARKDOWN = re.compile(
    r"<\w+\s(?:[^<>]*\s)?markdown(?:=[\"']?(?:1|span|block)[\"']?)?[\s>]|\A\s*<[A-Z][a-z]+[\s>]|\{\{[<%]\s*figure\s"
)
_MYST_CONTAINER = re.compile(
    r"^( *)(`{3,9}|~{3,9})(\{(?:note|tip|hint|important|attention|caution|warning|danger|error|seealso|admonition"
    r"|dropdown|card|margin|sidebar|topic|div|only|tab-set|tab-item|grid[\w-]*|list-table|raw(?=\} +html))\}.*)",
    re.MULTILINE,
)
_MYST_COLON_FIGURE = re.compile(r"^( *)(:{3,9})(\{(?:figure|image)\}.*\n(?:.*\n){0,50}?\1)\2 *$", re.MULTILINE)
_MYST_FIGURE = re.compile(r"\{(?:figure|image)\} +(\S.*)")
_MYST_OPTION = re.compile(r"^:?([a-z-]+):(?: +(?:[>|]-?$)?(.*(?:\n:? +\S.*)*))?$|^---$", re.MULTILINE)
_HUGO_FIGURE = re.compile(r"(\{\{[<%]\s*figure)(\s(?:\"[^\"]*\"|[^<>\"])*?)/?[>%]\}\}")
_EMBED = re.compile(r"(?i)!\[\[([^\[\]|\n]+\.(?:png|jpe?g|gif|svg|webp|avif|bmp))((?:\|[^\[\]|\n]*)*)\]\]")
_TAB = re.compile(r"===[+!]{0,2}(?= +\".*\"[ \t]*$)", re.MULTILINE)
_ATTRIBUTE = r"([\w:-]+)=(\"[^\"]*\"|'[^']*'|[^\s\"'{}]++)"
_ATTRIBUTE_LIST = re.compile(rf"\{{:?(?:\s*(?:{_ATTRIBUTE}|[.#][\w:.#-]++))+\s*\}}")


@dataclass(frozen=True)
class Attribute:
    """`start` and `end` enclose the value as it is written, with any quotation marks."""

    value: str
    quote: str
    start: int
    end: int


def attribute_list(text: str, start: int) -> tuple[dict[str, Attribute], int]:
    """Those of `{: .wide role="none" }`, as kramdown, MkDocs and Pandoc have it after an image, and where it ends."""
    if not (whole := _ATTRIBUTE_LIST.match(text, start)):
        return {}, start
    found = {}
    for match in re.compile(_ATTRIBUTE).finditer(text, start, whole.end()):
        quote = match[2][0] if match[2][0] in "\"'" else ""
        found[match[1].lower()] = Attribute(unescape(match[2].strip(quote)), quote, *match.span(2))
    return found, whole.end()


def tabs_as_admonitions(text: str) -> str:
    """What is indented under MkDocs' `=== "Tab"` is no code. All offsets stay."""
    return _TAB.sub(lambda match: "!!!".ljust(len(match[0])), text)


def opened_directives(text: str) -> str:
    """MyST's notes and tabs hold Markdown, though they are fenced like code. All offsets stay.

    The end of a Hugo `figure` is no block quote, even on a line of its own.
    """
    text = _HUGO_FIGURE.sub(lambda figure: figure[0][:-3] + "%}}", text)
    text = _MYST_COLON_FIGURE.sub(lambda m: m[0].replace(m[2], "`" * len(m[2])), text)
    letters = list(text)
    for opener in _MYST_CONTAINER.finditer(text):
        closer = re.compile(rf"^{opener[1]}{opener[2]} *$", re.MULTILINE).search(
            text, opener.end(), opener.end() + 50_000
        )
        for line in (opener, closer) if closer else ():
            letters[line.start() : line.end()] = " " * len(line[0])
    return "".join(letters)


def myst_figure(token: Token) -> dict[str, str | None] | None:
    """The attributes of the image that a `{figure}` or `{image}` directive shows."""
    if token.type != "fence" or not (directive := _MYST_FIGURE.match(token.info.strip())):
        return None
    caption = _MYST_OPTION.sub("", token.content).strip().partition("\n\n")[0]
    alt = dict(_MYST_OPTION.findall(token.content)).get("alt")
    return {
        "src": directive[1],
        "alt": alt and " ".join(alt.replace("\n:", " ").split()),
        "data-caption": caption or None,
    }


def other_images(state: StateInline, silent: bool) -> bool:
    """An inline rule for Hugo's `figure`, Obsidian's `![[a.png]]`, and a tag that template code makes invalid HTML."""
    if found := _HUGO_FIGURE.match(state.src, state.pos, state.posMax):
        content, meta = f"{'<img':>{len(found[1])}}{found[2]}>", {}
    elif found := _EMBED.match(state.src, state.pos, state.posMax):
        alt = next((part for part in found[2].split("|") if not re.fullmatch(r"[\dx\s]*", part)), None)
        content, meta = "", {"shown": {"src": found[1], "alt": alt}}
    elif (found := IMAGE_TAG.match(state.src, state.pos, state.posMax)) and has_code(found[0]):
        content, meta = found[0], {}
    else:
        return False
    if not silent:
        token = state.push("html_inline", "", 0)
        token.content, token.meta = content, meta | {"span": found.span()}
    state.pos = found.end()
    return True


def dialects_plugin(parser: MarkdownIt) -> None:
    parser.inline.ruler.before("link", "other_images", other_images)
    parser.block.ruler.before("fence", "unshown", _unshown, {"alt": ["paragraph"]})
    parser.core.ruler.after("block", "markdown_in_html", _markdown_in_html)
    parser.core.ruler.after("block", "written_titles", _written_titles)


def _unshown(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    end = _end_of_unshown(state, state.bMarks[line] + state.tShift[line])
    if end is None or end > state.eMarks[end_line - 1]:
        return False
    last = bisect_left(state.eMarks, end, line, end_line - 1)
    if state.src[end : state.eMarks[last]].strip():
        return False
    if not silent:
        state.line = last + 1
    return True


def _end_of_unshown(state: StateBlock, place: int) -> int | None:
    """A page is searched for ends once, or many starts without one would each be followed to the end of the page."""
    for opener, closer in _UNSHOWN.items():
        if start := opener.match(state.src, place):
            if closer.pattern not in state.env:
                state.env[closer.pattern] = [match.span() for match in closer.finditer(state.src)]
            spans = state.env[closer.pattern]
            following = bisect_left(spans, (start.end(),))
            return spans[following][1] if following < len(spans) else None
    return None


def _markdown_in_html(state: StateCore) -> None:
    """As in `<figure markdown>` and a JSX component, where CommonMark would see only HTML."""
    for token in state.tokens:
        if token.type == "html_block" and _HOLDS_MARKDOWN.search(token.content):
            token.type, token.children = "inline", []


def _written_titles(state: StateCore) -> None:
    """An admonition with no title gets its kind as one, in another case. That text has no place in the file."""
    lines = state.src.split("\n")
    for opener, title in pairwise(state.tokens):
        if opener.type == "admonition_title_open" and title.map and title.content not in lines[title.map[0]]:
            title.content = ""
