"""The tables of reports, and a study's results as such tables, with a column for each system as in the paper."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf, isnan
from typing import Any, TypeGuard

from tellmore.grounding.links import STATUSES
from tellmore.scoring.catalogue import higher_is_better, metric_title
from tellmore.scoring.significance import rows_needed

Results = Mapping[str, Any]
UNDEFINED = "–"
SHORT_RATES = {"grounding_rate": "Linked %", "hallucination_rate": "Unsupported %", "object_recall": "Recall %"}
_MIN_SHARE_OF_TEXTS = 0.05
# By key in a system's `sentences`: the digits, the title and the explanation.
_SENTENCE_TABLES = {
    "noun_phrases": (2, "Table 4. Noun phrases per sentence", "A missing sentence counts as having none."),
    "over": (
        0,
        "Table 5. Where a text has more noun phrases",
        "Its count in percent of the reference's, with the number of such sentences below. "
        "Those whose reference has no phrase are counted, but left out of the mean.",
    ),
    "under": (
        0,
        "Table 6. Where a text has fewer noun phrases",
        "Its count in percent of the reference's, with the number of such sentences below.",
    ),
    "dice": (
        2,
        "Table 7. Objects shared with the reference",
        "Dice's coefficient of the two sets of linked objects, with the number of sentence pairs below. "
        "Pairs in which neither has a linked object are left out.",
    ),
    "linked": (1, "Table 8. Noun phrases linked to an object", "In percent, with the number of phrases below."),
    "new_mentions": (2, "New mentions per sentence", "Phrases for an object, or a kind of thing, not named before."),
    "repeated_mentions": (2, "Repeated mentions per sentence", "Phrases and pronouns for what was named before."),
    "attention_shift": (
        2,
        "Shift of attention per sentence",
        "The distance from the objects of the last sentence that had any, in widths of the image.",
    ),
    "heatmap_r": (
        2,
        "Correlation with the references' heatmap",
        "Pearson's r between a system's map in Figure 1 and the references'.",
    ),
}
_COUNTED_BY = {"over": "more", "under": "fewer", "dice": "dice_pairs", "linked": "linkable"}
_STATUS_TITLES = dict(zip(STATUSES, ("Linked", "Unsupported", "Out of vocabulary", "Not an object"), strict=True))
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
        "The hallucination rate is the share of unsupported phrases among those that can be checked, as in CHAIR; the "
        "references' own rate shows how much of it is the detector's misses."
    ),
    _GROUNDING["object_recall"]: "Recall is over each image's kinds of object.",
    _GROUNDING["relation_accuracy"]: (
        "A relation such as “on” or “left of” is checked where both of its phrases have a box. By chance few are, so "
        "read that row with its counts."
    ),
    _STRUCTURE["sentence_order"]: (
        "Sentence order is the share of a text's reorderings that score below its own order, under a model fitted on "
        "people's paragraphs (0.5 is chance)."
    ),
    _STRUCTURE["order_agreement"]: "The order of first mentions is Kendall's tau with the reference's (0 is chance).",
    _STRUCTURE["new_mention_rate"]: "A mention is new if the text has not named that thing before.",
    _STRUCTURE["attention_shift"]: (
        "The shift is the distance between the objects of one sentence and the next, in widths of the image."
    ),
}


@dataclass(frozen=True)
class Cell:
    """A value with a detail below it. `mark` is `best`, `worse` (significantly worse than the best) or empty.

    A cell that is marked `words` holds no figure.
    """

    text: str
    detail: str = ""
    mark: str = ""


@dataclass(frozen=True)
class Table:
    """A table of labelled rows. `corner` is the heading of the labels' column."""

    title: str
    explanation: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Cell]]]
    corner: str = ""


def columns_of(results: Results) -> dict[str, Results]:
    """The results for each column: the references, if there are any, and then the systems."""
    title = "references" if "references" not in results["systems"] else "the references"
    return ({title: results["references"]} if results.get("references") else {}) | dict(results["systems"])


def shown_positions(results: Results) -> list[int]:
    """Sentence positions up to the last that at least one text in twenty reaches, for some system or the references."""
    reached = [
        position
        for column in columns_of(results).values()
        for position, count in enumerate(column["counts"]["present"])
        if count >= _MIN_SHARE_OF_TEXTS * column["texts"]
    ]
    return list(range(max(reached, default=0) + 1))


def best_system(results: Results, metric: str) -> str:
    sign = -1 if higher_is_better(metric) is False else 1
    values = {name: system["scores"][metric] for name, system in results["systems"].items()}
    return max(values, key=lambda name: sign * values[name] if _is_number(values[name]) else -inf)


def _is_number(value: float | None) -> TypeGuard[float]:
    return value is not None and not isnan(value)


def differ(results: Results, metric: str, first: str, second: str, among: str = "comparisons") -> bool:
    """Whether the two systems differ significantly on the metric."""
    pair = {first, second}
    return any(
        row["significant"]
        for row in results[among]
        if row["metric"] == metric and {row["first"], row["second"]} == pair
    )


def images_needed(results: Results, metric: str, among: str = "comparisons") -> int | None:
    """How many images a test between the systems needs to reach significance, or None if the study has enough."""
    passed = [row["significant"] for row in results[among] if row["metric"] == metric]
    return rows_needed(results["images"]["studied"], passed)


def number(value: float | None, digits: int) -> str:
    return f"{value:,.{digits}f}" if _is_number(value) else UNDEFINED


def measured_table(results: Results) -> Table:
    """What can be said of each system without references."""
    rows = []
    for name, system in results["systems"].items():
        parts = {"Words": Cell(number(system["mean_words"], 1)), "Sentences": Cell(number(system["mean_sentences"], 1))}
        parts |= {metric_title(key): Cell(number(system["scores"][key], 3)) for key in results["signatures"]}
        parts |= {title: rate_cell(system["grounding"], key, 100, 0) for key, title in SHORT_RATES.items()}
        rows.append((name, parts))
    shown = [title for title in rows[0][1] if _has_value([parts[title] for _, parts in rows])]
    explanation = "A text's mean length, and the measures that need no references. A rate has its 95% interval below."
    cells = [(name, [parts[title] for title in shown]) for name, parts in rows]
    return Table("The texts, measured without references", explanation, shown, cells, "System")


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
    explanation = "Scores that are not multiplied by 100, each with its 95% bootstrap interval below."
    if all(images_needed(results, metric) for metric in results["signatures"]):
        explanation += " The best is bold, but the images are too few to test its lead."
    elif len(systems) > 1:
        explanation += (
            " The best is bold. ▾ marks a score that is significantly worse than the best: p ≤ 0.05 in a paired test, "
            "corrected for all pairs of systems."
        )
    if "copied" in results["signatures"]:
        explanation += " Copied is the share of words that are also in the context."
    if "wmd" in results["signatures"]:
        explanation += " WMD uses other word vectors than the paper's, so the two cannot be compared."
    return Table("Table 1. Text metrics", explanation, list(systems), rows)


def _score_cells(results: Results, metric: str) -> list[Cell]:
    systems = results["systems"]
    best = best_system(results, metric) if higher_is_better(metric) is not None and len(systems) > 1 else None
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


def sentence_tables(results: Results) -> dict[str, Table]:
    """The tables of measures by sentence position, by key. A table with no defined value is left out."""
    positions, tables = shown_positions(results), {}
    for key, (digits, title, explanation) in _SENTENCE_TABLES.items():
        columns = {name: column for name, column in columns_of(results).items() if key in column["sentences"]}
        rows = [
            (f"Sentence {position + 1}", [_sentence_cell(column, key, position, digits) for column in columns.values()])
            for position in positions
        ]
        if any(_has_value(cells) for _, cells in rows):
            tables[key] = Table(title, explanation, list(columns), rows)
    return tables


def _sentence_cell(column: Results, key: str, position: int, digits: int) -> Cell:
    count = f"n = {column['counts'][_COUNTED_BY[key]][position]:,}" if key in _COUNTED_BY else ""
    return Cell(number(column["sentences"][key][position], digits), count)


def _has_value(cells: Sequence[Cell]) -> bool:
    return any(cell.text != UNDEFINED for cell in cells)


def grounding_tables(results: Results) -> dict[str, Table]:
    """The tables of grounding and discourse structure, by id. Rows and tables with no defined value are left out."""
    columns = columns_of(results)
    grounding, structure = ([column[part] for column in columns.values()] for part in ("grounding", "structure"))

    def table(title: str, explanation: str, rows: Iterable[tuple[str, list[Cell]]]) -> Table:
        shown = [(label, cells) for label, cells in rows if _has_value(cells)]
        explained = [text for label, text in _EXPLANATIONS.items() if label in dict(shown)]
        return Table(title, " ".join([explanation, *explained]), list(columns), shown)

    tables = {
        "statuses": table(
            "What the noun phrases are",
            "In percent, with the number of phrases below. An unsupported phrase names a kind of thing that the "
            "detector or the annotation knows, but did not find in the image. One that is out of vocabulary cannot be "
            "checked. Phrases that are not an object, such as “the left” or “no curtain”, count in no other table.",
            [(title, [_share(part, status) for part in grounding]) for status, title in _STATUS_TITLES.items()],
        ),
        "grounding": table(
            "Grounding, beside people and chance", "In percent, with 95% intervals below.", _grounding_rows(grounding)
        ),
        "structure": table(
            "Discourse structure",
            "Each value has its 95% interval below.",
            [(title, [rate_cell(part, key, 1, 2) for part in structure]) for key, title in _STRUCTURE.items()],
        ),
    }
    return {key: filled for key, filled in tables.items() if filled.rows}


def _share(part: Results, status: str) -> Cell:
    counts = part["statuses"]
    total = sum(counts.values())
    return Cell(number(100 * counts[status] / total, 1), f"n = {counts[status]:,}") if total else Cell(UNDEFINED)


def rate_cell(part: Results, key: str, scale: int, digits: int) -> Cell:
    if part.get(key) is None:
        return Cell(UNDEFINED)
    low, high = (number(scale * bound, digits) for bound in part["intervals"][key])
    return Cell(number(scale * part[key], digits), f"{low} to {high}" if "-" in low else f"{low}–{high}")


def _grounding_rows(parts: Sequence[Results]) -> Iterator[tuple[str, list[Cell]]]:
    for key, title in _GROUNDING.items():
        if all(part[key] is None for part in parts):  # its chance rate would seem to be that of the row above
            continue
        cells = [rate_cell(part, key, 100, 0) for part in parts]
        if key == "relation_accuracy":  # there are often few, which an interval of 100-100 would hide
            cells = [Cell(cell.text, f"n = {part['counts'][key]:,}") for cell, part in zip(cells, parts, strict=True)]
        yield title, cells
        chances = [part["chance"][key] for part in parts]
        counts = [f"n = {part['chance_counts'][key]:,}" if key == "relation_accuracy" else "" for part in parts]
        yield (
            "… by chance",
            [Cell(number(chance and 100 * chance, 0), n) for chance, n in zip(chances, counts, strict=True)],
        )


def flat_settings(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested settings as pairs of a dotted name and a value."""
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flat_settings(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


def _without_text(results: Results) -> dict[str, int]:
    """The systems that refused or wrote nothing for some images, and how often."""
    counts = {name: system.get("refused", 0) + system.get("empty", 0) for name, system in results["systems"].items()}
    return {name: count for name, count in counts.items() if count}


def empty_texts(results: Results) -> list[str]:
    """A sentence about those, if there are any."""
    systems = results["systems"]
    shares = [f"{count:,} of {systems[name]['texts']:,} for {name}" for name, count in _without_text(results).items()]
    return [f"Refused or empty texts: {'; '.join(shares)}."] if shares else []


def often_silent(results: Results) -> set[str]:
    """The systems with no text for over a tenth of the images. Saying nothing is no way to invent least."""
    return {name for name, count in _without_text(results).items() if count > results["systems"][name]["texts"] / 10}
