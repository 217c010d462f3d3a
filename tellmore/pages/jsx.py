"""The elements of a JSX or TSX file as HTML. Nothing in a string or a comment counts."""

import re
from bisect import bisect_left
from functools import cache
from html import escape, unescape
from itertools import accumulate
from pathlib import Path

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from tellmore.pages.components import html_name
from tellmore.pages.markup import Markup
from tellmore.pages.source import PageSource
from tellmore.pages.templating import SOME_TEXT
from tellmore.pages.types import Slot
from tellmore.runtime.errors import InputError

_ELEMENTS = ("jsx_element", "jsx_self_closing_element")
_KEPT = "a area button figcaption figure h1 h2 h3 h4 h5 h6 i input li nav object p span svg title video".split()
_NAMES = {"className": "class", "to": "href", "srcSet": "srcset"}
_TOOLTIP = re.compile(rb"<Tooltip\s[^<>]*\btitle=")
_NOTHING = ("{undefined}", "{null}", "{false}")


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_typescript.language_tsx()))


def render_jsx(source: PageSource, path: Path) -> Markup:
    writer, root = _Writer(source.text), _parser().parse(source.text.encode()).root_node
    waiting: list[Node | str] = [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            writer.add(node)
        elif node.is_error and _loses_an_image(node):
            line = node.start_point.row + 1
            raise InputError(f"{path}, line {line}: this is not valid JSX, so its images cannot be checked")
        else:
            waiting += reversed(writer.opened(node) if node.type in _ELEMENTS else _inside(node))
    return Markup("".join(writer.parts), writer.anchors, writer.slots)


def _loses_an_image(error: Node) -> bool:
    """Whether an image's tag has fallen apart in it. The parser recovers the rest of a file."""
    return any(part.type == "<" and html_name(_text(part.next_sibling)) == "img" for part in error.children)


def _text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def _inside(node: Node) -> list[Node | str]:
    if node.type in ("jsx_text", "html_character_reference"):
        return [escape(unescape(_text(node)))]
    is_child = node.type == "jsx_expression" and node.parent is not None and node.parent.type == "jsx_element"
    return [SOME_TEXT] * (is_child and any(map(_may_be_text, node.named_children))) + [
        part for part in node.named_children if b"<" in (part.text or b"")
    ]


def _may_be_text(value: Node) -> bool:
    """Unlike `{open && <Icon />}`, `{" "}` and a comment."""
    outcomes = {
        "parenthesized_expression": value.named_children,
        "ternary_expression": value.named_children[1:],
        "binary_expression": value.named_children[_text(value.child_by_field_name("operator")) == "&&" :],
    }
    if value.type in outcomes:
        return any(map(_may_be_text, outcomes[value.type]))
    return value.type not in (*_ELEMENTS, "comment", "null") and _text(value).strip("\"' ") != ""


class _Writer:
    def __init__(self, text: str) -> None:
        self.parts: list[str] = []
        self.anchors, self.slots, self._length = [(0, 0)], dict[int, Slot | None](), 0
        self._bytes = None if text.isascii() else [0, *accumulate(len(letter.encode()) for letter in text)]

    def add(self, html: str) -> None:
        self.parts.append(html)
        self._length += len(html)

    def opened(self, element: Node) -> list[Node | str]:
        """Writes the start tag, and gives what follows it. Elements in its attributes come after it."""
        tag = element.child_by_field_name("open_tag") or element
        name, attributes = _text(tag.child_by_field_name("name")), tag.children_by_field_name("attribute")
        children: list[Node | str] = [*element.named_children[1:-1]] if tag != element else []
        known = html_name(_text(tag)[1:]) if name else None
        own = known or (name if name in _KEPT else "div")
        if not known and name[:1].isupper():  # its properties are its own, and it may write text
            return [*(children or [SOME_TEXT]), *attributes]
        self.anchors.append((self._length, self._at(element.start_byte)))
        self.slots[self._length] = self._slot(tag, attributes)
        is_in_tooltip = element.parent is not None and _TOOLTIP.match(element.parent.text or b"")
        title = f' title="{SOME_TEXT}"' if is_in_tooltip else ""  # which it hands to its child as a name
        self.add(f"<{own}{''.join(map(_attribute, attributes))}{title}>")
        return [*children, f"</{own}>", *attributes]

    def _slot(self, tag: Node, attributes: list[Node]) -> Slot | None:
        alt = next((one for one in attributes if _text(one.named_child(0)) == "alt"), None)
        if alt is None:
            end = self._at(
                (tag.child_by_field_name("type_arguments") or tag.child_by_field_name("name") or tag).end_byte
            )
            return Slot(end, end, '"', ' alt="', '"')
        if alt.named_child_count < 2:
            return None
        value = alt.named_children[1]
        return Slot(self._at(value.start_byte), self._at(value.end_byte), '"', '"', '"')

    def _at(self, byte: int) -> int:
        return byte if self._bytes is None else bisect_left(self._bytes, byte)


def _attribute(node: Node) -> str:
    if node.type != "jsx_attribute":
        return " {...}"
    name, value = _text(node.named_children[0]), node.named_children[1] if node.named_child_count > 1 else None
    written = _text(value)
    if written in _NOTHING or (value is None and name == "alt"):
        return ""
    if value is None:
        text = "true"
    elif value.type == "string":
        text = unescape(written[1:-1])
    elif (inner := value.named_child(0) if value.named_child_count == 1 else None) and _is_literal(inner):
        text = _text(inner).strip("\"'`")
    elif name == "style":
        text = written.translate(str.maketrans(",", ";", "{}'\""))
    elif name == "hidden":  # only at times
        return ""
    else:
        text = written if name == "src" else f"{{{written}}}"  # in two braces, it counts as a template's
    return f' {_NAMES.get(name, name)}="{escape(text)}"'


def _is_literal(node: Node) -> bool:
    is_plain = node.type == "template_string" and "${" not in _text(node)
    return is_plain or node.type in ("string", "number", "true")
