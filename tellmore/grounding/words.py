"""What is kept of a parse. A spaCy document is too large to keep for every sentence."""

from typing import Any, NamedTuple


class Word(NamedTuple):
    """A token in lower case, with its offsets, its Penn Treebank tag, and the index of the word that it depends on."""

    text: str
    start: int
    end: int
    tag: str
    lemma: str
    dependency: str
    head: int

    @property
    def is_verb(self) -> bool:
        return self.tag.startswith("VB")

    @property
    def is_finite(self) -> bool:
        return self.tag in ("VBZ", "VBP", "VBD", "MD")


def words_in(parse: Any) -> tuple[Word, ...]:
    return tuple(
        Word(
            token.lower_, token.idx, token.idx + len(token), token.tag_, token.lemma_.lower(), token.dep_, token.head.i
        )
        for token in parse
    )
