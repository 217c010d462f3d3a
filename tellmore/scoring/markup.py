"""The markup that chat models write around and inside an answer: finding it, and reading the answer without it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from tellmore.records.types import Text

_THOUGHT = "(?:seed:)?think|thinking|thought|reasoning|reflection|analysis|scratchpad"
_ANSWER = "answer|final_answer|response|conclusion|output"
_REASONING_START = (
    rf"<(?:{_THOUGHT})>|\[THINK\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel\|?>(?:analysis|thought)|\AHere is my thought process:"
)
_REASONING_END = (
    rf"</(?:{_THOUGHT})>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>"
    r"|<channel\|>|<\|channel\|>final|assistantfinal|^Here is my response:"
)
_REASONING_MARK = re.compile(f"(?i)(?P<start>{_REASONING_START})|{_REASONING_END}", re.MULTILINE)
_TAGGED_ANSWER = re.compile(rf"(?is)<({_ANSWER})>(.*?)(?:</\1>|\Z)")
_SPECIAL_TOKEN = re.compile(
    rf"(?i)(?:<\|start\|>assistant)?<[|｜][\w▁]+[|｜]>|</?s>|<(?:end_of_turn|end_of_utterance|eos)>|</(?:{_ANSWER})>"
)
_HTML_TAG = re.compile(r"(?i)</?(?:(b|i|u|em|strong|span|code)|br|p|div|ul|ol|li|h[1-6])(?: [^<>]*)?/?>")
_BULLET = re.compile(r"(?m)^([ \t]*)[•◦▪] ?")
_MAY_HAVE_MARKUP = re.compile(
    r"(?m)[*_#`|<\[~◁•◦▪]|^[ \t]*(?:[>=-]|\+\s|\d+[.)]\s)|assistantfinal|^Here is my"  # spares most texts the parser
)
_ENDS_A_SENTENCE = re.compile(r"[.!。]['\"”’)]*\Z")
_KINDS = {
    "heading_open": "heading",
    "bullet_list_open": "list",
    "ordered_list_open": "list",
    "table_open": "table",
    "blockquote_open": "block quote",
    "fence": "code fence",
    "hr": "horizontal rule",
    "strong_open": "bold",
    "em_open": "italics",
    "s_open": "strikethrough",
    "code_inline": "inline code",
    "link_open": "link",
    "image": "image",
}


@dataclass(frozen=True)
class Plain:
    """A text without its markup, and the kinds of markup that it had, such as `reasoning block` and `bold`."""

    text: Text
    kinds: tuple[str, ...] = ()


def without_markup(text: str | Text) -> Plain:
    """Removes reasoning, answer tags, special tokens, HTML formatting and Markdown. A text with none is unchanged.

    Headings, a table's header and a bold label before a colon only introduce the answer, so they are left out too,
    unless there is nothing else. Each list item and table row becomes a sentence of its own.
    """
    text = Text.of(text)
    source = text.string if text.given_spans is None else "\n\n".join(text.sentences)
    if not _MAY_HAVE_MARKUP.search(source):
        return Plain(text)
    source, kinds = _answer(source)
    source, html_tags = _HTML_TAG.subn(lambda tag: "" if tag[1] else "\n", source)
    tokens = _parser().parse(_BULLET.sub(r"\1- ", source))
    kinds += ["HTML"] if html_tags else []
    kinds += [_KINDS[part.type] for token in tokens for part in (token, *(token.children or ())) if part.type in _KINDS]
    if not kinds:
        return Plain(text)
    blocks = list(_blocks(tokens))
    kept = [words for words, is_label in blocks if not is_label and words.strip()] or [words for words, _ in blocks]
    sentences = [sentence for words in kept for sentence in Text(words).sentences]
    return Plain(Text.of(sentences), tuple(dict.fromkeys(kinds)))


def _answer(source: str) -> tuple[str, list[str]]:
    """The part of a text that is not reasoning, and the kinds of markup that set it apart."""
    kinds, outside, position, depth = [], [], 0, 0
    for mark in _REASONING_MARK.finditer(source):
        if mark["start"] and not depth:
            outside.append(source[position : mark.start()])
        elif not depth:  # a chat template opened the block in the prompt, so all before its end is reasoning
            outside.clear()
        kinds, position, depth = ["reasoning block"], mark.end(), depth + 1 if mark["start"] else max(depth - 1, 0)
    if depth and not _TAGGED_ANSWER.search(source, position):
        kinds = ["unclosed reasoning block"]
    else:
        outside.append(source[position:])
    source = "\n\n".join(outside)
    if answers := _TAGGED_ANSWER.findall(source):
        source, kinds = answers[-1][1], [*kinds, "answer tag"]
    source, special_tokens = _SPECIAL_TOKEN.subn(" ", source)
    return source, [*kinds, "special token"] if special_tokens else kinds


def _blocks(tokens: Sequence[Any]) -> Iterator[tuple[str, bool]]:
    """The words of each heading, paragraph, table row and code fence, and whether they only label what follows."""
    cells: list[str] = []
    for place, token in enumerate(tokens):
        before = tokens[place - 1].type
        if token.type == "fence" and token.info.strip() in ("markdown", "md"):
            yield from _blocks(_parser().parse(token.content))
        elif token.type == "fence":
            yield token.content, False
        elif token.type == "tr_close":
            yield ", ".join(filter(None, cells)), before == "th_close"
            cells = []
        elif token.type == "inline" and before in ("th_open", "td_open"):
            cells.append(_words(token.children))
        elif token.type == "inline":
            yield from _lines(token.children, before == "heading_open", in_list=token.level > 1)


def _lines(parts: Sequence[Any], is_heading: bool, in_list: bool) -> Iterator[tuple[str, bool]]:
    """Each line of a paragraph, with a bold label at its start set apart. A bold line stands for a heading."""
    breaks = [place for place, part in enumerate(parts) if part.type in ("softbreak", "hardbreak")]
    for start, end in zip([-1, *breaks], [*breaks, len(parts)], strict=True):
        line = [part for part in parts[start + 1 : end] if part.content or part.type != "text"]
        types = [part.type for part in line]
        bold_end = types.index("strong_close") if types[:1] == ["strong_open"] and "strong_close" in types else 0
        bold, rest = _words(line[:bold_end]), _words(line[bold_end:])
        if bold and (bold.endswith(":") or rest.startswith(":")):
            yield from ((bold, True), (rest.removeprefix(":"), False))
        else:
            is_title = is_heading or not (rest or in_list)
            yield bold + rest, is_title and not _ENDS_A_SENTENCE.search(bold + rest)


def _words(parts: Sequence[Any]) -> str:
    return "".join(part.content for part in parts)


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import list_block
    from markdown_it.rules_inline import backtick

    def list_unless_a_year(state: Any, line: int, *others: Any) -> bool:  # "1990. The old harbour."
        start = state.bMarks[line] + state.tShift[line]
        return not state.src[start : start + 3].isdigit() and list_block(state, line, *others)

    def code_unless_a_quote(state: Any, silent: bool) -> bool:  # Penn Treebank's ``stop'' and `go'
        return not re.compile("`+[^`]*'").match(state.src, state.pos) and backtick(state, silent)

    # Indented lines, `<unk>` and `[a]: b` are ordinary text in a description.
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.block.ruler.at("list", list_unless_a_year, {"alt": ["paragraph", "blockquote"]})
    parser.inline.ruler.at("backticks", code_unless_a_quote)
    return parser.disable(["code", "reference", "autolink"])
