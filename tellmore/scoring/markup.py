"""A text as it is scored with `--plain`: the answer without its markup."""

from dataclasses import dataclass

from tellmore.records.markup import Part, read_answer
from tellmore.records.types import Text


@dataclass(frozen=True)
class Plain:
    """A text without its markup, and the kinds of markup that it had, such as `reasoning block` and `bold`."""

    text: Text
    kinds: tuple[str, ...] = ()


def without_markup(text: str | Text) -> Plain:
    """Removes reasoning, answer tags, special tokens, HTML formatting and Markdown. A text with none is unchanged.

    Headings, a table's header and a label before a colon only introduce the answer, so they are left out too, unless
    there is nothing else. Each list item and table cell becomes a sentence of its own.
    """
    text = Text.of(text)
    answer = read_answer(text.string if text.given_spans is None else "\n\n".join(text.sentences))
    if not answer.kinds:
        return Plain(text)
    kept = [words for part, words in answer.parts if part is not Part.LABEL and words.string.strip()]
    passages = kept or [words for _, words in answer.parts]
    return Plain(Text.of([sentence.string for words in passages for sentence in words.sentences()]), answer.kinds)
