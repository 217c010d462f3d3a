"""The way in: references prepared once, and any number of systems scored against them."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from unicodedata import is_normalized

from tellmore import __version__
from tellmore.records.types import Text
from tellmore.runtime.errors import InputError, some_of
from tellmore.scoring import diversity
from tellmore.scoring.bleu import Bleu
from tellmore.scoring.cider import Cider, DocumentFrequencies
from tellmore.scoring.clip import DEFAULT_CLIP, LONG_TEXTS, ClipScore, ImageTextEncoder
from tellmore.scoring.embeddings import DEFAULT_ENCODER, EmbeddingSimilarity, SentenceEncoder
from tellmore.scoring.measurement import Measurement, Statistics
from tellmore.scoring.meteor import Meteor
from tellmore.scoring.rouge import RougeL
from tellmore.scoring.scores import Scores, summarize
from tellmore.scoring.texts import References, Texts, as_list
from tellmore.scoring.wmd import WordMovers
from tellmore.scoring.word_vectors import open_word_vectors

DEFAULT_METRICS = ("bleu", "meteor", "rouge_l", "cider")
WITHOUT_REFERENCES = frozenset(["clip_score", "distinct", "self_bleu", "repeated_sentences", "copied"])
_Metric = Callable[[Texts], Measurement]


class Scorer:
    """Scores predictions against one list of references for each row.

        scorer = Scorer([["A dog runs.", "A brown dog."], ["Two cats sleep."]], metrics=["bleu", "rouge_l"])
        scorer.score(["a dog runs", "two cats"]).corpus["rouge_l"]

    `ids` name rows in messages. `copied` needs `contexts`, and the CLIP scores need `images` (paths or PIL images), one
    for each row. A row's references may be an empty list if no chosen metric uses them. `word_vectors` is a word2vec or
    GloVe file. Models are loaded by the first call of `score`.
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
        document_frequencies: DocumentFrequencies | None = None,
        word_vectors: str | Path | None = None,
        sentence_model: str | SentenceEncoder = DEFAULT_ENCODER,
        clip_model: str = DEFAULT_CLIP,
        long_texts: str = "split",
    ) -> None:
        self.metrics = check_metrics(metrics)
        corpus = document_frequencies._corpus if document_frequencies else None
        if corpus is not None and corpus.tokenizer != tokenizer:
            raise InputError(f"the document frequencies use the tokenizer {corpus.tokenizer!r}, not {tokenizer!r}")
        self._references = References(
            references, tokenizer, ids, corpus, not WITHOUT_REFERENCES.issuperset(self.metrics)
        )
        self._frequencies, self._word_vectors, self._device = document_frequencies, word_vectors, device
        self._sentence_model, self._clip_model, self._long_texts = sentence_model, str(clip_model), long_texts
        if long_texts not in LONG_TEXTS:
            raise InputError(f"long_texts must be one of {some_of(LONG_TEXTS)}, not {long_texts!r}")
        if visual := [name for name in self.metrics if name in ("clip_score", "ref_clip_score")]:
            self._images = self._needed(images, "images", visual[0])
        if "copied" in self.metrics:
            self._contexts = self._references.texts_for_rows(self._needed(contexts, "contexts", "copied"), "contexts")

    def score(self, predictions: Iterable[str | Text]) -> Scores:
        """One text for each row. An empty one scores 0 and stays counted."""
        references = self._references
        texts = references.texts_for_rows(predictions, "predictions")
        statistics: dict[str, Statistics] = {}
        signatures: dict[str, str] = {}
        notes = [*self._reference_notes, *self._accent_notes(texts, range(len(texts)), "prediction")]
        if empty := [row for row, text in enumerate(texts.strings) if not text.strip()]:
            notes.append(f"The prediction is empty in {references.named(empty)}. It scores 0 and stays counted.")
        for name, metric in zip(self.metrics, self._prepared, strict=True):
            measurement = metric(texts)
            statistics |= measurement.statistics
            signatures |= {key: self._signature(name, key, measurement) for key in measurement.statistics}
            notes += measurement.notes
        return summarize([statistics], signatures, notes, references.ordered_digest)

    @cached_property
    def _prepared(self) -> list[_Metric]:
        return [_BUILDERS[name](self) for name in self.metrics]

    @cached_property
    def _reference_notes(self) -> list[str]:
        references = self._references
        rows = dict.fromkeys(references.row[place] for place, text in enumerate(references.tokenized) if not text)
        notes = [f"A reference in {references.named(rows)} has no words once it is tokenized."] if rows else []
        return notes + self._accent_notes(references, references.row.tolist(), "reference")

    def _accent_notes(self, texts: Texts, rows: Iterable[int], kind: str) -> list[str]:
        """The reference tools compare code points, so such texts are named and not changed."""
        found = dict.fromkeys(
            row for row, text in zip(rows, texts.strings, strict=True) if not is_normalized("NFC", text)
        )
        note = (
            f"A {kind} in {self._references.named(found)} is not in Unicode's form NFC, "
            "so an accented word in it may not match the same word elsewhere."
        )
        return [note] if found else []

    def _signature(self, metric: str, key: str, measurement: Measurement) -> str:
        references = self._references
        fewest, most = references.per_row.min(), references.per_row.max()
        fields = {
            "tok": references.tokenizer,
            **measurement.settings,
            "rows": references.row_count,
            "refs": f"{fewest if fewest == most else f'{fewest}-{most}'}@{references.digest}",
            "tellmore": __version__,
        }
        if metric in WITHOUT_REFERENCES:
            del fields["refs"]
        return "|".join([key, *(f"{name}:{value}" for name, value in fields.items())])

    def _needed(self, values: Iterable[Any] | None, name: str, metric: str) -> list[Any]:
        if values is None:
            raise InputError(f"the metric {metric!r} needs {name}, one for each row")
        items = self._references.one_for_each_row(values, name)
        if missing := [row for row, item in enumerate(items) if item is None]:
            raise InputError(f"the metric {metric!r} needs {name}; there is none for {self._references.named(missing)}")
        return items

    def _embedding_similarity(self) -> _Metric:
        model = self._sentence_model
        encoder = model if isinstance(model, SentenceEncoder) else SentenceEncoder(model, self._device)
        return EmbeddingSimilarity(self._references, encoder)

    @cached_property
    def _clip(self) -> ClipScore:
        encoder = ImageTextEncoder(self._clip_model, self._device)
        return ClipScore(self._references, self._images, encoder, self._long_texts)


_BUILDERS: dict[str, Callable[[Scorer], _Metric]] = {
    "bleu": lambda scorer: Bleu(scorer._references),
    "meteor": lambda scorer: Meteor(scorer._references),
    "rouge_l": lambda scorer: RougeL(scorer._references),
    "cider": lambda scorer: Cider(scorer._references, scorer._frequencies),
    "wmd": lambda scorer: WordMovers(scorer._references, open_word_vectors(scorer._word_vectors)),
    "embedding_similarity": Scorer._embedding_similarity,
    "clip_score": lambda scorer: partial(scorer._clip, with_references=False),
    "ref_clip_score": lambda scorer: partial(scorer._clip, with_references=True),
    "length_ratio": lambda scorer: partial(diversity.length_ratio, scorer._references),
    "distinct": lambda _: diversity.distinct,
    "self_bleu": lambda _: diversity.self_bleu,
    "repeated_sentences": lambda _: diversity.repeated_sentences,
    "copied": lambda scorer: partial(diversity.copied, scorer._contexts),
}
METRICS = tuple(_BUILDERS)


def check_metrics(metrics: Iterable[str]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(as_list(metrics, "metrics", 'as in ["bleu", "cider"]')))
    if unknown := [name for name in names if name not in METRICS]:
        raise InputError(f"there is no metric {some_of(unknown)}. Choose from {', '.join(METRICS)}")
    if not names:
        raise InputError(f"no metric is named. Choose from {', '.join(METRICS)}")
    return names
