"""What a set of texts gets wrong: the rates of their verdicts, and the things that they most often invent."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from tellmore.discourse.measures import ByImage
from tellmore.discourse.rates import Rates
from tellmore.discourse.tallies import Tally
from tellmore.grounding import links
from tellmore.grounding.claims import KIND_OF_FORM
from tellmore.grounding.links import Link, LinkedText
from tellmore.grounding.verdicts import UNSUPPORTED, UNSURE, VERDICTS
from tellmore.lexicon import lexicon, words_of
from tellmore.scoring.significance import compare

MEASURES = ("faithfulness", "unsupported_claims", "unsure_claims", "accused_texts")
_COMMONEST = 10


def verdict_rates(by_image: ByImage) -> Rates:
    return Rates.of(MEASURES, [[_tallies(text) for text in some] for some in by_image])


def _tallies(text: LinkedText) -> dict[str, Tally]:
    """A text that claims nothing counts in none."""
    if not text.claims:
        return dict.fromkeys(MEASURES, (0, 0))
    verdicts = [checked.verdict for checked in text.claims]
    return {
        "faithfulness": (text.faithfulness or 0, 1),
        "unsupported_claims": (verdicts.count(UNSUPPORTED), len(verdicts)),
        "unsure_claims": (verdicts.count(UNSURE), len(verdicts)),
        "accused_texts": (UNSUPPORTED in verdicts, 1),
    }


def verdict_summary(by_image: ByImage, by_chance: ByImage | None = None) -> dict[str, Any]:
    """The `verdicts` of a system in `results.json`."""
    claims = [checked for some in by_image for text in some for checked in text.claims or ()]
    counts = Counter((checked.claim.kind, checked.verdict) for checked in claims)
    return {
        **verdict_rates(by_image).to_json(),
        "chance": None if by_chance is None else verdict_rates(by_chance).values,
        "by_kind": {kind: {verdict: counts[kind, verdict] for verdict in VERDICTS} for kind in KIND_OF_FORM.values()},
    }


def compare_rates(systems: Mapping[str, Rates], measures: tuple[str, ...]) -> list[dict[str, Any]]:
    """Paired tests between the systems, on those of the measures that are defined for all."""
    names = [name for name in measures if all(rates.values[name] is not None for rates in systems.values())]
    return (
        [asdict(row) for row in compare({key: rates.as_scores(names) for key, rates in systems.items()})]
        if names
        else []
    )


def invented_things(text: LinkedText) -> list[str]:
    """The distinct things that a text names and its image is held not to show."""
    if text.objects is None:
        return []
    named = [_name(link) for link in text.links if link.status == links.UNSUPPORTED]
    return list(dict.fromkeys(named))


def _name(link: Link) -> str:
    """The text's own word for the thing, in the singular: "two washing machines" gives `washing machine`."""
    entry = lexicon().look_up(words_of(link.phrase.text) or [""])
    return entry.name if entry else link.phrase.lemma


def commonest_invented(by_image: ByImage) -> dict[str, int]:
    """The things that the most texts invent, with the number of those texts."""
    return dict(
        Counter(thing for some in by_image for text in some for thing in invented_things(text)).most_common(_COMMONEST)
    )
