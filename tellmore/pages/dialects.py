"""What site generators add to Markdown, where it decides which images a page shows or what they are called."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from html import unescape
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore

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
_HOLDS_MARKDOWN = re.compile(r"<\w+\s(?:[^<>]*\s)?markdown(?:=[\"']?(?:1|span|block)[\"']?)?[\s>]")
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


def dialects_plugin(parser: MarkdownIt) -> None:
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
    """As in `<figure markdown>`, where CommonMark would see only HTML."""
    for token in state.tokens:
        if token.type == "html_block" and _HOLDS_MARKDOWN.search(token.content):
            token.type, token.children = "inline", []


def _written_titles(state: StateCore) -> None:
    """An admonition with no title gets its kind as one, in another case. That text has no place in the file."""
    lines = state.src.split("\n")
    for opener, title in pairwise(state.tokens):
        if opener.type == "admonition_title_open" and title.map and title.content not in lines[title.map[0]]:
            title.content = ""
