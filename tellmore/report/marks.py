"""A text cut into pieces, so that a page or a terminal can mark its phrases or its claims."""

from collections.abc import Iterator
from dataclasses import dataclass

from tellmore.grounding import links
from tellmore.grounding.links import LinkedText
from tellmore.grounding.verdicts import UNSURE


@dataclass(frozen=True)
class Span:
    """A phrase or a claim with the objects that it links to, or the words between two, whose `objects` is None.

    `labels` names the objects, and `note` gives a claim's statement and verdict.
    """

    text: str
    objects: tuple[int, ...] | None = None
    labels: str = ""
    unsupported: bool = False
    unsure: bool = False
    note: str = ""


def spans_of(linked: LinkedText) -> list[Span]:
    """The pieces add up to the whole text. A verified text is marked claim by claim, and any other phrase by phrase."""
    string, spans, position = linked.text.string, [], 0
    for start, end, span in _phrases(linked) if linked.claims is None else _claims(linked):
        spans += [Span(string[position:start]), span]
        position = end
    return [span for span in (*spans, Span(string[position:])) if span.text]


def _phrases(linked: LinkedText) -> Iterator[tuple[int, int, Span]]:
    for link in linked.mentions:
        labels = ", ".join((linked.objects or ())[index].label for index in link.objects)
        unsupported = link.status == links.UNSUPPORTED and linked.objects is not None
        yield link.phrase.start, link.phrase.end, Span(link.phrase.text, link.objects, labels, unsupported)


def _claims(linked: LinkedText) -> list[tuple[int, int, Span]]:
    """Where two claims share words, the less supported is shown. A claim that only inherits a fault is not."""
    taken: set[int] = set()
    found = []
    for checked in sorted(linked.claims or (), key=lambda checked: checked.support):
        start, end = checked.claim.focus
        if not checked.inherited and taken.isdisjoint(range(start, end)):
            taken.update(range(start, end))
            note = f"{checked.claim.statement} {checked.verdict.capitalize()}: {checked.support:.0%}"
            flags = checked.is_fault, checked.verdict == UNSURE
            found.append((start, end, Span(linked.text.string[start:end], checked.objects, "", *flags, note)))
    return sorted(found, key=lambda entry: entry[0])
