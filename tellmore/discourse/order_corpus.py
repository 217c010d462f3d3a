"""The paragraphs that a score for sentence order is fitted on."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tellmore.discourse.sentence_order import SentenceOrder
from tellmore.records import Data, Example, Text, read_examples
from tellmore.runtime.errors import InputError


def fit_sentence_order(corpus: Any, data_dir: str | Path | None = None) -> SentenceOrder:
    """Fits the model that scores a text's order of sentences.

    From paragraphs, each a string or a list of sentences, or from data as `read_examples` takes it.

    Of data that has a train split, only that split's references are used. A `SentenceOrder` is returned as it is.
    """
    if isinstance(corpus, SentenceOrder):
        return corpus
    if not isinstance(corpus, str | os.PathLike | Data) and not hasattr(corpus, "column_names"):
        corpus = list(corpus)
        if not any(isinstance(row, dict | Example) for row in corpus):
            return SentenceOrder(corpus)
    examples = read_examples(corpus, data_dir)
    try:
        return SentenceOrder(
            training_paragraphs(examples) or [text for example in examples for text in example.references]
        )
    except InputError as error:
        raise InputError(f"{Data.of(corpus)}: {error}") from error


def training_paragraphs(examples: Sequence[Example], judged: Sequence[Example] = ()) -> list[Text]:
    """Those of the train split, less the rows that are to be judged: a fit flatters what it has seen."""
    seen = {example.id for example in judged}
    rows = (example for example in examples if example.split == "train" and example.id not in seen)
    return [text for row in rows for text in row.references if len(text.spans) > 1]
