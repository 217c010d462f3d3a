"""Each rated text's value of each metric."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tellmore.records import Prediction
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.progress import progress
from tellmore.scoring import METRICS, Scorer
from tellmore.scoring.clip import DEFAULT_CLIP
from tellmore.scoring.embeddings import DEFAULT_ENCODER, SentenceEncoder
from tellmore.scoring.scorer import WITHOUT_REFERENCES
from tellmore.scoring.scores import Scores

_PURPOSE = "text_purpose"
_WITH_REFERENCES = {*METRICS, "order_agreement", "discourse_dice", "head_noun_dice"} - WITHOUT_REFERENCES
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MetricOptions:
    """As for `score` and `study`. `sentence_model` also serves the linker, and `classifier` is text_purpose's."""

    tokenizer: str = "ptb"
    word_vectors: str | Path | None = None
    sentence_model: str | None = None
    clip_model: str | None = None
    linker: str | None = None
    detector: str | None = None
    classifier: str | Path | None = None
    device: str | None = None


@dataclass(frozen=True)
class Measured:
    """`values` are NaN where undefined. `signatures` are by system, and `grounding` names the linker and detector."""

    values: dict[str, np.ndarray]
    signatures: dict[str, dict[str, str]]
    grounding: dict[str, object] | None


def _family(metric: str) -> str:
    return re.sub(r"^(bleu|distinct)_[1-4]$", r"\1", metric)


def check_metrics(metrics: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys([metrics] if isinstance(metrics, str) else metrics))
    if names and not _grounded(names):
        return names
    from tellmore.discourse import TEXT_MEASURES

    if (unknown := [name for name in _grounded(names) if name not in TEXT_MEASURES]) or not names:
        cause = f"there is no metric {some_of(unknown)}" if names else "no metric is named"
        raise InputError(f"{cause}. Choose from {', '.join([*METRICS, _PURPOSE, *TEXT_MEASURES])}")
    return names


def _grounded(metrics: Sequence[str]) -> list[str]:
    return [name for name in metrics if _family(name) not in (*METRICS, _PURPOSE)]


def needs_references(metrics: Sequence[str]) -> bool:
    return any(_family(name) in _WITH_REFERENCES for name in metrics)


def measure(texts: Sequence[Prediction], metrics: Sequence[str], options: MetricOptions) -> Measured:
    grounded = _grounded(metrics)
    values, signatures = _text_metrics(texts, [name for name in metrics if _family(name) in METRICS], options)
    if _PURPOSE in metrics:
        values[_PURPOSE] = _description_chances(texts, options)
    if not grounded:
        return Measured(values, signatures, None)
    from tellmore.grounding.linkers import DEFAULT_LINKER, load_linker
    from tellmore.ratings.analysis.grounded import grounded_values

    linker = load_linker(options.linker or DEFAULT_LINKER, options.sentence_model, options.device)
    more, record = grounded_values(texts, grounded, linker, options.detector, options.device)
    return Measured(values | more, signatures, record)


def _description_chances(texts: Sequence[Prediction], options: MetricOptions) -> np.ndarray:
    from tellmore.scoring.text_purpose import PurposeClassifier

    if options.classifier is None:
        raise InputError(f"{_PURPOSE} needs --classifier, a folder that `tellmore corpus stats` wrote")
    strings = [text.text.string for text in texts]
    chances = PurposeClassifier.load(options.classifier, options.device).probabilities(strings)
    return chances * [bool(string.strip()) for string in strings]


def _text_metrics(
    texts: Sequence[Prediction], metrics: Sequence[str], options: MetricOptions
) -> tuple[dict[str, np.ndarray], dict[str, dict[str, str]]]:
    """Each system is a corpus of its own, with one row for each text. That is where CIDEr's weights come from."""
    if not metrics:
        return {}, {}
    encoder = SentenceEncoder(options.sentence_model or DEFAULT_ENCODER, options.device)
    places = defaultdict(list)
    for place, text in enumerate(texts):
        places[text.system].append(place)
    values: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(texts), np.nan))
    signatures, notes = {}, defaultdict(list)
    scored = {}
    with progress("Scoring systems", len(places)) as advance:
        for system, own in places.items():
            scored[system] = _score([texts[place] for place in own], metrics, options, encoder)
            advance(1)
    for system, scores in scored.items():
        keys = [key for key in scores.rows if key in metrics or _family(key) in metrics]
        for key in keys:
            values[key][places[system]] = scores.rows[key]
        signatures[system] = {key: scores.signatures[key] for key in keys}
        for note in scores.notes:
            notes[note].append(system)
    for note, systems in notes.items():
        _log.warning("%s%s", "" if len(systems) == len(places) else f"{some_of(systems)}: ", note)
    return dict(values), signatures


def _score(
    rows: Sequence[Prediction], metrics: Sequence[str], options: MetricOptions, encoder: SentenceEncoder
) -> Scores:
    return Scorer(
        [row.references for row in rows],
        map(_family, metrics),
        options.tokenizer,
        [row.id for row in rows],
        contexts=[row.context for row in rows],
        images=[row.image for row in rows],
        device=options.device,
        word_vectors=options.word_vectors,
        sentence_model=encoder,
        clip_model=options.clip_model or DEFAULT_CLIP,
    ).score([row.text for row in rows])
