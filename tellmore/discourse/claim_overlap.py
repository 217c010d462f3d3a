"""Claim F1: a text's objects, attributes and relations, matched softly against those of its references."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tellmore.grounding.claims import Claim, claims_of, whole_statement
from tellmore.grounding.mentions import read_sentence
from tellmore.grounding.parsing import Sentences, parser_name
from tellmore.grounding.reading import ReadText
from tellmore.lexicon import colours_in, lexicon
from tellmore.records import Text
from tellmore.scoring.embeddings import SentenceEncoder, as_encoder
from tellmore.scoring.measurement import Measurement, Statistics, divide
from tellmore.scoring.texts import References, Texts

MATCHED_FROM = 0.6
"""A claim whose best match is weaker is listed as unmatched or missing. No score depends on it."""
_WITHOUT_THE_VALUE = 0.5  # to an encoder, a red towel is much like a blue one
_FUNCTION_WORDS = re.compile(r"^(there (is|are)|the image shows) |\b(the|an?|is|are) ")


@dataclass(frozen=True)
class _Unit:
    """What is matched: a claim in as few words as possible, or a whole sentence, which has no `claim`."""

    words: str
    values: frozenset[str]  # the colours and the number that it states
    claim: Claim | None = None


class ClaimF1:
    """Precision is the mean of each of the text's claims' best cosine with a claim of any reference.

    Recall is the same from each claim of each reference, so that what more references say counts more. Sentences count
    as claims too, since the parser misses some of what they say.
    """

    def __init__(self, references: References, sentence_model: str | SentenceEncoder) -> None:
        self._encoder = as_encoder(sentence_model)
        self._references = [
            [unit for units in row for unit in units] for row in references.by_row(self._units(references.given))
        ]

    def __call__(self, predictions: Texts) -> Measurement:
        precision, recall = np.zeros((2, len(predictions)))
        unmatched, missing = [], []
        for row, (own, theirs) in enumerate(zip(self._units(predictions.given), self._references, strict=True)):
            matches = self._matches(own, theirs)
            of_own, of_theirs = matches.max(axis=1, initial=0), matches.max(axis=0, initial=0)
            if own and theirs:
                precision[row], recall[row] = of_own.mean(), of_theirs.mean()
            unmatched.append(
                [
                    {"statement": claim.statement, "start": claim.focus[0], "end": claim.focus[1], "match": match}
                    for claim, match in _weak(own, of_own)
                ]
            )
            missing.append(list(dict.fromkeys(claim.statement for claim, _ in _weak(theirs, of_theirs))))
        values = {
            "claim_f1": divide(2 * precision * recall, precision + recall),
            "claim_precision": precision,
            "claim_recall": recall,
        }
        settings = {
            "tok": "model",
            "model": f"{self._encoder.name}@{self._encoder.revision[:8]}",
            "parser": parser_name().replace(" ", "@"),
            "lexicon": lexicon().digest[:8],
        }
        statistics = {key: Statistics.mean(rows) for key, rows in values.items()}
        return Measurement(statistics, settings, details={"unmatched": unmatched, "missing": missing})

    def _units(self, texts: Sequence[Text]) -> list[list[_Unit]]:
        readings = Sentences(read_sentence).of(texts)
        units = [_units_of(ReadText(*pair)) for pair in zip(texts, readings, strict=True)]
        self._encoder.encode([*{unit.words: None for some in units for unit in some}])  # in batches; it keeps them
        return units

    def _matches(self, own: Sequence[_Unit], theirs: Sequence[_Unit]) -> np.ndarray:
        """[own, theirs]. A colour or a count matches in full only what states the same one."""
        first, second = (self._encoder.encode(unit.words for unit in side) for side in (own, theirs))
        matches = np.clip(first @ second.T, 0, 1).astype(np.float64)
        differ = _lacks_value(own, theirs) | _lacks_value(theirs, own).T
        return np.where(differ, _WITHOUT_THE_VALUE * matches, matches)


def _units_of(text: ReadText) -> list[_Unit]:
    """Each distinct claim and sentence once, so that repeating a true one gains nothing."""
    units = [_unit(claim) for claim in claims_of(text) if claim.form != "statement"]
    units += [_Unit(whole_statement(reading.sentence).statement, frozenset()) for reading in text.readings]
    return list({unit.words: unit for unit in reversed(units)}.values())[::-1]


def _unit(claim: Claim) -> _Unit:
    words = _FUNCTION_WORDS.sub("", claim.statement.rstrip(".").lower())
    if claim.kind == "attribute" and len(claim.value.split()) == 1:
        words = f"{claim.value} {claim.things[0].name}".lower()
    values = {"colour": colours_in(claim.value), "count": frozenset([claim.value])}.get(claim.form, frozenset())
    return _Unit(words, values, claim)


def _lacks_value(stating: Sequence[_Unit], others: Sequence[_Unit]) -> np.ndarray:
    rows = {
        values: np.array([bool(values) and values.isdisjoint(other.values) for other in others], np.bool_)
        for values in {unit.values for unit in stating}
    }
    return np.array([rows[unit.values] for unit in stating], np.bool_).reshape(len(stating), len(others))


def _weak(units: Sequence[_Unit], matches: np.ndarray) -> list[tuple[Claim, float]]:
    """The claims without a good match, the weakest first."""
    pairs = [(unit.claim, float(match)) for unit, match in zip(units, matches, strict=True) if unit.claim]
    return sorted((pair for pair in pairs if pair[1] < MATCHED_FROM), key=lambda pair: pair[1])
