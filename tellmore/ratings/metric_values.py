"""Each rated text's value of each metric."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tellmore.errors import InputError, some_of
from tellmore.records import Prediction
from tellmore.scoring import METRICS, Scorer
from tellmore.scoring.clip import DEFAULT_CLIP
from tellmore.scoring.embeddings import DEFAULT_ENCODER, SentenceEncoder
from tellmore.scoring.scorer import WITHOUT_REFERENCES

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MetricOptions:
    """As for `tellmore score`. `sentence_model` also serves the linker."""

    tokenizer: str = "ptb"
    word_vectors: str | Path | None = None
    sentence_model: str | None = None
    clip_model: str | None = None
    device: str | None = None


def _family(metric: str) -> str:
    return re.sub(r"^(bleu|distinct)_[1-4]$", r"\1", metric)


def check_metrics(metrics: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys([metrics] if isinstance(metrics, str) else metrics))
    known = METRICS
    if unknown := [name for name in names if _family(name) not in known]:
        raise InputError(f"there is no metric {some_of(unknown)}. Choose from {', '.join(known)}")
    if not names:
        raise InputError(f"no metric is named. Choose from {', '.join(known)}")
    return names


def needs_references(metrics: Sequence[str]) -> bool:
    return any(_family(name) not in WITHOUT_REFERENCES for name in metrics)


def measure(
    texts: Sequence[Prediction], metrics: Sequence[str], options: MetricOptions
) -> tuple[dict[str, np.ndarray], dict[str, dict[str, str]]]:
    """The values by metric, NaN where one is undefined, and each system's signatures."""
    encoder = SentenceEncoder(options.sentence_model or DEFAULT_ENCODER, options.device)
    return _text_metrics(texts, metrics, options, encoder)


def _text_metrics(
    texts: Sequence[Prediction], metrics: Sequence[str], options: MetricOptions, encoder: SentenceEncoder
) -> tuple[dict[str, np.ndarray], dict[str, dict[str, str]]]:
    """Each system is a corpus of its own, with one row for each text. That is where CIDEr's weights come from."""
    places = defaultdict(list)
    for place, text in enumerate(texts):
        places[text.system].append(place)
    values: dict[str, np.ndarray] = defaultdict(lambda: np.full(len(texts), np.nan))
    signatures, notes = {}, defaultdict(list)
    for system, own in places.items():
        rows = [texts[place] for place in own]
        scores = Scorer(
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
        keys = [key for key in scores.rows if key in metrics or _family(key) in metrics]
        for key in keys:
            values[key][own] = scores.rows[key]
        signatures[system] = {key: scores.signatures[key] for key in keys}
        for note in scores.notes:
            notes[note].append(system)
    for note, systems in notes.items():
        _log.warning("%s%s", "" if len(systems) == len(places) else f"{some_of(systems)}: ", note)
    return dict(values), signatures
