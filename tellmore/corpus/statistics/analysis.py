"""`corpus stats`: the analyses of Kreiss et al. (2022) for any pairs of descriptions and captions."""

import json
import logging
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from tellmore import __version__
from tellmore.corpus.statistics.classifying import train_classifier
from tellmore.corpus.statistics.coverage import read_coverage
from tellmore.corpus.statistics.embedding import embed
from tellmore.corpus.statistics.pairs import Corpus, Source, read_corpus
from tellmore.corpus.statistics.paper import PAPER
from tellmore.corpus.statistics.similarity import cosine_contrast, jaccard_contrast
from tellmore.corpus.statistics.speech import parts_of_speech
from tellmore.corpus.statistics.splits import split_pairs
from tellmore.corpus.statistics.words import WordFrequencies, frequent_ngrams, table_1, words_of
from tellmore.report.corpus import MARK, render_corpus
from tellmore.runtime.errors import InputError
from tellmore.runtime.own_files import check_own
from tellmore.runtime.storage import only_writer, remove_drafts, user_path, write_json, write_text
from tellmore.scoring import text_purpose
from tellmore.scoring.embeddings import DEFAULT_ENCODER, SentenceEncoder

FORMAT, KIND = 1, "tellmore-corpus-statistics"
RESULTS, REPORT, CLASSIFIER = "results.json", "report.html", "text_purpose"
_FEWEST_TO_TRAIN = 20
_FEWEST_TO_TRUST = 100
_log = logging.getLogger(__name__)


def corpus_statistics(
    corpus: Source,
    out: str | Path | None = None,
    *,
    description_column: str | None = None,
    caption_column: str | None = None,
    sentence_model: str = DEFAULT_ENCODER,
    seed: int = 0,
    device: str | None = None,
) -> dict[str, Any]:
    """Returns the results as JSON values. `out` gets `results.json`, `report.html` and the folder `text_purpose`.

        corpus_statistics("pairs.csv", "stats", description_column="alt", caption_column="legend")["classifier"]

    Args:
        corpus: A folder in Concadia's layout, `"concadia"` for the published texts, a table or JSON file with two
            columns of texts, or `(description, caption)` pairs.
        seed: Of the intervals, and of the splits of a corpus that has none.
    """
    if seed < 0:
        raise InputError(f"the seed must not be below 0, and is {seed}")
    folder = None if out is None else user_path(out)
    with only_writer(folder) if folder else nullcontext():
        if folder:
            _check_replaceable(folder)
        data = read_corpus(corpus, description_column, caption_column)
        columns = {"description_column": description_column, "caption_column": caption_column}
        results, classifier = _analyse(data, columns, SentenceEncoder(sentence_model, device), seed)
        if folder:
            _write(folder, results, classifier)
    return results


def _analyse(
    data: Corpus, columns: dict[str, str | None], encoder: SentenceEncoder, seed: int
) -> tuple[dict[str, Any], text_purpose.PurposeClassifier | None]:
    coverage = read_coverage(data.folder, seed)
    texts = {"description": [pair.description for pair in data.pairs], "caption": [pair.caption for pair in data.pairs]}
    descriptions, captions = texts.values()
    embeddings = embed([*descriptions, *captions], encoder)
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
        "embedding_similarity": cosine_contrast(embeddings[: len(captions)], embeddings[len(captions) :], seed),
        "jaccard_distance": jaccard_contrast(descriptions, captions, lambda text: text.lower().split(), seed),
        "jaccard_distance_of_words": jaccard_contrast(descriptions, captions, words_of, seed),
        "classifier": classifier and classifier.training,
        "parts_of_speech": {kind: parts_of_speech(some, seed) for kind, some in texts.items()},
        "bigrams": {kind: frequent_ngrams(some, 2, stop_words=False) for kind, some in texts.items()},
        "trigrams": {kind: frequent_ngrams(some, 3, stop_words=True) for kind, some in texts.items()},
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
    """With what a reader should know about it."""
    if len(data.pairs) < _FEWEST_TO_TRAIN:
        return None, [f"No classifier was trained: that takes {_FEWEST_TO_TRAIN} pairs or more."]
    splits = split_pairs(data.pairs, seed)
    if not (len(splits.train) and len(splits.validation)):
        return None, ["No classifier was trained: too few articles are left once some are held out."]
    _log.info("Training the classifier on %s pairs", f"{len(splits.train) + len(splits.validation):,}")
    texts = [pair.description for pair in data.pairs] + [pair.caption for pair in data.pairs]
    trained = train_classifier(texts, embeddings, splits, seed)
    classifier = text_purpose.PurposeClassifier(
        trained.weights, trained.bias, trained.idf, encoder, asdict(trained.accuracy)
    )
    few = len(splits.test) < _FEWEST_TO_TRUST
    return classifier, [f"The classifier was tested on only {len(splits.test)} pairs, so its accuracy is rough."] * few
