"""What a decoder does to a text, apart from getting it right: length, variety, repetition and copying."""

import numpy as np

from tellmore.records.types import Text
from tellmore.scoring.bleu import bleu, bleu_table
from tellmore.scoring.measurement import Measurement, Statistics
from tellmore.scoring.ngrams import ORDERS, Counts
from tellmore.scoring.texts import TOKENIZERS, References, Texts


def length_ratio(references: References, predictions: Texts) -> Measurement:
    """Words written, over the mean length of each row's references."""
    expected = np.add.reduceat(references.ngrams.lengths, references.starts) / references.per_row
    return Measurement({"length_ratio": Statistics.ratio(predictions.ngrams.lengths, expected)})


def distinct(predictions: Texts) -> Measurement:
    """Different n-grams over all n-grams, in all of a system's texts (Li et al. 2016).

    An n-gram that occurs k times counts 1/k each time, so the rows' shares add up to the number of different ones.
    """
    statistics = {}
    for order, counts in enumerate(predictions.ngrams.counts, 1):
        shares = counts.count / np.bincount(counts.ngram, counts.count)[counts.ngram]
        parts, wholes = (np.bincount(counts.text, values, len(predictions)) for values in (shares, counts.count))
        statistics[f"distinct_{order}"] = Statistics.ratio(parts, wholes)
    return Measurement(statistics)


def self_bleu(predictions: Texts) -> Measurement:
    """The mean BLEU-4 of each text, with all the system's other texts as its references (Zhu et al. 2018)."""
    if len(predictions) == 1:
        return Measurement(
            {"self_bleu": Statistics.mean([0.0])}, notes=("Self-BLEU is 0: it needs two texts or more to compare.",)
        )
    ngrams = predictions.ngrams
    matches = [np.bincount(counts.text, _matched_elsewhere(counts), len(predictions)) for counts in ngrams.counts]
    table = bleu_table(ngrams.lengths, _closest_other(ngrams.lengths), matches)
    return Measurement({"self_bleu": Statistics.mean(bleu(table, ORDERS))})


def _matched_elsewhere(counts: Counts) -> np.ndarray:
    """Each count, clipped to the highest in another text. That changes only the highest count of each n-gram."""
    order = np.lexsort((-counts.count, counts.ngram))
    ngram, count = counts.ngram[order], counts.count[order]
    runner_up = np.where(np.diff(ngram, append=-1) == 0, np.roll(count, -1), 0)
    matched = np.empty_like(count)
    matched[order] = np.where(np.diff(ngram, prepend=-1) != 0, runner_up, count)
    return matched


def _closest_other(lengths: np.ndarray) -> np.ndarray:
    values, places, counts = np.unique(lengths, return_inverse=True, return_counts=True)
    padded = np.concatenate([[-np.inf], values, [np.inf]])
    below, above = padded[:-2], padded[2:]
    return np.where(counts > 1, values, np.where(values - below <= above - values, below, above))[places]


def repeated_sentences(predictions: Texts) -> Measurement:
    """The share of sentences that repeat an earlier sentence of the same text, word for word."""
    tokenize = TOKENIZERS[predictions.tokenizer]
    repeats, totals = [], []
    for text in predictions.given:
        sentences = [words for sentence in Text.of(text).sentences if (words := tuple(tokenize(sentence).split()))]
        repeats.append(len(sentences) - len(set(sentences)))
        totals.append(len(sentences))
    return Measurement({"repeated_sentences": Statistics.ratio(repeats, totals)})


def copied(contexts: Texts, predictions: Texts) -> Measurement:
    """The share of a system's words that are also in the row's context."""
    shared, totals = [], []
    for text, context in zip(predictions.tokenized, contexts.tokenized, strict=True):
        words, given = text.split(), set(context.split())
        shared.append(sum(word in given for word in words))
        totals.append(len(words))
    return Measurement({"copied": Statistics.ratio(shared, totals)})
