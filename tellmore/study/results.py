"""`results.json`: every figure of a study, and all that shaped it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from statistics import fmean
from typing import Any

from tellmore import __version__
from tellmore.discourse import LinkedText
from tellmore.discourse.measures import POSITIONS, Profile, agreement
from tellmore.study.grounding import Grounding
from tellmore.study.material import Material

FORMAT = 1


def assemble(
    material: Material,
    runs_of: Mapping[str, Sequence[str]],
    scored: Mapping[str, Any],
    grounding: Grounding,
    people: Profile,
    profiles: Mapping[str, Profile],
    linker: Mapping[str, object],
) -> dict[str, Any]:
    systems = {}
    for name, runs in runs_of.items():
        own, texts = profiles[name], grounding.systems[name]
        compared = asdict(agreement(texts, grounding.references, own, people))
        entry = _about_texts(own, texts)
        entry["sentences"] |= {key: compared.pop(key) for key in ("over", "under", "dice", "heatmap_r")}
        entry["counts"] |= compared
        entry["cut_off"] = sum(row.cut_off for run in runs for row in material.texts[run])
        systems[name] = scored["systems"][name] | entry
    return {
        "format": FORMAT,
        "synthetic": any(example.synthetic for example in material.examples),
        "settings": {
            **material.settings,
            "detector": grounding.detector,
            "linker": dict(linker),
            "versions": {"tellmore": __version__, **{name: version(name) for name in ("torch", "transformers")}},
        },
        "images": {
            "rows": material.rows,
            "studied": len(material.examples),
            **{cause: sum(row.reason == cause for row in material.skipped) for cause in ("missing", "unreadable")},
            "objects_given": grounding.given,
            "objects_detected": grounding.detected,
        },
        "notes": material.notes,
        "signatures": scored["signatures"],
        "references": _about_texts(people, grounding.references) if people.texts else None,
        "systems": systems,
        "comparisons": scored["comparisons"],
        "skipped": [asdict(row) for row in material.skipped],
    }


def _about_texts(own: Profile, by_image: Sequence[Sequence[LinkedText]]) -> dict[str, Any]:
    texts = [one.text for some in by_image for one in some]
    linked = sum((own.linked[position] or 0) * own.linkable[position] for position in POSITIONS)
    return {
        "texts": own.texts,
        "mean_sentences": fmean(len(text.spans) for text in texts),
        "linked": linked / sum(own.linkable) if any(own.linkable) else None,
        "sentences": {"noun_phrases": own.noun_phrases, "linked": own.linked},
        "counts": {"present": own.present, "linkable": own.linkable},
    }
