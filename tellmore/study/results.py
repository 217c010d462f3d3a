"""`results.json`: every figure of a study, and all that shaped it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from statistics import fmean
from typing import Any

from tellmore import __version__
from tellmore.discourse import SentenceOrder, rates
from tellmore.discourse.measures import POSITIONS, Profile, agreement
from tellmore.scoring import compare
from tellmore.study.grounding import Grounding, Linked
from tellmore.study.material import Material

FORMAT = 1
_COMPARED = ("hallucination_rate", "object_recall")


def assemble(
    material: Material,
    runs_of: Mapping[str, Sequence[str]],
    scored: Mapping[str, Any],
    grounding: Grounding,
    people: Profile,
    profiles: Mapping[str, Profile],
    linker: Mapping[str, object],
    order: SentenceOrder | None,
) -> dict[str, Any]:
    systems, references = {}, grounding.references
    grounded = {name: rates.grounding_rates(texts.own) for name, texts in grounding.systems.items()}
    for name, runs in runs_of.items():
        own, texts = profiles[name], grounding.systems[name]
        compared = asdict(agreement(texts.own, references.own, own, people))
        entry = _about_texts(own, texts, grounded[name], references, order)
        entry["sentences"] |= {key: compared.pop(key) for key in ("over", "under", "dice", "heatmap_r")}
        entry["counts"] |= compared
        entry["cut_off"] = sum(row.cut_off for run in runs for row in material.texts[run])
        systems[name] = scored["systems"][name] | entry
    about_people = None
    if people.texts:
        about_people = _about_texts(people, references, rates.grounding_rates(references.own), references, order)
    return {
        "format": FORMAT,
        "synthetic": any(example.synthetic for example in material.examples),
        "read_contexts": material.read_contexts,
        "settings": {
            **material.settings,
            "detector": next((dict(source.detector) for source in grounding.sources if source.detector), None),
            "objects": [source.record() for source in grounding.sources],
            "linker": dict(linker),
            "order_paragraphs": order and order.paragraphs,
            "versions": {"tellmore": __version__, **{name: version(name) for name in ("torch", "transformers")}},
        },
        "images": {
            "rows": material.rows,
            "studied": len(material.examples),
            **{cause: sum(row.reason == cause for row in material.skipped) for cause in ("missing", "unreadable")},
            "objects_given": sum(len(source.objects) for source in grounding.sources if not source.detector),
            "objects_detected": sum(len(source.objects) for source in grounding.sources if source.detector),
        },
        "notes": material.notes,
        "signatures": scored["signatures"],
        "references": about_people,
        "systems": systems,
        "comparisons": scored["comparisons"],
        "copying": scored["copying"],
        "grounding_comparisons": _comparisons(grounded),
        "skipped": [asdict(row) for row in material.skipped],
    }


def _about_texts(
    own: Profile, linked: Linked, grounded: rates.Rates, references: Linked, order: SentenceOrder | None
) -> dict[str, Any]:
    texts = [one.text for some in linked.own for one in some]
    links = sum((own.linked[position] or 0) * own.linkable[position] for position in POSITIONS)
    return {
        "texts": own.texts,
        "mean_sentences": fmean(len(text.spans) for text in texts),
        "linked": links / sum(own.linkable) if any(own.linkable) else None,
        "grounding": {
            **grounded.to_json(),
            "chance": rates.grounding_rates(linked.by_chance).values,
            "statuses": rates.count_statuses(linked.own),
            "relations": rates.count_relations(linked.own),
        },
        "structure": rates.structure_rates(linked.own, references.own, order).to_json(),
        "sentences": {
            "noun_phrases": own.noun_phrases,
            "linked": own.linked,
            **rates.structure_by_sentence(linked.own),
        },
        "counts": {"present": own.present, "linkable": own.linkable},
    }


def _comparisons(grounded: Mapping[str, rates.Rates]) -> list[dict[str, Any]]:
    names = [name for name in _COMPARED if all(one.values[name] is not None for one in grounded.values())]
    return (
        [asdict(row) for row in compare({system: one.as_scores(names) for system, one in grounded.items()})]
        if names
        else []
    )
