"""An image's drafts, each with the words that the image does not bear out, and the best supported first."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tellmore.alt_text.checking import problem_of
from tellmore.pages import PageImage
from tellmore.pages.text import tidy

if TYPE_CHECKING:
    from tellmore.backends.endpoint import ModelLike
    from tellmore.describing import Candidate
    from tellmore.grounding.links import LinkedText

CANDIDATES = 3
_LONGEST_SMALL_WORD = 4  # as "with"
_WORD = re.compile(r"\w\w+")


@dataclass(frozen=True)
class Mark:
    """Words that are `unsupported` or `unsure`, the claim that they make, and the boxes of what it is about."""

    start: int
    end: int
    verdict: str
    statement: str
    boxes: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Draft:
    """`support` is the text's faithfulness, without the claims about names that its context gives."""

    text: str
    cut_off: bool = False
    marks: tuple[Mark, ...] = ()
    support: float | None = None

    @property
    def unsupported(self) -> list[str]:
        return [self.text[mark.start : mark.end] for mark in self.marks if mark.verdict == "unsupported"]

    @property
    def repeats_itself(self) -> bool:
        words = [word for word in _WORD.findall(self.text.casefold()) if len(word) > _LONGEST_SMALL_WORD]
        return len(set(words)) < len(words)


def usable_drafts(candidates: Sequence["Candidate"], image: PageImage) -> tuple[list[Draft], str | None]:
    """The distinct texts that would pass the check, or else the reason why there is none."""
    drafts = {tidy(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", one.text)): one.cut_off for one in candidates if one.text}
    bare = replace(image, hidden_by=None, label=None, templated=False)
    if usable := [Draft(*draft) for draft in drafts.items() if not problem_of(replace(bare, alt=draft[0]))]:
        return usable, None
    if drafts:
        return [], f"the model wrote {next(iter(drafts))!r}, which is no better"
    return [], f"the model refused: {candidates[0].refusal}" if candidates[0].refusal else "the model wrote nothing"


class DraftChecker:
    """Checks drafts as `tellmore verify` does, and tells charts, maps and text from other images."""

    def __init__(self, judge: "ModelLike | None" = None, device: str | None = None) -> None:
        from tellmore.alt_text.looking import Glance
        from tellmore.verification import Verifier

        self._verifier = Verifier(judge, device=device)
        self.glance = Glance(self._verifier.gist.encoder)

    def ranked(self, path: Path, drafts: Sequence[Draft], image: PageImage) -> list[Draft]:
        """Those with the fewest unsupported claims first, and among them the most faithful.

        Saying a true thing twice raises a text's faithfulness, so such a draft goes behind the others.
        """
        from tellmore.features.images import picture_at
        from tellmore.records import Text

        texts = self._verifier.read([Text(draft.text) for draft in drafts])
        linked = self._verifier.link_one(picture_at(path), texts) if drafts else []
        names = names_in(image.caption, image.paragraph)
        checked = [_checked(draft, without_names(text, names)) for draft, text in zip(drafts, linked, strict=True)]
        return sorted(checked, key=lambda draft: (len(draft.unsupported), draft.repeats_itself, -(draft.support or 0)))


def names_in(*contexts: str | None) -> set[str]:
    return {word for context in contexts for word in _WORD.findall(context or "") if word[0].isupper()}


def without_names(text: "LinkedText", names: set[str]) -> "LinkedText":
    """Leaves out the claims that rest on a given name, which no image could show to be right or wrong.

    The text's first word has a capital anyway, so it is a name only before another.
    """
    words = list(_WORD.finditer(text.text.string))
    starts_with_one = len(words) > 1 and words[1][0] in names
    given = [word.start() for word in words if word[0] in names and (word.start() or starts_with_one)]
    own = (one for one in text.claims or () if not any(at in range(*one.claim.focus) for at in given))
    return replace(text, claims=tuple(own))


def _checked(draft: Draft, text: "LinkedText") -> Draft:
    return replace(draft, marks=tuple(sorted(_marks(text), key=lambda mark: mark.start)), support=text.faithfulness)


def _marks(text: "LinkedText") -> Iterator[Mark]:
    """No word is marked twice, and an unsupported claim goes before an unsure one."""
    doubted = [one for one in text.claims or () if one.is_fault or one.verdict == "unsure"]
    taken: set[int] = set()
    for one in sorted(doubted, key=lambda one: (not one.is_fault, one.support)):
        if taken.isdisjoint(letters := range(*one.claim.focus)):
            taken.update(letters)
            boxes = tuple((text.objects or ())[index].box for index in one.objects)
            yield Mark(*one.claim.focus, one.verdict, one.claim.statement, boxes)
