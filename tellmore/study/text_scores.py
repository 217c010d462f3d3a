"""Table 1 of a study: each system's scores, how sure they are, and a control."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean, stdev
from typing import Any

import numpy as np

from tellmore.progress import progress
from tellmore.scoring import Scorer, Scores, average, compare, intervals
from tellmore.study.material import Material

_log = logging.getLogger(__name__)


def score_systems(
    material: Material, runs_of: Mapping[str, Sequence[str]], metrics: Sequence[str], device: str | None
) -> dict[str, Any]:
    """The parts of the results that come from text metrics. `runs_of` names each system's runs in the material."""
    examples = material.examples
    if not examples[0].references:
        note = "There are no references, so there are no scores, and no measure that compares with people."
        return {
            "signatures": {},
            "systems": {name: {"scores": {}} for name in runs_of},
            "comparisons": [],
            "notes": [note],
        }

    _log.info("Scoring %d texts", len(material.texts) * len(examples))
    references, ids = [example.references for example in examples], [example.id for example in examples]
    contexts, images = [example.context for example in examples], [example.image for example in examples]
    scorer = Scorer(references, metrics, ids=ids, contexts=contexts, images=images, device=device)
    texts = {run: [prediction.text for prediction in rows] for run, rows in material.texts.items()}
    scored: dict[str, Scores] = {}
    with progress("Scoring", len(texts)) as advance:
        for run, some in texts.items():
            scored[run] = scorer.score(some)
            advance(1)

    averaged = {name: average([scored[run] for run in runs]) for name, runs in runs_of.items()}
    systems: dict[str, dict[str, Any]] = {}
    control, others = Scorer(references, ["cider"], ids=ids), _other_images(len(examples))
    for name, runs in runs_of.items():
        systems[name] = {"scores": averaged[name].corpus, "intervals": intervals(averaged[name])}
        if len(runs) > 1:
            systems[name]["runs"] = {run: scored[run].corpus for run in runs}
            systems[name]["deviation"] = {
                key: stdev(scored[run].corpus[key] for run in runs) for key in averaged[name].corpus
            }
        if len(examples) > 1:
            shuffled = (control.score([texts[run][other] for other in others]) for run in runs)
            systems[name]["shuffled_images"] = {"cider": fmean(scores.corpus["cider"] for scores in shuffled)}
    return {
        "signatures": next(iter(averaged.values())).signatures,
        "systems": systems,
        "comparisons": [asdict(comparison) for comparison in compare(averaged)],
        "notes": _notes(averaged),
    }


def _other_images(count: int) -> list[int]:
    """A fixed shuffle in which no image keeps its place."""
    order = np.random.default_rng(0).permutation(count)
    others = np.empty(count, dtype=int)
    others[order] = np.roll(order, 1)
    return others.tolist()


def _notes(systems: Mapping[str, Scores]) -> list[str]:
    about: dict[str, list[str]] = {}
    for name, scores in systems.items():
        for note in scores.notes:
            about.setdefault(note, []).append(name)
    return [note if len(names) == len(systems) else f"{', '.join(names)}: {note}" for note, names in about.items()]
