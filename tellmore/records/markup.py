"""Reading a chat model's answer without the markup around and inside it, while keeping each character's offset."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any

from tellmore.records.sentences import sentence_spans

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
_LINE_END = re.compile(r"\r\n?|\n")
_ITEM_LABEL = re.compile(r"[^\W\d][\w'’/&-]*(?: [\w'’/&-]+){0,3}:(?=\s+\S|\s*$)")
_VERB = re.compile(r"\b(is|are|has|have|shows?|contains?|reads?|says?)\b")
_LISTS_WHAT_IS_ABSENT = re.compile(
    r"(?i)\b(?:not (?:visible|present|shown|seen|see|contain|have|in the \w+)|absent|missing|lacks|no(?=:))"
    r"(?: [\w ]{1,30})?:?\s*\Z"
)
_LEAST_WORDS_OF_A_CELL = 4
_PLEASANTRY = re.compile(
    r"""(?ix)(?:
        (?:certainly|sure(?:\ thing)?|of\ course|absolutely|okay|ok|alright|all\ right|no\ problem|great\ question)[!,.]
      | here(?:['’]s|\ is|\ are)\ [^.:\n]{0,40}
        \b(?:description|breakdown|summary|overview|analysis|caption|details|alt\ text|what\ i)\b[^.:\n]*(?:[:.]|$)
      | (?:please\ )?(?:let\ me\ (?:know|describe|break)|let['’]s|(?:i\ )?hope\ th(?:is|at)|feel\ free|would\ you\ like
        | if\ you(?:\ (?:have|need|want|would)|['’]d)|is\ there\ anything|do\ you\ want
        | i(?:['’]d|\ would|['’]m|\ am)\ (?:be\ )?(?:happy|glad|sorry))\b[^.:!?\n]*[.:!?]*
    )\s*"""
)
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
class Passage:
    """Some words without markup, and the offset of each of their characters in the text that they come from."""

    string: str
    offsets: Sequence[int]

    def __getitem__(self, part: slice) -> "Passage":
        return Passage(self.string[part], self.offsets[part])

    def span(self, start: int = 0, end: int | None = None) -> tuple[int, int]:
        """Where `string[start:end]` lies in the text."""
        offsets = self.offsets[start:end]
        return (offsets[0], offsets[-1] + 1) if offsets else (0, 0)

    def sentences(self) -> list["Passage"]:
        return [self[start:end] for start, end in sentence_spans(self.string)]


class Part(Enum):
    PROSE = auto()
    LABEL = auto()  # a heading, a table's header, or the words before the colon of a list item
    CELL = auto()
    DENIED = auto()  # an item of a list of what the image lacks


@dataclass(frozen=True)
class Answer:
    """What a text says apart from its reasoning, and the kinds of markup that it has, such as `bold`."""

    parts: tuple[tuple[Part, Passage], ...]
    kinds: tuple[str, ...] = ()

    def sentences(self) -> list[Passage]:
        """The sentences that say something: no labels, no cells of a few words, and no "Certainly!"."""
        said = [
            passage
            for part, passage in self.parts
            if part is Part.PROSE or (part is Part.CELL and len(passage.string.split()) >= _LEAST_WORDS_OF_A_CELL)
        ]
        others = [passage for part, passage in self.parts if part is not Part.DENIED]
        found = []
        for sentence in (span for passage in said or others for span in passage.sentences()):
            while pleasantry := _PLEASANTRY.match(sentence.string):
                sentence = sentence[pleasantry.end() :]
            found += sentence.sentences()
        return found


def read_answer(text: str) -> Answer:
    """Sets reasoning, answer tags, special tokens, HTML formatting and Markdown aside."""
    whole = Answer(((Part.PROSE, Passage(text, range(len(text)))),))
    if not _MAY_HAVE_MARKUP.search(text):
        return whole
    source, kinds = _without_reasoning(text)
    source = _HTML_TAG.sub(lambda tag: tag[0] if tag[1] else _blank(tag[0]), source)
    tokens = _parser().parse(_BULLET.sub(r"\1- ", _HTML_TAG.sub("", source)))
    kinds += ["HTML"] if _HTML_TAG.search(text) else []
    kinds += [_KINDS[part.type] for token in tokens for part in (token, *(token.children or ())) if part.type in _KINDS]
    if not kinds:
        return whole
    return Answer(tuple(_parts(tokens, _Locator(source))), tuple(dict.fromkeys(kinds)))


def _blank(text: str) -> str:
    return "\n" * len(text)


def _without_reasoning(text: str) -> tuple[str, list[str]]:
    """The text with line breaks in place of all that is not its answer, and the kinds of markup that were found."""
    kinds, source, depth = [], "", 0
    for mark in _REASONING_MARK.finditer(text):
        if mark["start"] and not depth:
            source += text[len(source) : mark.start()]
        elif not depth:  # a chat template opened the block in the prompt, so all before its end is reasoning
            source = _blank(source)
        source += _blank(text[len(source) : mark.end()])
        kinds, depth = ["reasoning block"], depth + 1 if mark["start"] else max(depth - 1, 0)
    if depth and not _TAGGED_ANSWER.search(text, len(source)):
        return source.ljust(len(text), "\n"), ["unclosed reasoning block"]
    source += text[len(source) :]
    if answers := list(_TAGGED_ANSWER.finditer(source)):
        source, kinds = _blank(source[: answers[-1].start(2)]) + answers[-1][2], [*kinds, "answer tag"]
    source, special_tokens = _SPECIAL_TOKEN.subn(lambda token: " " * len(token[0]), source)
    return source, [*kinds, "special token"] if special_tokens else kinds


class _Locator:
    """Finds the parser's pieces of text in the source, in order. The parser itself only gives their lines."""

    def __init__(self, source: str) -> None:
        self._source, self._at, self._end = source, 0, 0
        self._lines = [0, *(end.end() for end in _LINE_END.finditer(source)), len(source)]

    def enter(self, first_line: int, end_line: int) -> None:
        self._at, self._end = max(self._at, self._lines[first_line]), self._lines[min(end_line, len(self._lines) - 1)]

    def find(self, pieces: Sequence[str]) -> Passage:
        offsets: list[int] = []
        for word in (word for piece in pieces for word in re.findall(r"\w+|\W", piece)):
            start = self._source.find(word, self._at, self._end)
            if start < 0:  # it is written as an entity, such as &eacute;, or with a tag inside
                offsets += [min(self._at, len(self._source) - 1)] * len(word)
            else:
                self._at = start + len(word)
                offsets += range(start, self._at)
        return Passage("".join(pieces), offsets)


def _parts(tokens: Sequence[Any], locator: _Locator, first_line: int = 0) -> Iterator[tuple[Part, Passage]]:
    """The words of each heading, paragraph, table cell and code fence."""
    denies = False
    for place, token in enumerate(tokens):
        before = tokens[place - 1].type
        if token.map:
            start, end = first_line + token.map[0] + (token.type == "fence"), first_line + token.map[1]
            locator.enter(start, end)
        if token.type == "fence" and token.info.strip() in ("markdown", "md"):
            yield from _parts(_parser().parse(token.content), locator, start)
        elif token.type == "fence":
            yield Part.PROSE, locator.find([token.content])
        elif token.type == "inline" and before in ("th_open", "td_open"):
            yield Part.CELL if before == "td_open" else Part.LABEL, locator.find(_pieces(token.children))
        elif token.type == "inline" and denies and token.level > 1:
            yield Part.DENIED, locator.find(_pieces(token.children))
        elif token.type == "inline":
            denies = token.level == 1 and bool(_LISTS_WHAT_IS_ABSENT.search("".join(_pieces(token.children))[-200:]))
            yield from _lines(token.children, locator, before == "heading_open", in_list=token.level > 1)


def _lines(inline: Sequence[Any], locator: _Locator, is_heading: bool, in_list: bool) -> Iterator[tuple[Part, Passage]]:
    """Each line of a paragraph, with a label at its start set apart. A bold line stands for a heading."""
    breaks = [place for place, token in enumerate(inline) if token.type in ("softbreak", "hardbreak")]
    for start, end in zip([-1, *breaks], [*breaks, len(inline)], strict=True):
        tokens = [token for token in inline[start + 1 : end] if token.content or token.type != "text"]
        types, line = [token.type for token in tokens], locator.find(_pieces(tokens))
        bold_end = types.index("strong_close") if types[:1] == ["strong_open"] and "strong_close" in types else 0
        bold = "".join(_pieces(tokens[:bold_end]))
        rest, label = line.string[len(bold) :], _ITEM_LABEL.match(line.string)
        if bold and (mark := re.match(r":| [-–—] " if not bold.endswith(":") else "", rest)):
            label_end = len(bold) + mark.end()
        else:
            label_end = label.end() if label and in_list and not _VERB.search(label[0]) else 0
        if label_end:
            yield from ((Part.LABEL, line[:label_end]), (Part.PROSE, line[label_end:]))
        else:
            is_title = (is_heading or not (rest or in_list)) and not _ENDS_A_SENTENCE.search(line.string)
            yield Part.LABEL if is_title else Part.PROSE, line


def _pieces(inline: Sequence[Any]) -> list[str]:
    return [token.content for token in inline]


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
