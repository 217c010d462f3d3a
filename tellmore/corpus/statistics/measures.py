"""The statistics that come with bootstrap intervals: similarity within pairs, parts of speech, and coverage."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import ks_2samp

from tellmore.corpus.building.results import COUNTS_FILE, FORMAT
from tellmore.features.cache import Cache
from tellmore.grounding.spacy_model import english
from tellmore.records import fields
from tellmore.records.files.text_files import Row, check_format, read_json
from tellmore.runtime.errors import InputError
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import digest
from tellmore.scoring import intervals
from tellmore.scoring.embeddings import SentenceEncoder
from tellmore.scoring.measurement import Statistics
from tellmore.scoring.scores import summarize
from tellmore.scoring.significance import derangement

_BINS = 40
_CHUNK = 1024  # texts in one entry of the cache
_WORD_CLASSES = {
    "proper_nouns": ("NNP", "NNPS"),
    "nouns": ("NN", "NNS"),
    "adjectives": ("JJ", "JJR", "JJS"),
    "verbs": ("VB", "VBD", "VBG", "VBN", "VBP", "VBZ"),
    "pronouns": ("PRP", "PRP$"),
    "determiners": ("DT",),
}


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% percentile interval over 1,000 bootstrap samples of the rows."""

    mean: float
    interval: tuple[float, float]


def estimate(statistics: Sequence[Statistics], seed: int) -> list[Estimate]:
    """Estimates several statistics of the same rows, from the same bootstrap samples."""
    named = {str(index): statistic for index, statistic in enumerate(statistics)}
    scores = summarize([named], dict.fromkeys(named, ""), (), "")
    return [Estimate(scores.corpus[name], interval) for name, interval in intervals(scores, seed).items()]


@dataclass(frozen=True)
class Distribution(Estimate):
    """An estimate with a histogram of the values, in equal bins over `range`."""

    range: tuple[float, float]
    histogram: list[int]

    @classmethod
    def of(cls, values: ArrayLike, limits: tuple[float, float], seed: int) -> "Distribution":
        (mean,) = estimate([Statistics.mean(values)], seed)
        counts = np.histogram(np.clip(values, *limits), _BINS, limits)[0]
        return cls(mean.mean, mean.interval, limits, counts.tolist())


@dataclass(frozen=True)
class Contrast:
    """Matched against shuffled pairs, with a two-sample Kolmogorov-Smirnov test. A p-value that underflows is 0."""

    matched: Distribution
    shuffled: Distribution
    ks_statistic: float
    ks_p: float

    @classmethod
    def of(cls, matched: np.ndarray, shuffled: np.ndarray, limits: tuple[float, float], seed: int) -> "Contrast":
        test = ks_2samp(matched, shuffled)
        own, other = (Distribution.of(values, limits, seed) for values in (matched, shuffled))
        return cls(own, other, float(test.statistic), float(test.pvalue))


def embed(texts: Sequence[str], encoder: SentenceEncoder) -> np.ndarray:
    """Sentence embeddings as unit vectors, [N, D]. They are most of the work, so they are cached as they are made."""
    cache = Cache("sentence-embeddings", {"model": encoder.name, "revision": encoder.revision})
    distinct = sorted(set(texts), key=lambda text: (len(text), text))  # texts of one length need no padding
    parts = []
    with progress("Embedding texts", len(distinct)) as advance:
        # The longest first, so that the memory which each batch frees is large enough for the next.
        for start in reversed(range(0, len(distinct), _CHUNK)):
            chunk = distinct[start : start + _CHUNK]
            if (vectors := cache.read_array(key := digest(chunk))) is None:
                cache.write_array(key, vectors := encoder.encode(chunk))
            parts.append(vectors)
            advance(len(chunk))
    rows = {text: row for row, text in enumerate(distinct)}
    return np.concatenate(parts[::-1])[[rows[text] for text in texts]]


def cosine_contrast(descriptions: np.ndarray, captions: np.ndarray, seed: int) -> Contrast:
    """Contrasts the cosine similarity of embeddings, which must be unit vectors."""
    others = captions[derangement(len(captions))]
    matched, shuffled = (np.einsum("nd,nd->n", descriptions, side) for side in (captions, others))
    lowest = min(0.0, float(np.floor(4 * min(matched.min(), shuffled.min())) / 4))
    return Contrast.of(matched, shuffled, (lowest, 1.0), seed)


def jaccard_contrast(
    descriptions: Sequence[str], captions: Sequence[str], tokens: Callable[[str], list[str]], seed: int
) -> Contrast:
    """Contrasts the Jaccard distance between the two texts' sets of tokens."""

    def distance(description: str, caption: str) -> float:
        first, second = set(tokens(description)), set(tokens(caption))
        return len(first ^ second) / (len(first | second) or 1)

    others = [captions[index] for index in derangement(len(captions))]
    matched, shuffled = (np.array(list(map(distance, descriptions, side))) for side in (captions, others))
    return Contrast.of(matched, shuffled, (0.0, 1.0), seed)


@dataclass(frozen=True)
class PartsOfSpeech:
    """Shares of all tokens, by word class (the paper's Figure 7, and determiners) and by Penn Treebank tag."""

    groups: dict[str, Estimate]
    tags: dict[str, float]


def parts_of_speech(texts: Sequence[str], seed: int) -> PartsOfSpeech:
    totals, lengths, in_groups = Counter[str](), [], []
    for tags in _tags(texts):
        totals.update(tags)
        lengths.append(len(tags))
        in_groups.append([sum(tag in group for tag in tags) for group in _WORD_CLASSES.values()])
    shares = [Statistics.ratio(counts, lengths) for counts in zip(*in_groups, strict=True)]
    groups = dict(zip(_WORD_CLASSES, estimate(shares, seed), strict=True))
    return PartsOfSpeech(groups, {tag: count / totals.total() for tag, count in totals.most_common()})


def _tags(texts: Sequence[str]) -> Iterator[list[str]]:
    """Each text's part-of-speech tags. They are cached as they are made, so that a stopped job keeps them."""
    nlp = english()
    cache = Cache("parts-of-speech", {key: nlp.meta[key] for key in ("name", "version")})
    others = [name for name in nlp.pipe_names if name not in ("tok2vec", "tagger")]
    with progress("Tagging parts of speech", len(texts)) as advance:
        for start in range(0, len(texts), _CHUNK):
            chunk = texts[start : start + _CHUNK]
            if (tagged := cache.read_json(key := digest(chunk))) is None:
                documents = nlp.pipe(chunk, disable=others, batch_size=128)
                tagged = [" ".join(token.tag_ for token in doc if not token.is_space) for doc in documents]
                cache.write_json(key, tagged)
            yield from map(str.split, tagged)
            advance(len(chunk))


@dataclass(frozen=True)
class ArticleShares:
    article_id: str | None
    images: int
    caption: float
    alt_text: float


@dataclass(frozen=True)
class Coverage:
    """The share of an article's images with each kind of text. Articles weigh equally, as in the paper's Figure 5."""

    caption: Distribution
    alt_text: Distribution
    images: int
    articles_without_images: int
    articles: list[ArticleShares]


def read_coverage(folder: Path | None, seed: int) -> Coverage | None:
    """Reads the counts that `corpus build` leaves in the folder. None for a corpus without them."""
    if folder is None or not (path := folder / COUNTS_FILE).is_file():
        return None
    counts = read_json(path)
    if not isinstance(counts, dict) or not isinstance(counts.get("articles"), list):
        raise InputError(f"{path}: expected the counts of `tellmore corpus build`, with a list of 'articles'")
    check_format(path, counts.get("format"), FORMAT)
    numbered = enumerate(counts["articles"], 1)
    rows = [Row(row if isinstance(row, dict) else {}, f"{path}, article {number}") for number, row in numbered]
    articles = [shares for row in rows if (shares := _shares(row))]
    if not articles:
        return None
    return Coverage(
        Distribution.of([article.caption for article in articles], (0.0, 1.0), seed),
        Distribution.of([article.alt_text for article in articles], (0.0, 1.0), seed),
        sum(article.images for article in articles),
        len(rows) - len(articles),
        articles,
    )


def _shares(row: Row) -> ArticleShares | None:
    images, captioned, with_alt = (_count(row, key) for key in ("images", "with_caption", "with_alt"))
    if max(captioned, with_alt) > images:
        raise row.error(f"it has {images} images, yet {max(captioned, with_alt)} with a text")
    if not images:
        return None
    return ArticleShares(fields.name_field(row, "article_id"), images, captioned / images, with_alt / images)


def _count(row: Row, key: str) -> int:
    value = row.values.get(key)
    if type(value) is not int or value < 0:
        raise row.error(f"{key!r} must be a count, not {value!r:.40}")
    return value
