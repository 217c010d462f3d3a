"""`results.json`: every figure of a study, and all that shaped it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from statistics import fmean
from typing import Any

from tellmore import __version__
from tellmore.decoding.decoders import without_seed
from tellmore.discourse import SentenceOrder, rates
from tellmore.discourse.accusations import commonest_invented, compare_rates, verdict_rates, verdict_summary
from tellmore.discourse.measures import Profile, agreement
from tellmore.grounding.pipeline import Grounded
from tellmore.records import Prediction
from tellmore.study.data import StudyData

FORMAT = 1
_COMPARED = ("hallucination_rate", "object_recall")


def assemble(
    studied: StudyData,
    runs_of: Mapping[str, Sequence[str]],
    scored: Mapping[str, Any],
    linked: Mapping[str, Grounded],
    references: Grounded,
    people: Profile,
    profiles: Mapping[str, Profile],
    linker: Mapping[str, object],
    order: SentenceOrder | None,
) -> dict[str, Any]:
    systems, sources, verified = {}, references.sources, "judge" in linker
    grounded = {name: rates.grounding_rates(texts.linked) for name, texts in linked.items()}
    for name, runs in runs_of.items():
        own, texts = profiles[name], linked[name]
        compared = asdict(agreement(texts.linked, references.linked, own, people))
        entry = _about_texts(own, texts, grounded[name], references, order, verified)
        entry["sentences"] |= {key: compared.pop(key) for key in ("over", "under", "dice", "heatmap_r")}
        entry["counts"] |= compared
        entry |= _outcomes([row for run in runs for row in studied.texts[run]])
        systems[name] = scored["systems"][name] | entry
    about_people = None
    if people.texts:
        about_people = _about_texts(
            people, references, rates.grounding_rates(references.linked), references, order, verified
        )
    verdict_tests = {}
    if verified:
        verdicts = {name: verdict_rates(texts.linked) for name, texts in linked.items()}
        verdict_tests["verdict_comparisons"] = compare_rates(verdicts, ("faithfulness", "unsupported_claims"))
    searched = sum(
        texts[0].objects is not None and not texts[0].complete for texts in next(iter(linked.values())).linked
    )
    return {
        "format": FORMAT,
        "synthetic": any(example.synthetic for example in studied.examples),
        "read_contexts": studied.read_contexts,
        "settings": {
            **studied.settings,
            "detector": references.detector,
            "objects": [source.record() for source in sources],
            "linker": dict(linker),
            "order_paragraphs": order and order.paragraphs,
            "versions": {"tellmore": __version__, **{name: version(name) for name in ("torch", "transformers")}},
        },
        "images": {
            "rows": studied.rows,
            "studied": len(studied.examples),
            **{cause: sum(row.reason == cause for row in studied.skipped) for cause in ("missing", "unreadable")},
            "objects_given": sum(len(source.objects) for source in sources if not source.detector),
            "objects_detected": sum(len(source.objects) for source in sources if source.detector) + searched,
        },
        "notes": [*studied.notes, *_sampling_ignored(studied)],
        "signatures": scored["signatures"],
        "references": about_people,
        "systems": systems,
        "comparisons": scored["comparisons"],
        "copying": scored["copying"],
        "grounding_comparisons": compare_rates(grounded, _COMPARED),
        **verdict_tests,
        "skipped": [asdict(row) for row in studied.skipped],
    }


def _sampling_ignored(studied: StudyData) -> list[str]:
    """A server may accept a setting and do nothing with it."""
    decoders, written = studied.settings.get("decoders", {}), dict[object, list[str]]()
    for name, rows in studied.texts.items():
        prefix, _, decoder = without_seed(name).rpartition("/")
        if decoder == "g" or decoders.get(decoder, {}).get("may_be_ignored"):
            written.setdefault((prefix, *(row.text.string for row in rows)), []).append(name)
    return [
        f"{', '.join(names)} wrote the same text for every image, so the server may have ignored their settings."
        for names in written.values()
        if len(names) > 1 and len(studied.examples) > 2
    ]


def _outcomes(rows: Sequence[Prediction]) -> dict[str, int]:
    """How many texts ended in each unusual way, and what they cost. Only `cut_off` is given where it is 0."""
    counts = {
        "refused": sum(bool(row.refusal) for row in rows),
        "empty": sum(not (row.text.string.strip() or row.refusal) for row in rows),
        "reasoned": sum(bool(row.reasoning) for row in rows),
        "prompt_tokens": sum(row.prompt_tokens or 0 for row in rows),
        "completion_tokens": sum(row.completion_tokens or 0 for row in rows),
    }
    return {"cut_off": sum(row.cut_off for row in rows), **{key: count for key, count in counts.items() if count}}


def _about_texts(
    own: Profile,
    linked: Grounded,
    grounded: rates.Rates,
    references: Grounded,
    order: SentenceOrder | None,
    verified: bool,
) -> dict[str, Any]:
    texts = [linked_text.text for some in linked.linked for linked_text in some]
    links = sum((share or 0) * count for share, count in zip(own.linked, own.linkable, strict=True))
    by_chance = rates.grounding_rates(linked.by_chance)
    return {
        "texts": own.texts,
        "mean_words": fmean(len(text.string.split()) for text in texts),
        "mean_sentences": fmean(len(text.spans) for text in texts),
        "linked": links / sum(own.linkable) if any(own.linkable) else None,
        "grounding": {
            **grounded.to_json(),
            "chance": by_chance.values,
            "chance_counts": by_chance.counts,
            "statuses": rates.count_statuses(linked.linked),
            "relations": rates.count_relations(linked.linked),
        },
        **({"verdicts": verdict_summary(linked.linked, linked.by_chance)} if verified else {}),
        "invented": commonest_invented(linked.linked),
        "structure": rates.structure_rates(linked.linked, references.linked, order).to_json(),
        "sentences": {
            "noun_phrases": own.noun_phrases,
            "linked": own.linked,
            **rates.structure_by_sentence(linked.linked, range(len(own.present))),
        },
        "counts": {"present": own.present, "linkable": own.linkable},
    }
