"""Computes the metrics of rated texts, to be correlated with the ratings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tellmore.records import Prediction
from tellmore.runtime.devices import on_device
from tellmore.runtime.progress import progress
from tellmore.scoring import catalogue
from tellmore.scoring.catalogue import find_metric
from tellmore.scoring.clip import DEFAULT_CLIP
from tellmore.scoring.embeddings import DEFAULT_ENCODER, SentenceEncoder
from tellmore.scoring.notes import log_notes
from tellmore.scoring.scorer import scorer_for
from tellmore.scoring.texts import References


@dataclass(frozen=True)
class MetricOptions:
    """The settings of the metrics in `correlate`, with the same meanings as in `score` and `study`.

    `sentence_model` is also the linker's embedding model, and `classifier` is for `text_purpose`. `judge` is a
    model's name, a `Served` model or a `Verifier`.
    """

    tokenizer: str = "ptb"
    word_vectors: str | Path | None = None
    sentence_model: str | None = None
    clip_model: str | None = None
    linker: str | None = None
    detector: str | None = None
    classifier: str | Path | None = None
    device: str | None = None
    plain: bool = False
    vocabulary: str | Path | Sequence[str] | None = None
    synonyms: str | Path | None = None
    judge: Any = None


@dataclass(frozen=True)
class Measured:
    """Each metric's value for each text, or NaN; each system's signatures; and the linker and detector, if any."""

    values: dict[str, np.ndarray]
    signatures: dict[str, dict[str, str]]
    grounding: dict[str, object] | None


def check_metrics(metrics: Iterable[str]) -> list[str]:
    """Checks the names of metrics. The key of a single score, such as `bleu_4`, is accepted too."""
    keys = list(dict.fromkeys([metrics] if isinstance(metrics, str) else metrics))
    catalogue.check_metrics([find_metric(key).name for key in keys], without=())
    return keys


def needs_references(metrics: Sequence[str]) -> bool:
    return "references" in catalogue.needs_of(metrics)


def measure(texts: Sequence[Prediction], metrics: Sequence[str], options: MetricOptions) -> Measured:
    """Computes the metrics for every text."""
    linked = [key for key in metrics if "linker" in find_metric(key).needs]
    scored = [key for key in metrics if key not in linked]
    with on_device(options.device):
        values, signatures = _scored_values(texts, scored, options) if scored else ({}, {})
        if not linked:
            return Measured(values, signatures, None)
        from tellmore.grounding.linker_table import DEFAULT_LINKER
        from tellmore.grounding.linkers import load_linker
        from tellmore.grounding.objects import ObjectFinder
        from tellmore.ratings.analysis.grounded import grounded_values

        name = options.linker or DEFAULT_LINKER
        finder = ObjectFinder.for_linker(name, detector=options.detector, labels=options.vocabulary)
        linker = load_linker(name, options.sentence_model, detector=options.detector)
        prepared = _for_linking(texts, options.plain, warn=not scored)
        linked_values, record = grounded_values(prepared, linked, linker, finder)
    return Measured(values | linked_values, signatures, record | ({"plain": True} if options.plain else {}))


def _for_linking(texts: Sequence[Prediction], plain: bool, warn: bool) -> list[Prediction]:
    """The texts and their references as `Scorer` reads them: without markup if `plain`, and with its warnings."""
    ids = [text.id for text in texts]
    references = References([text.references for text in texts], "none", ids, required=False, plain=plain)
    predictions = references.texts_for_rows([text.text for text in texts], "predictions")
    if warn:
        log_notes({"": references.notes(splits_words=True) + predictions.notes(splits_words=True)})
    rows = zip(texts, predictions.given, references.by_row(references.given), strict=True)
    return [replace(row, text=text, references=tuple(others)) for row, text, others in rows]


def _scored_values(
    texts: Sequence[Prediction], keys: Sequence[str], options: MetricOptions
) -> tuple[dict[str, np.ndarray], dict[str, dict[str, str]]]:
    """The values and signatures from `Scorer`. Each system is a corpus of its own, which gives CIDEr its weights."""
    metrics = [find_metric(key).name for key in keys]
    settings: dict[str, Any] = {
        "plain": options.plain,
        "word_vectors": options.word_vectors,
        "synonyms": options.synonyms,
        "judge": options.judge,
        "sentence_model": SentenceEncoder(options.sentence_model or DEFAULT_ENCODER),  # loaded once for all systems
        "clip_model": options.clip_model or DEFAULT_CLIP,
    }
    if options.classifier and "classifier" in catalogue.needs_of(metrics):
        from tellmore.scoring.text_purpose import PurposeClassifier

        settings["classifier"] = PurposeClassifier.load(options.classifier)
    places = defaultdict(list)
    for place, text in enumerate(texts):
        places[text.system].append(place)
    values: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(texts), np.nan))
    signatures, notes = {}, {}
    with progress("Scoring systems", len(places)) as advance:
        for system, own_places in places.items():
            rows = [texts[place] for place in own_places]
            scores = scorer_for(rows, metrics, options.tokenizer, **settings).score([row.text for row in rows])
            chosen = [key for key in scores.rows if key in keys or find_metric(key).name in keys]
            for key in chosen:
                values[key][own_places] = scores.rows[key]
            signatures[system], notes[system] = {key: scores.signatures[key] for key in chosen}, scores.notes
            advance(1)
    log_notes(notes)
    return dict(values), signatures
