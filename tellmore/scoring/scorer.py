"""`Scorer`, which prepares the references once and scores any number of systems against them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from tellmore import __version__
from tellmore.records.types import Example, ImageObject, Prediction, Text
from tellmore.runtime.devices import on_device, requested_device
from tellmore.runtime.errors import InputError, some_of
from tellmore.scoring.catalogue import DEFAULT_METRICS, ROW_INPUTS, TABLE, Metric, check_metrics, needs_of
from tellmore.scoring.cider import DocumentFrequencies
from tellmore.scoring.clip import DEFAULT_CLIP, LONG_TEXTS
from tellmore.scoring.embeddings import DEFAULT_ENCODER, SentenceEncoder
from tellmore.scoring.measurement import Measurement, Statistics
from tellmore.scoring.scores import Scores, summarize
from tellmore.scoring.texts import References, Texts


class Scorer:
    """Scores predictions against one list of references for each row.

        scorer = Scorer([["A dog runs.", "A brown dog."], ["Two cats sleep."]], metrics=["bleu", "rouge_l"])
        scorer.score(["a dog runs", "two cats"]).corpus["rouge_l"]

    `ids` name rows in messages. `contexts`, `images` (paths or PIL images), `objects` and `labels` have one item for
    each row, for the metrics that need them. A row's references may be an empty list if no chosen metric uses them.
    `plain` scores texts without their reasoning blocks and Markdown. `word_vectors` is a word2vec or GloVe file, and
    `options` are any others that a metric takes, such as `classifier`, `synonyms` and `judge`. Models are loaded by the
    first call of `score`.
    """

    def __init__(
        self,
        references: Iterable[Iterable[str | Text]],
        metrics: Iterable[str] = DEFAULT_METRICS,
        tokenizer: str = "ptb",
        ids: Iterable[object] | None = None,
        contexts: Iterable[str | None] | None = None,
        images: Iterable[Any] | None = None,
        device: str | None = None,
        *,
        objects: Iterable[Sequence[ImageObject] | None] | None = None,
        labels: Iterable[Iterable[str] | None] | None = None,
        plain: bool = False,
        document_frequencies: DocumentFrequencies | None = None,
        word_vectors: str | Path | None = None,
        sentence_model: str | SentenceEncoder = DEFAULT_ENCODER,
        clip_model: str = DEFAULT_CLIP,
        long_texts: str = "split",
        **options: Any,
    ) -> None:
        self.metrics = check_metrics(metrics)
        self._entries, self._device = [TABLE[name] for name in self.metrics], device or requested_device()
        needs = needs_of(self.metrics)
        if unknown := [name for name in options if name not in metric_options()]:
            raise InputError(f"there is no option {some_of(unknown)}. Metrics take {', '.join(metric_options())}")
        if long_texts not in LONG_TEXTS:
            raise InputError(f"long_texts must be one of {some_of(LONG_TEXTS)}, not {long_texts!r}")
        corpus = document_frequencies._corpus if document_frequencies else None
        if corpus is not None and corpus.tokenizer != tokenizer:
            raise InputError(f"the document frequencies use the tokenizer {corpus.tokenizer!r}, not {tokenizer!r}")

        self._references = References(references, tokenizer, ids, corpus, "references" in needs, plain)
        if "classifier" in needs and options.get("classifier") is None:
            raise InputError(f"{needs['classifier']} needs --classifier, a folder that `tellmore corpus stats` wrote")
        self._arguments = options | {
            "references": self._references,
            "document_frequencies": document_frequencies,
            "word_vectors": word_vectors,
            "sentence_model": sentence_model,
            "clip_model": clip_model,
            "long_texts": long_texts,
        }
        for name, values in {"contexts": contexts, "images": images, "objects": objects, "labels": labels}.items():
            if name in needs:
                self._arguments[name] = self._checked_input(name, values, needs[name])

    def score(self, predictions: Iterable[str | Text]) -> Scores:
        """Scores one system, given its text for each row. An empty text scores 0 and stays counted."""
        texts = self._references.texts_for_rows(predictions, "predictions")
        with on_device(self._device):
            measured = {implementation: measure(texts) for implementation, measure in self._prepared.items()}
        statistics: dict[str, Statistics] = {}
        signatures: dict[str, str] = {}
        for metric in self._entries:
            measurement = measured[metric.implementation]
            statistics |= {key: measurement.statistics[key] for key in metric.titles}
            signatures |= {key: self._signature(metric, key, measurement) for key in metric.titles}
        splits_words = any("tok" not in measurement.settings for measurement in measured.values())
        notes = [
            *self._references.notes(splits_words),
            *texts.notes(splits_words),
            *_empty_notes(texts, statistics.values()),
            *(note for measurement in measured.values() for note in measurement.notes),
        ]
        details = {key: rows for measurement in measured.values() for key, rows in measurement.details.items()}
        return replace(summarize([statistics], signatures, notes, self._references.ordered_digest), details=details)

    @cached_property
    def _prepared(self) -> dict[object, Callable[[Texts], Measurement]]:
        """Each implementation, with the arguments that the entries which name it ask for."""
        wanted: dict[Any, list[str]] = {}
        for metric in self._entries:
            wanted.setdefault(metric.implementation, []).extend([*metric.needs, *metric.options])
        prepared = {}
        for implementation, names in wanted.items():
            code = _load(implementation)
            arguments = {name: value for name, value in self._arguments.items() if name in names}
            prepared[implementation] = code(**arguments) if isinstance(code, type) else partial(code, **arguments)
        return prepared

    def _signature(self, metric: Metric, key: str, measurement: Measurement) -> str:
        references = self._references
        fields = {"tok": references.tokenizer, **({"plain": "yes"} if references.plain else {}), **measurement.settings}
        fields |= {**measurement.own_settings.get(key, {}), "rows": references.row_count}
        if "references" in metric.needs:
            fewest, most = references.per_row.min(), references.per_row.max()
            fields["refs"] = f"{fewest if fewest == most else f'{fewest}-{most}'}@{references.digest}"
        return "|".join([key, *(f"{name}:{value}" for name, value in fields.items()), f"tellmore:{__version__}"])

    def _checked_input(self, name: str, values: Iterable[Any] | None, metric: str) -> list[Any] | Texts:
        if values is None:
            raise InputError(f"the metric {metric!r} needs {name}, one for each row")
        items = self._references.one_for_each_row(values, name)
        if missing := [row for row, item in enumerate(items) if item is None]:
            raise InputError(f"the metric {metric!r} needs {name}; there is none for {self._references.named(missing)}")
        return self._references.texts_for_rows(items, name) if name == "contexts" else items


def scorer_for(rows: Sequence[Example | Prediction], metrics: Iterable[str], tokenizer: str, **options: Any) -> Scorer:
    """A scorer that takes its ids, references and other inputs from examples or predictions."""
    inputs: dict[str, Any] = {name: [getattr(row, field) for row in rows] for name, field in ROW_INPUTS.items()}
    return Scorer(metrics=metrics, tokenizer=tokenizer, ids=[row.id for row in rows], **inputs | options)


def metric_options() -> list[str]:
    """The keywords of `Scorer` that are for particular metrics."""
    return [*dict.fromkeys(name for metric in TABLE.values() for name in metric.options), "classifier"]


def _load(implementation: str | Callable[..., Any]) -> Callable[..., Any]:
    if callable(implementation):
        return implementation
    module, name = implementation.split(":")
    return getattr(import_module(module, __package__), name)


def _empty_notes(texts: Texts, statistics: Iterable[Statistics]) -> Iterator[str]:
    if empty := [row for row, text in enumerate(texts.strings) if not text.strip()]:
        all_zero = not any(part.rows[empty].any() for part in statistics)  # a registered metric may differ
        yield f"The prediction is empty in {texts.named(empty)}.{' It scores 0 and stays counted.' if all_zero else ''}"
