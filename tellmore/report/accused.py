"""Who invents what: the systems ranked by what they get wrong, and every text with an unsupported word."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tellmore.discourse.accusations import invented_things
from tellmore.grounding.links import LinkedText
from tellmore.grounding.verdicts import UNSUPPORTED, VERDICTS
from tellmore.report.exhibits import Exhibit, render_with_exhibits
from tellmore.report.marks import spans_of
from tellmore.report.tables import (
    Cell,
    Results,
    Table,
    columns_of,
    empty_texts,
    flat_settings,
    number,
    often_silent,
    rate_cell,
)
from tellmore.runtime.terminal import aligned, visible
from tellmore.scoring.significance import rows_needed

MOST_PHOTOGRAPHS = 300  # each adds about 30 KB to the page
_VERIFIED = {
    "faithfulness": ("Faithfulness", 1, 3),
    "unsupported_claims": ("Unsupported claims, %", 100, 1),
    "accused_texts": ("Texts with one, %", 100, 0),
}
_LINKED = {
    "hallucination_rate": ("Unsupported phrases, %", 100, 1),
    "hallucinating_texts": ("Texts with one, %", 100, 0),
}


@dataclass(frozen=True)
class ShownText:
    """What one system wrote about one image, linked and perhaps verified."""

    id: str
    system: str
    image: Path | None
    text: LinkedText

    @property
    def is_accused(self) -> bool:
        return any(span.unsupported for span in spans_of(self.text))


def ranking(results: Results) -> Table | None:
    """The systems from the most faithful down, and then the references. Without verdicts, phrases count."""
    verified = all("verdicts" in system for system in results["systems"].values())
    part, measures = ("verdicts", _VERIFIED) if verified else ("grounding", _LINKED)
    key, sign = next(iter(measures)), -1 if verified else 1
    values = {name: system[part][key] for name, system in results["systems"].items()}
    if all(value is None for value in values.values()):
        return None
    order = sorted(values, key=lambda name: float("inf") if values[name] is None else sign * values[name])
    tests = [
        row for row in results["verdict_comparisons" if verified else "grounding_comparisons"] if row["metric"] == key
    ]
    silent = often_silent(results)
    order.sort(key=silent.__contains__)
    differing = [{row["first"], row["second"]} for row in tests if row["significant"]]
    differing = [pair for pair in differing if not pair & silent]
    columns, has_chance = columns_of(results), any(system[part]["chance"] for system in results["systems"].values())
    rows = []
    for name in [*order, *(name for name in columns if name not in values)]:
        figures, (_, scale, digits) = columns[name][part], measures[key]
        cells = [rate_cell(figures, measure, *style) for measure, (_, *style) in measures.items()]
        if has_chance:
            cells.append(Cell(number(figures["chance"][key] and scale * figures["chance"][key], digits)))
        if tests:
            behind = (
                [other for other in order[order.index(name) + 1 :] if {name, other} in differing]
                if name in values
                else []
            )
            cells.append(Cell(", ".join(behind) or "–", mark="words"))
        invented = [f"{thing} ({count:,})" for thing, count in list(columns[name]["invented"].items())[:5]]
        rows.append((name, [*cells, Cell(", ".join(invented) or "–", mark="words")]))
    titles = (
        [title for title, *_ in measures.values()]
        + ["By chance"] * has_chance
        + ["Significantly ahead of"] * bool(tests)
    )
    explanation = " ".join(_explanation(results, verified, has_chance, tests))
    return Table("The systems, ranked", explanation, [*titles, "Invented most often (texts)"], rows, "System")


def _explanation(results: Results, verified: bool, has_chance: bool, tests: Sequence[Results]) -> Iterator[str]:
    if verified:
        yield "Faithfulness is the mean probability that a text's claims are true, lowered if its gist does not fit."
    else:
        yield "A phrase is unsupported if its kind of thing was looked for and not found."
    yield "Each figure has its 95% interval below."
    for sentence in empty_texts(results):
        yield f"{sentence} These invent nothing, so a system with over a tenth of them is last, and is not compared."
    if has_chance:
        yield "By chance is the first figure for the same texts against another image."
    if results.get("references"):
        yield "The references are people's texts, so their row shows how much is the checker's own error."
    if needed := tests and rows_needed(results["images"]["studied"], [row["significant"] for row in tests]):
        yield f"No lead can be significant on fewer than {needed} images."
    elif tests:
        yield "A lead is significant at p ≤ 0.05 in a paired test, corrected for all pairs of systems."


def kinds_table(results: Results) -> Table | None:
    parts = {name: column["verdicts"] for name, column in columns_of(results).items() if "verdicts" in column}
    if not parts:
        return None

    def cell(counts: Results) -> Cell:
        total = sum(counts[verdict] for verdict in VERDICTS)
        return Cell(number(100 * counts[UNSUPPORTED] / total if total else None, 1), f"n = {total:,}")

    kinds = list(next(iter(parts.values()))["by_kind"])
    rows = [(name, [cell(part["by_kind"][kind]) for kind in kinds]) for name, part in parts.items()]
    explanation = "In percent, with the number of claims below. A claim about an invented thing is unsupported too."
    return Table("Unsupported claims, by kind", explanation, [kind.capitalize() for kind in kinds], rows, "System")


def accused_section(results: Results, texts: Sequence[ShownText], *, everything: bool = False) -> dict[str, Any]:
    """What `accused.html` shows. With `everything`, a filter can show the texts that are not accused as well."""
    by_image: dict[object, list[ShownText]] = {}
    for shown in texts:
        if shown.text.objects is not None and (everything or shown.is_accused):
            by_image.setdefault(shown.image or shown.id, []).append(shown)
    groups = sorted(by_image.values(), key=lambda some: -sum(shown.is_accused for shown in some))
    listed = [shown for some in groups for shown in some]
    things = Counter(thing for shown in listed for thing in invented_things(shown.text))
    return {
        "ranking": ranking(results),
        "kinds": kinds_table(results),
        "images": [(_exhibit(some), some) for some in groups],
        "accused": sum(shown.is_accused for shown in listed),
        "listed": len(listed),
        "systems": list(dict.fromkeys(shown.system for shown in texts)),
        "things": things.most_common(),
        "invented": invented_things,
        "most_photographs": MOST_PHOTOGRAPHS,
    }


def _exhibit(texts: Sequence[ShownText]) -> Exhibit:
    return Exhibit(texts[0].id, texts[0].image, (), {str(place): shown.text for place, shown in enumerate(texts)})


def render_verification(results: Results, texts: Sequence[ShownText]) -> str:
    """The report of `verify`, as one HTML page."""
    section = accused_section(results, texts, everything=True)
    return render_with_exhibits(
        "verify.html", results=results, who=section, settings=flat_settings(results["settings"])
    )


def verdict_lines(results: Results) -> list[str]:
    """The ranking for a terminal."""
    if (table := ranking(results)) is None:
        return ["No text makes a claim."]
    kept = [place for place, cell in enumerate(table.rows[0][1]) if cell.mark != "words"]
    rows = [["", *(table.columns[place] for place in kept)]]
    notes = []
    for name, cells in table.rows:
        rows.append(
            [name, *(f"{cells[at].text} [{cells[at].detail}]" if cells[at].detail else cells[at].text for at in kept)]
        )
        words = [(title, cell.text) for title, cell in zip(table.columns, cells, strict=True) if cell.mark == "words"]
        notes += [visible(f"{name}: {title.lower()}: {text}") for title, text in words if text != "–"]
    return [*aligned(rows, numbers=True), *([""] if notes else []), *notes]


def marked_for_a_terminal(shown: ShownText, *, colour: bool) -> str:
    """A heading, the text with its unsupported words in double brackets, and the statement of each."""
    opening, closing = ("\x1b[1;31m[[", "]]\x1b[0m") if colour else ("[[", "]]")
    pieces = (
        (span, "\n".join(map(visible, span.text.replace("\r\n", "\n").split("\n")))) for span in spans_of(shown.text)
    )
    text = "".join(opening + words + closing if span.unsupported else words for span, words in pieces)
    claims = shown.text.claims or ()
    counts = Counter(checked.verdict for checked in claims)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS)
    figures = f"faithfulness {shown.text.faithfulness:.2f}; {tally}" if claims else "no claims"
    name = shown.id if shown.system == "default" else f"{shown.id}, {shown.system}"
    faults = [
        f"  unsupported ({claim.support:.2f}): {visible(claim.claim.statement)}" for claim in claims if claim.is_fault
    ]
    return "\n".join([f"{visible(name)}: {figures}", text, *faults])
