"""A study's results as tables, with one column a system as in the paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tellmore.scoring.significance import rows_needed
from tellmore.scoring.tables import metric_title

Results = Mapping[str, Any]
UNDEFINED = "–"
_HIGHER_IS_BETTER = (
    "bleu_",
    "meteor",
    "rouge_l",
    "cider",
    "wmd",
    "embedding_similarity",
    "clip_score",
    "ref_clip_score",
)
_RARE = 0.05


@dataclass(frozen=True)
class Cell:
    """`mark` is `best`, `worse` for a score that is significantly below the best, or empty."""

    text: str
    detail: str = ""
    mark: str = ""


@dataclass(frozen=True)
class Table:
    """`corner` heads the rows' labels."""

    title: str
    explanation: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Cell]]]
    corner: str = ""


def sources_of(results: Results) -> dict[str, Results]:
    """The references, if there are any, and then the systems."""
    title = "references" if "references" not in results["systems"] else "the references"
    return ({title: results["references"]} if results["references"] else {}) | dict(results["systems"])


def shown_positions(results: Results) -> list[int]:
    """Sentence positions up to the last that at least one text in twenty reaches, for some system or the references."""
    reached = [
        at
        for source in sources_of(results).values()
        for at, count in enumerate(source["counts"]["present"])
        if count >= _RARE * source["texts"]
    ]
    return list(range(max(reached, default=0) + 1))


def best_system(results: Results, metric: str) -> str:
    return str(max(results["systems"], key=lambda name: results["systems"][name]["scores"][metric]))


def differ(results: Results, metric: str, first: str, second: str) -> bool:
    pair = {first, second}
    return any(
        row["significant"]
        for row in results["comparisons"]
        if row["metric"] == metric and {row["first"], row["second"]} == pair
    )


def images_needed(results: Results, metric: str) -> int | None:
    """For any test between the systems to reach significance. None if the study has that many."""
    passed = [row["significant"] for row in results["comparisons"] if row["metric"] == metric]
    return rows_needed(results["images"]["studied"], passed)


def number(value: float | None, digits: int) -> str:
    return UNDEFINED if value is None else f"{value:,.{digits}f}"


def score_table(results: Results) -> Table | None:
    systems = results["systems"]
    if not results["signatures"]:
        return None
    rows = [(metric_title(metric), _score_cells(results, metric)) for metric in results["signatures"]]
    if all("shuffled_images" in system for system in systems.values()):
        cells = [Cell(number(system["shuffled_images"]["cider"], 3)) for system in systems.values()]
        rows.append(("CIDEr, shuffled images", cells))
    if copying := results.get("copying"):
        rows.append(
            ("CIDEr, copying the context", [Cell(number(copying["copy_the_context"]["cider"], 3))] * len(systems))
        )
    explanation = "Unscaled scores (the paper multiplies them by 100), each above its 95% bootstrap interval."
    if all(images_needed(results, metric) for metric in results["signatures"]):
        explanation += " The best is bold, but the images are too few to test its lead."
    elif len(systems) > 1:
        explanation += (
            " The best is bold. ▾ marks a score that is significantly below the best: p ≤ 0.05 in a paired test, "
            "corrected for all pairs of systems."
        )
    if "copied" in results["signatures"]:
        explanation += " Copied is the share of words that are also in the context."
    if "wmd" in results["signatures"]:
        explanation += " WMD uses other word vectors than the paper's, so the two cannot be compared."
    return Table("Table 1. Text metrics", explanation, list(systems), rows)


def _score_cells(results: Results, metric: str) -> list[Cell]:
    systems = results["systems"]
    best = best_system(results, metric) if metric.startswith(_HIGHER_IS_BETTER) and len(systems) > 1 else None
    cells = []
    for name, system in systems.items():
        value, (low, high) = system["scores"][metric], system["intervals"][metric]
        mark = ""
        if best is not None and value == systems[best]["scores"][metric]:
            mark = "best"
        elif best is not None and differ(results, metric, best, name):
            mark = "worse"
        cells.append(Cell(number(value, 3), f"{low:.3f}–{high:.3f}", mark))
    return cells


_SENTENCE_TABLES = (
    ("noun_phrases", 2, "Table 4. Noun phrases per sentence", "A missing sentence counts as having none."),
    (
        "over",
        0,
        "Table 5. Where a text has more noun phrases",
        "Its count in percent of the reference's, above the number of such sentences. "
        "Those whose reference has no phrase are counted, but left out of the mean.",
    ),
    (
        "under",
        0,
        "Table 6. Where a text has fewer noun phrases",
        "Its count in percent of the reference's, above the number of such sentences.",
    ),
    (
        "dice",
        2,
        "Table 7. Objects shared with the reference",
        "Dice's coefficient of the two sets of linked objects, above the number of sentence pairs. "
        "Pairs in which neither has a linked object are left out.",
    ),
    ("linked", 1, "Table 8. Noun phrases linked to an object", "In percent, above the number of phrases."),
    ("new_mentions", 2, "New mentions per sentence", "Phrases for an object, or a kind of thing, not named before."),
    ("repeated_mentions", 2, "Repeated mentions per sentence", "Phrases and pronouns for what was named before."),
    (
        "attention_shift",
        2,
        "Shift of attention per sentence",
        "From the objects of the last sentence that had any, in widths of the image.",
    ),
    (
        "heatmap_r",
        2,
        "Correlation with the references' heatmap",
        "Pearson's r between a system's map in Figure 1 and the references'.",
    ),
)
_COUNTED_BY = {"over": "more", "under": "fewer", "dice": "dice_pairs", "linked": "linkable"}


def sentence_tables(results: Results) -> dict[str, Table]:
    """By key in `sentences`. A table with no defined value is left out."""
    positions, tables = shown_positions(results), {}
    for key, digits, title, explanation in _SENTENCE_TABLES:
        sources = [(name, source) for name, source in sources_of(results).items() if key in source["sentences"]]
        rows = [
            (f"Sentence {at + 1}", [_sentence_cell(source, key, at, digits) for _, source in sources])
            for at in positions
        ]
        if any(cell.text != UNDEFINED for _, cells in rows for cell in cells):
            tables[key] = Table(title, explanation, [name for name, _ in sources], rows)
    return tables


def _sentence_cell(source: Results, key: str, position: int, digits: int) -> Cell:
    count = f"n = {source['counts'][_COUNTED_BY[key]][position]:,}" if key in _COUNTED_BY else ""
    return Cell(number(source["sentences"][key][position], digits), count)
