"""Table 1 of a study: each system's scores, how sure they are, and the controls."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import stdev
from typing import Any

from tellmore.records import Example, Text
from tellmore.records.files.word_vectors import WordVectorFile
from tellmore.runtime.progress import progress
from tellmore.scoring import Scorer, Scores, average, compare, intervals
from tellmore.scoring.context_scores import ContextJudge, contexts_of
from tellmore.scoring.scorer import WITHOUT_REFERENCES
from tellmore.scoring.significance import LEVEL, derangement, holm
from tellmore.scoring.texts import check_tokenizer
from tellmore.study.material import Material

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scoring:
    """The arguments of `study` that have the same names."""

    metrics: Sequence[str]
    tokenizer: str
    word_vectors: str | Path | None
    device: str | None

    def check(self) -> None:
        """What is misspelt should fail now, and not after the texts are written."""
        check_tokenizer(self.tokenizer)
        if self.word_vectors is not None:
            WordVectorFile(self.word_vectors)


def score_systems(material: Material, runs_of: Mapping[str, Sequence[str]], scoring: Scoring) -> dict[str, Any]:
    """The parts of the results that come from text metrics. `runs_of` names each system's runs in the material."""
    examples, metrics, tokenizer = material.examples, scoring.metrics, scoring.tokenizer
    references, ids = [example.references for example in examples], [example.id for example in examples]
    has_contexts = material.read_contexts and any(example.context for example in examples)
    if has_contexts:
        metrics = [*metrics, "copied"]
    if not references[0]:
        metrics = [name for name in metrics if name in WITHOUT_REFERENCES]
    if not metrics:
        unscored: dict[str, Any] = {name: {"scores": {}, "intervals": {}, "notes": []} for name in runs_of}
        return {"signatures": {}, "systems": unscored, "comparisons": [], "copying": None}

    _log.info("Scoring %d texts", len(material.texts) * len(examples))
    contexts = contexts_of(examples) if has_contexts else [example.context for example in examples]
    images = [example.image for example in examples]
    scorer = Scorer(
        references, metrics, tokenizer, ids, contexts, images, scoring.device, word_vectors=scoring.word_vectors
    )
    control = Scorer(references, ["cider"], tokenizer, ids) if references[0] and len(examples) > 1 else None
    averaged, systems, ciders = {}, {}, {}
    with progress("Scoring systems", len(runs_of)) as advance:
        for name, runs in runs_of.items():
            texts = {run: [prediction.text for prediction in material.texts[run]] for run in runs}
            scored = {run: scorer.score(some) for run, some in texts.items()}
            averaged[name] = average(list(scored.values()))
            systems[name] = _entry(averaged[name], scored)
            if control:
                ciders[name] = average([control.score(some) for some in texts.values()])
                systems[name]["shuffled_images"] = _shuffled(control, ciders[name], list(texts.values()))
            advance(1)
    copying = None
    if has_contexts and control:
        copying = _copying(examples, tokenizer, ciders, control)
    return {
        "signatures": next(iter(averaged.values())).signatures,
        "systems": systems,
        "comparisons": [asdict(comparison) for comparison in compare(averaged)],
        "copying": copying,
    }


def _entry(mean: Scores, runs: Mapping[str, Scores]) -> dict[str, Any]:
    entry: dict[str, Any] = {"scores": mean.corpus, "intervals": intervals(mean), "notes": list(mean.notes)}
    if len(runs) > 1:
        entry["runs"] = {run: scores.corpus for run, scores in runs.items()}
        entry["deviation"] = {key: stdev(scores.corpus[key] for scores in runs.values()) for key in mean.corpus}
    return entry


def _shuffled(cider: Scorer, own: Scores, runs: Sequence[Sequence[Text]]) -> dict[str, Any]:
    """CIDEr after a fixed shuffle in which no image keeps its text, and whether that is significantly lower."""
    others = derangement(len(runs[0]))
    shuffled = average([cider.score([texts[other] for other in others]) for texts in runs])
    (test,) = compare({"own": own, "shuffled": shuffled})
    return {"cider": shuffled.corpus["cider"], "p": test.p, "really_lower": test.significant and test.difference > 0}


def _copying(
    examples: Sequence[Example], tokenizer: str, ciders: Mapping[str, Scores], cider: Scorer
) -> dict[str, Any]:
    """What the contexts score as texts, a test of each system's CIDEr against that, and how much people copy."""
    judge = ContextJudge(examples, tokenizer)
    baseline = cider.score(judge.contexts)
    tests = [compare({"own": own, "copy": baseline})[0] for own in ciders.values()]
    return {
        "copy_the_context": judge.copy_the_context(),
        "copied_by_references": judge([example.references[0].string for example in examples])["copied"],
        "tests": {
            name: {"difference": test.difference, "p": test.p, "p_adjusted": p, "significant": p <= LEVEL}
            for name, test, p in zip(ciders, tests, holm([test.p for test in tests]), strict=True)
        },
    }
