"""`corpus stats`: the analyses of Kreiss et al. (2022) for any pairs of descriptions and captions."""

import json
import logging
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from tellmore import __version__
from tellmore.corpus.statistics import measures
from tellmore.corpus.statistics.classifier import split_pairs, train_classifier
from tellmore.corpus.statistics.pairs import Corpus, CorpusLike, read_corpus
from tellmore.corpus.statistics.words import WordFrequencies, frequent_ngrams, table_1, words_of
from tellmore.report.corpus import MARK, render_corpus
from tellmore.runtime.devices import on_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import check_own, only_writer, remove_drafts, user_path, write_json, write_text
from tellmore.scoring import text_purpose
from tellmore.scoring.embeddings import DEFAULT_ENCODER, SentenceEncoder

FORMAT, KIND = 1, "tellmore-corpus-statistics"
RESULTS, REPORT, CLASSIFIER = "results.json", "report.html", "text_purpose"
_MIN_PAIRS = 20
_FEW_TEST_PAIRS = 100
_log = logging.getLogger(__name__)


def _paper_row(pairs: int, articles: int, *sizes: tuple[float, float, int]) -> dict[str, Any]:
    keys = ("words", "characters_per_word", "vocabulary")
    description, caption = (dict(zip(keys, values, strict=True)) for values in sizes)
    return {"pairs": pairs, "articles": articles, "description": description, "caption": caption}


# What Kreiss et al. (2022) report for Concadia, under the keys of our results.
PAPER = {
    "source": "Kreiss et al. 2022, Concadia",
    "table_1": {
        "train": _paper_row(77_534, 31_240, (14.53, 5.69, 54_893), (12.79, 6.07, 82_745)),
        "validation": _paper_row(9_693, 4_952, (14.57, 5.70, 16_800), (12.91, 6.10, 24_063)),
        "test": _paper_row(9_691, 4_951, (14.29, 5.71, 16_610), (12.67, 6.10, 23_650)),
        "all": _paper_row(96_918, 41_143, (14.51, 5.69, 63_884), (12.79, 6.07, 96_908)),
    },
    "jaccard_distance": 0.78,
    "ks_p_below": 0.0001,
    "proper_nouns_above": {"description": 0.15, "caption": 0.26},
    "coverage": {"caption": 0.91, "alt_text": 0.06},
    "accuracy": 0.793,
}


def corpus_statistics(
    corpus: CorpusLike,
    out: str | Path | None = None,
    *,
    description_column: str | None = None,
    caption_column: str | None = None,
    sentence_model: str = DEFAULT_ENCODER,
    seed: int = 0,
    device: str | None = None,
) -> dict[str, Any]:
    """Compares a corpus's descriptions with its captions, and trains a classifier that tells them apart.

    Returns the results as JSON values. `out` gets `results.json`, `report.html` and the folder `text_purpose`.

        corpus_statistics("pairs.csv", "stats", description_column="alt", caption_column="legend")["classifier"]

    Args:
        corpus: A folder in Concadia's layout, `"concadia"` for the published texts, a table or JSON file with two
            columns of texts, or `(description, caption)` pairs.
        seed: The seed for the bootstrap intervals, and for splitting a corpus that has none.
    """
    if seed < 0:
        raise InputError(f"the seed must not be below 0, and is {seed}")
    folder = None if out is None else user_path(out)
    with only_writer(folder) if folder else nullcontext(), on_device(device):
        if folder:
            _check_replaceable(folder)
        data = read_corpus(corpus, description_column, caption_column)
        columns = {"description_column": description_column, "caption_column": caption_column}
        results, classifier = _analyse(data, columns, SentenceEncoder(sentence_model), seed)
        if folder:
            _write(folder, results, classifier)
    return results


def _analyse(
    data: Corpus, columns: dict[str, str | None], encoder: SentenceEncoder, seed: int
) -> tuple[dict[str, Any], text_purpose.PurposeClassifier | None]:
    coverage = measures.read_coverage(data.folder, seed)
    texts = {"description": [pair.description for pair in data.pairs], "caption": [pair.caption for pair in data.pairs]}
    descriptions, captions = texts.values()
    count, embeddings = len(data.pairs), measures.embed([*descriptions, *captions], encoder)
    classifier, notes = _classifier(data, embeddings, encoder, seed)
    found = {
        "format": FORMAT,
        "kind": KIND,
        "settings": {
            "corpus": data.name,
            **columns,
            "sentence_model": {"name": encoder.name, "revision": encoder.revision},
            "seed": seed,
            "tellmore": __version__,
        },
        "notes": notes,
        "incomplete_rows": data.incomplete,
        "table_1": table_1(data.pairs),
        "embedding_similarity": measures.cosine_contrast(embeddings[:count], embeddings[count:], seed),
        "jaccard_distance": measures.jaccard_contrast(descriptions, captions, lambda text: text.lower().split(), seed),
        "jaccard_distance_of_words": measures.jaccard_contrast(descriptions, captions, words_of, seed),
        "classifier": classifier and classifier.training,
        "parts_of_speech": {kind: measures.parts_of_speech(part, seed) for kind, part in texts.items()},
        "bigrams": {kind: frequent_ngrams(part, 2, stop_words=False) for kind, part in texts.items()},
        "trigrams": {kind: frequent_ngrams(part, 3, stop_words=True) for kind, part in texts.items()},
        "word_frequencies": WordFrequencies.of(descriptions, captions),
        "coverage": coverage,
        "paper": PAPER,
    }
    return json.loads(json.dumps(found, default=asdict)), classifier


def _write(folder: Path, results: dict[str, Any], classifier: text_purpose.PurposeClassifier | None) -> None:
    page, model = render_corpus(results), folder / CLASSIFIER
    remove_drafts(folder / RESULTS, folder / REPORT, model / text_purpose.CONFIG, model / text_purpose.WEIGHTS)
    write_json(folder / RESULTS, results)
    write_text(folder / REPORT, page)
    if classifier:
        classifier.save(model)
    elif model.exists():
        _log.warning("%s is left from an earlier run, and was not trained on this corpus", model)


def _check_replaceable(folder: Path) -> None:
    """Refuses a folder in which a file that this command did not write would be replaced."""
    for path in (folder, folder / CLASSIFIER):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, where a folder was to be written")
    check_own(folder / RESULTS, KIND)
    check_own(folder / REPORT, MARK)
    check_own(config := folder / CLASSIFIER / text_purpose.CONFIG, text_purpose.KIND)
    if not config.exists():
        check_own(folder / CLASSIFIER / text_purpose.WEIGHTS, text_purpose.KIND)


def _classifier(
    data: Corpus, embeddings: np.ndarray, encoder: SentenceEncoder, seed: int
) -> tuple[text_purpose.PurposeClassifier | None, list[str]]:
    """The trained classifier, if the corpus is large enough, and notes on it for the report."""
    if len(data.pairs) < _MIN_PAIRS:
        return None, [f"No classifier was trained: that takes {_MIN_PAIRS} pairs or more."]
    splits = split_pairs(data.pairs, seed)
    if not (len(splits.train) and len(splits.validation)):
        return None, ["No classifier was trained: too few articles are left once some are held out."]
    _log.info("Training the classifier on %s pairs", f"{len(splits.train) + len(splits.validation):,}")
    texts = [pair.description for pair in data.pairs] + [pair.caption for pair in data.pairs]
    trained = train_classifier(texts, embeddings, splits, seed)
    classifier = text_purpose.PurposeClassifier(
        trained.weights, trained.bias, trained.idf, encoder, asdict(trained.accuracy)
    )
    note = f"The classifier was tested on only {len(splits.test)} pairs, so its accuracy is rough."
    return classifier, [note] if len(splits.test) < _FEW_TEST_PAIRS else []
