"""The table of metrics. Input checks, help texts, headings and directions all follow from it.

The command line reads it to print its help, so it names each implementation and imports none.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tellmore.runtime.errors import InputError, some_of

ROW_INPUTS = {
    "references": "references",
    "contexts": "context",
    "images": "image",
    "objects": "objects",
    "labels": "labels",
}
"""What a metric can need for each row: the argument of `Scorer`, and the field of an example that fills it."""
_ELSEWHERE = {
    "classifier": "`tellmore score` and `tellmore ratings correlate` take one",
    "linker": "`tellmore ratings correlate` and the discourse modules of `evaluate` compute it. So does every study",
}


@dataclass(frozen=True)
class Metric:
    """One entry of the table.

    Args:
        implementation: A function from predictions to a `Measurement`, or its `module:name`. It gets `needs` and
            `options` as keywords. A class gets them once instead, and its instance is then called for each system.
            Entries with the same implementation share one call. Those that need a linker have none, because
            `discourse.text_measures` computes them together.
        needs: Any of `ROW_INPUTS`, `classifier` and `linker`.
        options: The keywords of `Scorer` that the implementation takes.
        title: The heading in tables. By default, the name.
        parts: The key and the heading of each score, for a metric that gives several.
        higher_is_better: None where the metric describes texts and does not rank them.
    """

    name: str
    implementation: str | Callable[..., Any] | None
    needs: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    title: str = ""
    parts: Mapping[str, str] = field(default_factory=dict)
    higher_is_better: bool | None = True

    @property
    def titles(self) -> Mapping[str, str]:
        """The heading of each of its scores, by key."""
        return self.parts or {self.name: self.title or self.name.replace("_", " ").capitalize()}


_REFERENCES, _LINKED, _CLIP_OPTIONS = ("references",), ("linker", "objects"), ("clip_model", "long_texts")
_FAITHFULNESS = "tellmore.verification.metric:Faithfulness"
_BUILT_IN = (
    Metric("bleu", ".bleu:Bleu", _REFERENCES, parts={f"bleu_{n}": f"BLEU-{n}" for n in range(1, 5)}),
    Metric("meteor", ".meteor:Meteor", _REFERENCES, title="METEOR"),
    Metric("rouge_l", ".rouge:rouge_l", _REFERENCES, title="ROUGE-L"),
    Metric("cider", ".cider:Cider", _REFERENCES, ("document_frequencies",), title="CIDEr"),
    Metric("wmd", ".wmd:WordMovers", _REFERENCES, ("word_vectors",), title="WMD"),
    Metric("embedding_similarity", ".embeddings:EmbeddingSimilarity", _REFERENCES, ("sentence_model",)),
    Metric("clip_score", ".clip:ClipScore", ("images",), _CLIP_OPTIONS, title="CLIPScore"),
    Metric("ref_clip_score", ".clip:ClipScore", ("references", "images"), _CLIP_OPTIONS, title="RefCLIPScore"),
    Metric(
        "chair",
        ".chair:Chair",
        ("labels",),
        ("synonyms",),
        parts={"chair_s": "CHAIRs", "chair_i": "CHAIRi"},
        higher_is_better=False,
    ),
    Metric(
        "claim_f1",
        "tellmore.discourse.claim_overlap:ClaimF1",
        _REFERENCES,
        ("sentence_model",),
        parts={"claim_f1": "Claim F1", "claim_precision": "Claim precision", "claim_recall": "Claim recall"},
    ),
    Metric("faithfulness", _FAITHFULNESS, ("images",), ("judge",)),
    Metric(
        "ref_faithfulness",
        _FAITHFULNESS,
        ("references", "images"),
        ("judge", "sentence_model"),
        title="Faithfulness with references",
    ),
    Metric("length_ratio", ".diversity:length_ratio", _REFERENCES, higher_is_better=None),
    Metric(
        "distinct",
        ".diversity:distinct",
        parts={f"distinct_{n}": f"Distinct-{n}" for n in range(1, 5)},
        higher_is_better=None,
    ),
    Metric("self_bleu", ".diversity:self_bleu", title="Self-BLEU", higher_is_better=None),
    Metric("repeated_sentences", ".diversity:repeated_sentences", higher_is_better=None),
    Metric("copied", ".diversity:copied", ("contexts",), higher_is_better=None),
    Metric("text_purpose", ".text_purpose:TextPurpose", ("classifier",), higher_is_better=None),
    Metric("grounding_rate", None, _LINKED),
    Metric("hallucination_rate", None, _LINKED, higher_is_better=False),
    Metric("hallucinating_texts", None, _LINKED, higher_is_better=False),
    Metric("object_recall", None, _LINKED),
    Metric("relation_accuracy", None, _LINKED),
    Metric("order_agreement", None, ("linker", "references")),
    Metric("new_mention_rate", None, ("linker",), higher_is_better=None),
    Metric("attention_shift", None, _LINKED, higher_is_better=None),
    Metric("discourse_dice", None, (*_LINKED, "references")),
    Metric("head_noun_dice", None, ("linker", "references")),
)
TABLE = {metric.name: metric for metric in _BUILT_IN}


def metric_names(without: Collection[str] = ()) -> list[str]:
    """The names of all metrics, registered ones included, except those that need anything in `without`."""
    return [name for name, metric in TABLE.items() if not set(metric.needs) & set(without)]


METRICS = tuple(
    name for name in metric_names(without=("labels", "classifier")) if str(TABLE[name].implementation).startswith(".")
)
"""The names of the built-in metrics that `Scorer` computes from texts and images alone, with no parser or judge."""
DEFAULT_METRICS = ("bleu", "meteor", "rouge_l", "cider")
"""The metrics that are computed when none is named: those of the COCO caption evaluation, without SPICE."""


def find_metric(key: str) -> Metric:
    """The entry for a metric's name, or for the key of one of its scores, such as `bleu_4`."""
    for metric in TABLE.values():
        if key == metric.name or key in metric.parts:
            return metric
    raise InputError(f"there is no metric {key!r}. Choose from {', '.join(TABLE)}")


def check_metrics(metrics: Iterable[str], without: Collection[str] = ("linker",)) -> tuple[str, ...]:
    """Checks a list of names, and drops repeats. `without` names the needs that the caller cannot meet."""
    if isinstance(metrics, str | set | Mapping) or not isinstance(metrics, Iterable):
        raise InputError(f'metrics must be a list, as in ["bleu", "cider"], not {metrics!r:.60}')
    names = tuple(dict.fromkeys(metrics))
    if (unknown := [name for name in names if name not in TABLE]) or not names:
        cause = f"there is no metric {some_of(unknown)}" if names else "no metric is named"
        raise InputError(f"{cause}. Choose from {', '.join(metric_names(without))}")
    for name in names:
        if unmet := [need for need in TABLE[name].needs if need in without]:
            raise InputError(f"{name!r} needs a {unmet[0]}, so it cannot be chosen here. {_ELSEWHERE[unmet[0]]}")
    return names


def needs_of(keys: Iterable[str]) -> dict[str, str]:
    """All that these metrics need, each with the first metric that needs it."""
    return {need: key for key in reversed(list(keys)) for need in find_metric(key).needs}


def metric_title(key: str) -> str:
    """The heading of a score in tables. Stored results may hold a metric that is not registered in this process."""
    return _entry_or_default(key).titles.get(key, key)


def higher_is_better(key: str) -> bool | None:
    """The direction of a score, or None if it does not rank systems."""
    return _entry_or_default(key).higher_is_better


def _entry_or_default(key: str) -> Metric:
    return next((metric for metric in TABLE.values() if key in metric.titles), Metric(key, None, higher_is_better=None))
