"""Markdown as HTML, with the place in the file of each image and each piece of raw HTML.

markdown-it records lines only. Its inline rules are wrapped here to record offsets within a block's content, and each
line of that content is then found in its line of the file.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.footnote import footnote_plugin

from tellmore.pages.dialects import (
    Attribute,
    attribute_list,
    dialects_plugin,
    myst_figure,
    opened_directives,
    tabs_as_admonitions,
)
from tellmore.pages.markup import Markup
from tellmore.pages.source import PageSource
from tellmore.pages.types import Slot

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(?!\s*\n)(?=[^\n]*[:=#]).*?^(\1|\.\.\.)[ \t]*$", re.DOTALL | re.M)
_TITLE = re.compile(r"^title\s*[:=]\s*([\"']?)(.+)\1[ \t]*$", re.MULTILINE)
# Jekyll and Hugo fill in `![]({{ site.url }}/a.png)` first, so its spaces must not end the address.
_TEMPLATE_ADDRESS = re.compile(r"(?m)(\]\(|^\[(?!\^)[^\]\n]+\]: +)((?:[^\s(){]*\{[{%][^{}\n]*[%}]\})+)")
_MEANT_AS_IMAGE = re.compile(r"!\[[^\[\]\n]*+\]\(((?:[^()<\n]|\([^()\n]*+\))++)\)")
_KEPT_SPACE = "\ue000"
_TELLING_ATTRIBUTES = ("role", "aria-label", "aria-labelledby", "aria-hidden", "width", "height")
_InlineRule = Callable[[StateInline, bool], bool]


@dataclass(frozen=True)
class _Piece:
    """HTML whose origin matters. Its `anchors` count from its own start."""

    html: str
    anchors: Sequence[tuple[int, int]]
    slot: Slot | None = None
    spaced: tuple[int, str] | None = None
    generated: bool = False  # its tag does not stand in the page


def render_markdown(source: PageSource, *, indented_code: bool = True) -> Markup:
    front = _FRONT_MATTER.match(source.text)
    text = re.sub(r"[^\n]", " ", front[0]) + source.text[front.end() :] if front else source.text
    text = _TEMPLATE_ADDRESS.sub(
        lambda match: match[1] + match[2].replace(" ", _KEPT_SPACE), opened_directives(tabs_as_admonitions(text))
    )
    parser, environment = _parser(indented_code), dict[str, object]()
    tokens = parser.parse(text, environment)
    pieces: list[_Piece] = []
    for token, piece in _pieces(tokens, text, source.line_starts):
        # The parser lets no NUL through, so NULs can mark where each piece goes.
        token.type, token.content = "html_inline", f"\0{len(pieces)}\0"
        pieces.append(piece)
    title = _TITLE.search(front[0]) if front else None
    head = f"<title>{escape(title[2])}</title>" if title else ""
    return _assemble((head + parser.renderer.render(tokens, parser.options, environment)).split("\0"), pieces)


def plain_text(label: str) -> str:
    """An image's label without emphasis and escapes. Links, tags and the stars of `5*3*2` stay as typed."""
    parser = MarkdownIt("zero").enable(["escape", "entity", "emphasis", "backticks"])
    [line] = parser.parseInline(re.sub(r"(?<=\w)\*(?=\w)", r"\\*", label))
    return "".join(map(_plain, line.children or ()))


def _assemble(parts: list[str], pieces: Sequence[_Piece]) -> Markup:
    anchors, slots, length = [(0, 0)], dict[int, Slot | None](), 0
    for index, part in enumerate(parts):
        if index % 2:
            piece = pieces[int(part)]
            parts[index] = piece.html
            anchors += [(length + here, there) for here, there in piece.anchors]
            if piece.generated:
                slots |= {length + here: piece.slot for here, _ in piece.anchors}
        length += len(parts[index])
    return Markup("".join(parts), anchors, slots, [piece.spaced for piece in pieces if piece.spaced])


@cache
def _parser(indented_code: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    parser.use(admon_plugin).use(footnote_plugin, inline=False, move_to_end=False).use(dialects_plugin)
    parser.add_render_rule("footnote_reference_open", lambda *_: "<footer>")
    parser.add_render_rule("footnote_reference_close", lambda *_: "</footer>")
    parser.inline.ruler.at("image", _noting_spaces(_with_attributes(_located(rules_inline.image))))
    parser.inline.ruler.at("html_inline", _located(rules_inline.html_inline))
    # Addresses are only read, never rendered for a browser, so they stay as they were written.
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    parser.normalizeLink = lambda url: url.replace(_KEPT_SPACE, " ")  # type: ignore[method-assign]
    return parser if indented_code else parser.disable(["code", "html_block"])  # as in MDX


def _located(rule: _InlineRule) -> _InlineRule:
    def located(state: StateInline, silent: bool) -> bool:
        start = state.pos
        matched = rule(state, silent)
        if matched and not silent:
            state.tokens[-1].meta["span"] = (start, state.pos)
        return matched

    return located


def _with_attributes(rule: _InlineRule) -> _InlineRule:
    def with_attributes(state: StateInline, silent: bool) -> bool:
        if matched := rule(state, silent):
            attributes, end = attribute_list(state.src, state.pos)
            state.pos = min(end, state.posMax)
            if not silent:
                state.tokens[-1].meta["attributes"] = attributes
        return matched

    return with_attributes


def _noting_spaces(rule: _InlineRule) -> _InlineRule:
    def noting_spaces(state: StateInline, silent: bool) -> bool:
        if rule(state, silent):
            return True
        meant = None if silent else _MEANT_AS_IMAGE.match(state.src, state.pos, state.posMax)
        if meant and " " in meant[1].strip():
            state.push("html_inline", "", 0).meta["spaced"] = (state.pos, meant[1].strip().replace(_KEPT_SPACE, " "))
        return False

    return noting_spaces


def _pieces(tokens: Sequence[Token], text: str, line_starts: Sequence[int]) -> Iterator[tuple[Token, _Piece]]:
    row_cursor = 0
    for index, token in enumerate(tokens):
        if (figure := myst_figure(token)) and token.map:
            yield token, _generated(figure, line_starts[token.map[0]], None)
        if token.type == "fence" and token.info.strip() == "{eval-rst}" and token.map:
            yield token, _restructured(token.content, line_starts[token.map[0] + 1 : token.map[1]])
            continue
        if token.type not in ("inline", "html_block") or token.map is None:
            continue
        if index and tokens[index - 1].type in ("th_open", "td_open"):
            written = token.content.replace("|", "\\|")
            start = text.index(written, max(row_cursor, line_starts[token.map[0]]))
            row_cursor = start + len(written)
            pipes = [match.start() for match in re.finditer(r"\|", token.content)]
            anchors = [(0, start), *((pipe, start + pipe + count) for count, pipe in enumerate(pipes, 1))]
        else:
            anchors = list(_line_anchors(token.content, text, line_starts, token.map[0]))
        if token.type == "html_block":
            yield token, _Piece(token.content, anchors)
            continue
        block = Markup(token.content, anchors)
        for child in token.children or ():
            if "shown" in child.meta:
                yield child, _generated(child.meta["shown"], block.in_page(child.meta["span"][0]), None)
            elif "span" in child.meta:
                yield child, (_image if child.type == "image" else _raw_html)(child, block)
            elif "spaced" in child.meta:
                start, address = child.meta["spaced"]
                yield child, _Piece("", [], spaced=(block.in_page(start), address))


def _restructured(content: str, line_starts: Sequence[int]) -> _Piece:
    from tellmore.pages.rst import render_rst

    inner = render_rst(source := PageSource(content.encode()))
    anchors = [(here, line_starts[source.position(there)[0] - 1]) for here, there in inner.anchors[1:]]
    return _Piece(inner.html, anchors, generated=True)


def _line_anchors(content: str, text: str, line_starts: Sequence[int], first: int) -> Iterator[tuple[int, int]]:
    """A line of content is the end of a line of the file, after its indentation and its quote and list marks."""
    offset = 0
    for number, line in enumerate(content.removesuffix("\n").split("\n"), first):
        end = line_starts[number + 1] if number + 1 < len(line_starts) else len(text)
        indent = len(line) - len(line.lstrip())
        yield offset, text.rfind(line.strip(), line_starts[number], end) - indent
        offset += len(line) + 1


def _raw_html(token: Token, block: Markup) -> _Piece:
    start, end = token.meta["span"]
    first, last = (bisect_right(block.anchors, offset, key=lambda anchor: anchor[0]) for offset in (start, end))
    within = [(here - start, there) for here, there in block.anchors[first:last]]
    return _Piece(token.content, [(0, block.in_page(start)), *within])


def _image(token: Token, block: Markup) -> _Piece:
    listed: dict[str, Attribute] = token.meta["attributes"]
    values = {"src": token.attrs["src"], "alt": _plain(token) or None, "data-caption": token.attrs.get("title")}
    values |= {name: listed[name].value for name in _TELLING_ATTRIBUTES if name in listed}
    if alt := listed.get("fig-alt") or listed.get("alt"):  # the brackets then hold a caption
        values |= {"alt": alt.value, "data-caption": values["alt"] or values["data-caption"]}
        quote = alt.quote or '"'
        slot = Slot(block.in_page(alt.start), block.in_page(alt.end), quote, quote, quote)
    else:
        slot = _between_brackets(token, block)
    return _generated(values, block.in_page(token.meta["span"][0]), slot)


def _generated(values: Mapping[str, object], place: int, slot: Slot | None) -> _Piece:
    attributes = "".join(f' {name}="{escape(str(value))}"' for name, value in values.items() if value is not None)
    return _Piece(f"<img{attributes}>", [(0, place)], slot, generated=True)


def _between_brackets(token: Token, block: Markup) -> Slot:
    start, end = token.meta["span"]
    label_end = start + 2 + len(token.content)
    first, last = block.in_page(start) + 2, block.in_page(label_end)
    # In `![name]` and `![name][]` the text is also the name of the reference, which has to survive a new text.
    match block.html[label_end:end]:
        case "]":
            return Slot(first, first, "]", after="][")
        case "][]":
            return Slot(first, last + 2, "]", after="][" + " ".join(token.content.split()))
        case _:
            return Slot(first, last, "]")


def _plain(token: Token) -> str:
    if token.type in ("softbreak", "hardbreak"):
        return " "
    return "".join(map(_plain, token.children or ())) if token.type == "image" else token.content
