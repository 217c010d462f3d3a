"""A study's tables and findings about grounding and discourse structure."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from tellmore.grounding.links import STATUSES
from tellmore.report.tables import UNDEFINED, Cell, Results, Table, number, sources_of
from tellmore.report.wording import Finding, listed, spread

STATUS_TITLES = dict(zip(STATUSES, ("Linked", "Unsupported", "Out of vocabulary", "Not an object"), strict=True))
_GROUNDING = {
    "grounding_rate": "Phrases with a link",
    "hallucination_rate": "Hallucination rate",
    "hallucinating_texts": "Texts with an unsupported phrase",
    "object_recall": "Object recall",
    "relation_accuracy": "True spatial relations",
}
_STRUCTURE = {
    "sentence_order": "Sentence order",
    "order_agreement": "Order of first mentions",
    "new_mention_rate": "Share of new mentions",
    "attention_shift": "Shift of attention",
}
_EXPLANATIONS = {
    "… by chance": "Chance is the same texts against another image's objects.",
    _GROUNDING["hallucination_rate"]: (
        "The hallucination rate is the unsupported phrases among those that can be checked, as in CHAIR; the "
        "references' own rate shows how much of it is the detector's misses."
    ),
    _GROUNDING["object_recall"]: "Recall is over each image's kinds of object.",
    _GROUNDING["relation_accuracy"]: (
        "A relation such as “on” or “left of” is checked where both of its phrases have a box."
    ),
    _STRUCTURE["sentence_order"]: (
        "Sentence order is the share of a text's other orders that its own beats, by a score fitted on people's "
        "paragraphs (0.5 is chance)."
    ),
    _STRUCTURE["order_agreement"]: "The order of first mentions is Kendall's tau with the reference's (0 is chance).",
    _STRUCTURE["new_mention_rate"]: "A mention is new if the text has not named that thing before.",
    _STRUCTURE["attention_shift"]: (
        "The shift is the distance between the objects of one sentence and the next, in widths of the image."
    ),
}


def grounding_tables(results: Results) -> dict[str, Table]:
    """By id. A row with nothing in it is left out with its explanation, and so is a table."""
    sources = sources_of(results)
    tables = {
        "statuses": Table(
            "What the noun phrases are",
            "In percent, above the number of phrases. An unsupported phrase names a kind of thing that the detector "
            "or the annotation knows, and has none of. One that is out of vocabulary cannot be checked. Phrases that "
            "are not an object, such as “the left” or “no curtain”, count in no other table.",
            list(sources),
            [(title, [_share(one, status) for one in sources.values()]) for status, title in STATUS_TITLES.items()],
        ),
        "grounding": Table(
            "Grounding, beside people and chance",
            "In percent, above the 95% interval.",
            list(sources),
            list(_grounding_rows(sources)),
        ),
        "structure": Table(
            "Discourse structure",
            "Each above its 95% interval.",
            list(sources),
            [
                (title, [_rate(one["structure"], key, 1, 2) for one in sources.values()])
                for key, title in _STRUCTURE.items()
            ],
        ),
    }
    return {key: filled for key, table in tables.items() if (filled := _filled(table)).rows}


def _filled(table: Table) -> Table:
    rows = [(label, cells) for label, cells in table.rows if any(cell.text != UNDEFINED for cell in cells)]
    explained = [text for label, text in _EXPLANATIONS.items() if label in dict(rows)]
    return replace(table, explanation=" ".join([table.explanation, *explained]), rows=rows)


def _share(source: Results, status: str) -> Cell:
    counts = source["grounding"]["statuses"]
    total = sum(counts.values())
    return Cell(number(100 * counts[status] / total, 1), f"n = {counts[status]:,}") if total else Cell(UNDEFINED)


def _rate(part: Mapping[str, Any], key: str, scale: int, digits: int) -> Cell:
    if part.get(key) is None:
        return Cell(UNDEFINED)
    low, high = (number(scale * bound, digits) for bound in part["intervals"][key])
    return Cell(number(scale * part[key], digits), f"{low} to {high}" if "-" in low else f"{low}–{high}")


def _grounding_rows(sources: Mapping[str, Results]) -> Iterator[tuple[str, list[Cell]]]:
    parts = [source["grounding"] for source in sources.values()]
    for key, title in _GROUNDING.items():
        if all(part[key] is None for part in parts):  # its chance rate would seem to be that of the row above
            continue
        cells = [_rate(part, key, 100, 0) for part in parts]
        if key == "relation_accuracy":  # there are often few, which an interval of 100-100 would hide
            cells = [Cell(cell.text, f"n = {part['counts'][key]:,}") for cell, part in zip(cells, parts, strict=True)]
        yield title, cells
        chances = [part["chance"][key] for part in parts]
        yield "… by chance", [Cell(number(chance and 100 * chance, 0)) for chance in chances]


def grounding_findings(results: Results) -> list[Finding]:
    found = [_linking(results), _hallucination(results), _recall(results), _order(results)]
    return [finding for finding in found if finding]


def _values(results: Results, part: str, key: str) -> dict[str, float]:
    return {name: one[part][key] for name, one in results["systems"].items() if one[part].get(key) is not None}


def _beside(results: Results, key: str) -> str:
    """People's own rate, and the chance rate."""
    people = results["references"] and results["references"]["grounding"][key]
    chances = {name: one["grounding"]["chance"][key] for name, one in results["systems"].items()}
    known = {name: chance for name, chance in chances.items() if chance is not None}
    said = [] if people is None else [f"For the references it is {people:.0%}."]
    return " ".join([*said, *([f"Against another image it is {spread(known, '{:.0%}')}."] if known else [])])


def _linking(results: Results) -> Finding | None:
    if not (rates := _values(results, "grounding", "grounding_rate")):
        return None
    return Finding(
        f"{spread(rates, '{:.0%}')} of noun phrases link to an object in the image.",
        f"{_beside(results, 'grounding_rate')} A phrase without a link need not be wrong.".strip(),
    )


def _hallucination(results: Results) -> Finding | None:
    if not (rates := _values(results, "grounding", "hallucination_rate")):
        return None
    return Finding(
        f"{spread(rates, '{:.0%}')} of the phrases that can be checked are unsupported.",
        f"{_beside(results, 'hallucination_rate')} An object that was missed counts against the text too.".strip(),
    )


def _recall(results: Results) -> Finding | None:
    if not (rates := _values(results, "grounding", "object_recall")):
        return None
    best, detail = max(rates, key=rates.__getitem__), _beside(results, "object_recall")
    tests = [row for row in results["grounding_comparisons"] if row["metric"] == "object_recall"]
    pairs = [{row["first"], row["second"]} for row in tests if row["significant"]]
    if behind := [name for name in rates if {best, name} in pairs]:
        detail += f" {best} is significantly ahead of {listed(behind)}."
    return Finding(f"The texts name {spread(rates, '{:.0%}')} of the kinds of object in the image.", detail.strip())


def _order(results: Results) -> Finding | None:
    if not (scores := _values(results, "structure", "sentence_order")):
        return None
    people = results["references"] and results["references"]["structure"]["sentence_order"]
    detail = "Chance is 50%" + ("" if people is None else f", and the references reach {people:.0%}")
    return Finding(
        f"A text's order of sentences beats {spread(scores, '{:.0%}')} of its other orders.",
        f"{detail}. The score is fitted on {results['settings']['order_paragraphs']:,} paragraphs.",
    )
