"""The public sets of people's ratings, each as texts and as the columns of the table of agreement."""

import csv
import json
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any
from unicodedata import normalize

import numpy as np
from scipy.stats import kendalltau

from tellmore.records import Prediction, Text

SAMPLED_IMAGES = 200  # all 1,000 take five hours of one core without AVX-512
_EXPERT = "ratings/flickr8k_expert.jsonl"


@dataclass(frozen=True)
class Column:
    """Each pair has the index of its text (or of two texts), people's judgement, and the image that it is about."""

    texts: np.ndarray
    ratings: np.ndarray
    images: Sequence[str]
    agreement: Callable[[np.ndarray, np.ndarray], float]


Rated = tuple[list[Prediction], dict[str, Column]]


def tau_c(scores: np.ndarray, ratings: np.ndarray) -> float:
    return kendalltau(scores, ratings, variant="c", method="asymptotic").statistic


def pearson(scores: np.ndarray, ratings: np.ndarray) -> float:
    return np.corrcoef(scores, ratings)[0, 1]


def preference(scores: np.ndarray, ratings: np.ndarray) -> float:
    """The share of pairs of texts that the metric orders as people do. A tie counts half."""
    return float(np.mean(np.sign(scores[:, 0] - scores[:, 1]) * ratings + 1) / 2)


def _column(pairs: Sequence[tuple[Any, float, str]], agreement: Callable[..., float]) -> Column:
    texts, ratings, images = zip(*pairs, strict=True)
    return Column(np.array(texts), np.array(ratings), images, agreement)


def _lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def _each_rating(name: str, rows: list[dict[str, Any]], images: Path | None) -> Rated:
    texts = [
        Prediction(
            row["id"],
            Text(row["text"]),
            references=(*map(Text, row["references"]),),
            image=images and images / row["image"],
        )
        for row in rows
    ]
    pairs = [(at, rating, row.get("image", row["id"])) for at, row in enumerate(rows) for rating in row["ratings"]]
    return texts, {name: _column(pairs, tau_c)}


def flickr(data: Path) -> Rated:
    """Every text, for the metrics that need no image."""
    return _each_rating("Flickr8k", _lines(data / _EXPERT), None)


def flickr_sample(data: Path) -> Rated:
    """The texts of a random sample of the images, with those images."""
    rows = _lines(data / _EXPERT)
    images = sorted({row["image"] for row in rows})
    random.Random(0).shuffle(images)
    rows = [row for row in rows if row["image"] in images[:SAMPLED_IMAGES]]
    return _each_rating("Flickr8k sample", rows, data / "flickr8k/images")


def fleur(data: Path, texts: Sequence[Prediction]) -> np.ndarray:
    """The scores that FLEUR's authors published for Flickr8k's texts."""
    rows = _lines(data / "ratings/flickr8k_expert_fleur.jsonl")
    scores = {(row["image"], row["text"]): row["fleur"] for row in rows}
    images = {row["id"]: row["image"] for row in _lines(data / _EXPERT)}
    return np.array([scores[images[text.id], text.text.string] for text in texts])


def nebula(data: Path) -> Rated:
    return _each_rating("Nebula", _lines(data / "ratings/nebula.jsonl"), None)


def thumb(data: Path) -> Rated:
    rows, by_image = _lines(data / "ratings/thumb.jsonl"), defaultdict(list)
    references = {row["seg_id"]: (*map(Text, row["refs"]),) for row in _lines(data / "ratings/thumb_references.jsonl")}
    texts = [Prediction(row["seg_id"], Text(row["hyp"]), row["SYS"], references[row["seg_id"]]) for row in rows]
    columns = {
        f"THumB {name}": _column([(at, row[key], row["seg_id"]) for at, row in enumerate(rows)], pearson)
        for name, key in {"precision": "P", "recall": "R", "total": "human_score"}.items()
    }
    for at, row in enumerate(rows):
        by_image[row["seg_id"]].append(at)
    pairs = [
        (pair, lead, image)
        for image, own in by_image.items()
        for pair in combinations(own, 2)
        if (lead := np.sign(rows[pair[0]]["human_score"] - rows[pair[1]]["human_score"]))
    ]
    return texts, columns | {"THumB pairs": _column(pairs, preference)}


def context_matters(data: Path) -> Rated:
    """Both groups rated descriptions of the same 18 images. A text's ratings in one context are averaged."""
    sighted, blind = (
        list(csv.DictReader((data / f"ratings/context_matters_{group}.csv").read_text().splitlines(keepends=True)))
        for group in ("sighted", "blv")
    )
    paths = {normalize("NFC", path.name): path for path in (data / "ratings/context_matters_images").iterdir()}
    images = {row["img_id"]: paths[normalize("NFC", row["img_file"])] for row in sighted}
    places: dict[tuple[str, str, str], int] = {}
    columns = {}
    for name, rows, key in (("Sighted", sighted, "q_overall.postimg"), ("Blind and low-vision", blind, "q_overall")):
        ratings = defaultdict(list)
        for row in rows:
            ratings[row["img_id"], row["context"], row["description"]].append(float(row[key]))
        pairs = [
            (places.setdefault(item, len(places)), fmean(own), images[item[0]].name) for item, own in ratings.items()
        ]
        columns[name] = _column(pairs, pearson)
    texts = [
        Prediction(str(at), Text(text), image=images[image], context=context)
        for (image, context, text), at in places.items()
    ]
    return texts, columns


SETS = {read.__name__: read for read in (flickr, flickr_sample, nebula, thumb, context_matters)}
