"""Metrics that describe texts and do not judge them: length, variety, repetition and copying.

Variety depends on all of a system's texts at once. Resampling the rows' own scores would understate how much it
varies, so intervals and tests use what the corpus would lose without each row (the jackknife).
"""

from dataclasses import dataclass, replace

import numpy as np

from tellmore.runtime.storage import digest
from tellmore.scoring.bleu import bleu, bleu_table
from tellmore.scoring.measurement import Measurement, Statistics, divide
from tellmore.scoring.ngrams import ORDERS, Counts, pair, unpair
from tellmore.scoring.texts import TOKENIZERS, References, Texts


def length_ratio(predictions: Texts, references: References) -> Measurement:
    """Words written, over the mean length of each row's references."""
    expected = np.add.reduceat(references.ngrams.lengths, references.starts) / references.per_row
    return Measurement({"length_ratio": Statistics.ratio(predictions.ngrams.lengths, expected)})


def distinct(predictions: Texts) -> Measurement:
    """Different n-grams over all n-grams, in all of a system's texts (Li et al. 2016).

    In a row's own score, an n-gram that the system uses k times counts 1/k.
    """
    statistics = {}
    for order, counts in enumerate(predictions.ngrams.counts, 1):
        shares = counts.count / np.bincount(counts.ngram, counts.count)[counts.ngram]
        parts, alone, wholes = (
            np.bincount(counts.text, values, len(predictions)) for values in (shares, shares == 1, counts.count)
        )
        effects = alone + (parts.mean() - alone.mean())
        statistics[f"distinct_{order}"] = replace(Statistics.ratio(effects, wholes), own=divide(parts, wholes))
    return Measurement(statistics)


def self_bleu(predictions: Texts) -> Measurement:
    """The mean BLEU-4 of each text, with all the system's other texts as its references (Zhu et al. 2018)."""
    if len(predictions) == 1:
        return Measurement(
            {"self_bleu": Statistics.mean([0.0])}, notes=("Self-BLEU is 0: it needs two texts or more to compare.",)
        )
    lengths, shared = predictions.ngrams.lengths, [_Matches.of(counts) for counts in predictions.ngrams.counts]
    closest = _closest_other(lengths)
    matches = [np.bincount(order.text, order.matched, len(lengths)) for order in shared]
    own = bleu(bleu_table(lengths, closest, matches), ORDERS)

    keys = [pair(order.text, order.partner) for order in shared]
    pairs = np.unique(np.concatenate([key[order.lost > 0] for key, order in zip(keys, shared, strict=True)]))
    text, partner = unpair(pairs)
    without = [
        matched[text] - np.bincount(np.searchsorted(pairs, key[order.lost > 0]), order.lost[order.lost > 0], len(pairs))
        for matched, key, order in zip(matches, keys, shared, strict=True)
    ]
    losses = own[text] - bleu(bleu_table(lengths[text], closest[text], without), ORDERS)
    support = np.bincount(partner, losses, len(lengths))  # what each text adds to the scores of the others
    return Measurement({"self_bleu": replace(Statistics.mean(own + (support - support.mean())), own=own)})


@dataclass(frozen=True, eq=False)
class _Matches:
    """How each n-gram of each text matches the system's other texts.

    `matched` is its count, clipped to the highest count in another text. `lost` is how much of that would go if the
    text `partner` were left out, which concerns only the two texts that have the n-gram most often.
    """

    text: np.ndarray
    matched: np.ndarray
    partner: np.ndarray
    lost: np.ndarray

    @classmethod
    def of(cls, counts: Counts) -> "_Matches":
        order = np.lexsort((-counts.count, counts.ngram))
        text, ngram, count = counts.text[order], counts.ngram[order], counts.count[order]
        next_count = np.where(np.diff(ngram, append=-1) == 0, np.roll(count, -1), 0)
        is_first = np.diff(ngram, prepend=-1) != 0
        second = np.flatnonzero(np.roll(is_first, 1) & ~is_first)
        partner, lost = np.zeros_like(text), np.zeros_like(count)
        partner[second], partner[second - 1] = text[second - 1], text[second]
        lost[second] = lost[second - 1] = count[second] - next_count[second]
        return cls(text, np.where(is_first, next_count, count), partner, lost)


def _closest_other(lengths: np.ndarray) -> np.ndarray:
    """For each text, the closest length among the other texts."""
    values, places, counts = np.unique(lengths, return_inverse=True, return_counts=True)
    padded = np.concatenate([[-np.inf], values, [np.inf]])
    below, above = padded[:-2], padded[2:]
    return np.where(counts > 1, values, np.where(values - below <= above - values, below, above))[places]


def repeated_sentences(predictions: Texts) -> Measurement:
    """The share of sentences that repeat an earlier sentence of the same text, word for word."""
    tokenize = TOKENIZERS[predictions.tokenizer]
    repeats, totals = [], []
    for text in predictions.given:
        sentences = [words for sentence in text.sentences if (words := tuple(tokenize(sentence).split()))]
        repeats.append(len(sentences) - len(set(sentences)))
        totals.append(len(sentences))
    return Measurement({"repeated_sentences": Statistics.ratio(repeats, totals)})


def copied(predictions: Texts, contexts: Texts) -> Measurement:
    """The share of a system's words that are also in the row's context."""
    shared, totals = [], []
    for text, context in zip(predictions.tokenized, contexts.tokenized, strict=True):
        words, given = text.split(), set(context.split())
        shared.append(sum(word in given for word in words))
        totals.append(len(words))
    return Measurement({"copied": Statistics.ratio(shared, totals)}, {"contexts": digest(sorted(contexts.strings))[:8]})
