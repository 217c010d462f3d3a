"""Table 1 of a study: each system's scores and intervals, the tests between systems, and the controls."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import stdev
from typing import Any

from tellmore.records import Example, Text
from tellmore.records.files.word_vectors import WordVectorFile
from tellmore.records.objects import with_true_labels
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import user_path
from tellmore.scoring import Scorer, Scores, average, compare, intervals
from tellmore.scoring.catalogue import check_metrics, find_metric, needs_of
from tellmore.scoring.chair import WordList
from tellmore.scoring.copying import ContextJudge, contexts_of
from tellmore.scoring.notes import is_urgent, log_notes
from tellmore.scoring.scorer import scorer_for
from tellmore.scoring.significance import LEVEL, derangement, holm
from tellmore.scoring.texts import check_tokenizer

_log = logging.getLogger(__name__)


@dataclass
class TextScoring:
    """The settings of a study's text metrics. They are checked at once, before any text is generated."""

    metrics: Sequence[str]
    tokenizer: str
    word_vectors: str | Path | None
    plain: bool = False
    synonyms: str | Path | None = None
    judge: Any = None
    objects: str | Path | None = None

    def __post_init__(self) -> None:
        self.metrics = check_metrics(self.metrics, without=("linker", "classifier"))
        check_tokenizer(self.tokenizer)
        if self.word_vectors is not None:
            WordVectorFile(self.word_vectors)
        if self.synonyms is not None:
            WordList.read(user_path(self.synonyms))

    def score(
        self, examples: Sequence[Example], runs: Mapping[str, Mapping[str, Sequence[Text]]], read_contexts: bool
    ) -> dict[str, Any]:
        """The parts of the results that come from text metrics. `runs` has the texts of each run of each system."""
        has_references = bool(examples[0].references)
        has_contexts = read_contexts and any(example.context for example in examples)
        metrics = [name for name in self.metrics if has_references or "references" not in find_metric(name).needs]
        options: dict[str, Any] = {"plain": self.plain, "word_vectors": self.word_vectors}
        options |= {"synonyms": self.synonyms, "judge": self.judge}
        if self.objects and "labels" in needs_of(metrics):
            examples = with_true_labels(examples, self.objects)
        if has_contexts:
            metrics.append("copied")
            options["contexts"] = contexts_of(examples)
        if not metrics:
            unscored: dict[str, Any] = {name: {"scores": {}, "intervals": {}, "notes": []} for name in runs}
            return {"signatures": {}, "systems": unscored, "comparisons": [], "copying": None, "runs": {}}

        _log.info("Scoring %d texts", sum(map(len, runs.values())) * len(examples))
        scorer = scorer_for(examples, metrics, self.tokenizer, **options)
        has_control = has_references and len(examples) > 1
        control = scorer_for(examples, ["cider"], self.tokenizer, plain=self.plain) if has_control else None
        averaged, systems, ciders, by_run = {}, {}, {}, dict[str, Scores]()
        with progress("Scoring systems", len(runs)) as advance:
            for name, texts_by_run in runs.items():
                scored = {run: scorer.score(texts) for run, texts in texts_by_run.items()}
                by_run |= scored
                averaged[name] = average(list(scored.values()))
                systems[name] = _entry(averaged[name], scored)
                if control:
                    ciders[name] = average([control.score(texts) for texts in texts_by_run.values()])
                    systems[name]["shuffled_images"] = _shuffled(control, ciders[name], list(texts_by_run.values()))
                advance(1)
        log_notes({name: list(filter(is_urgent, scores.notes)) for name, scores in averaged.items()})
        return {
            "signatures": next(iter(averaged.values())).signatures,
            "systems": systems,
            "runs": by_run,
            "comparisons": [asdict(comparison) for comparison in compare(averaged)],
            "copying": _copying(examples, self.tokenizer, ciders, control) if has_contexts and control else None,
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
    """The baseline of copying the context, a test of each system's CIDEr against it, and how much people copy."""
    judge = ContextJudge(examples, tokenizer)
    baseline = cider.score(judge.contexts)
    tests = [compare({"own": own, "copy": baseline})[0] for own in ciders.values()]
    return {
        "copy_the_context": judge.copy_the_context(),
        "copied_by_references": judge.scores_of([example.references[0].string for example in examples])["copied"],
        "tests": {
            name: {"difference": test.difference, "p": test.p, "p_adjusted": p, "significant": p <= LEVEL}
            for name, test, p in zip(ciders, tests, holm([test.p for test in tests]), strict=True)
        },
    }
