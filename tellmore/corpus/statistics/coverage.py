"""Each article's share of images with a caption and with alt text, from the counts that `corpus build` leaves."""

from dataclasses import dataclass
from pathlib import Path

from tellmore.corpus.building.results import COUNTS_FILE, FORMAT
from tellmore.corpus.statistics.estimates import Distribution
from tellmore.records import fields
from tellmore.records.files.text_files import Row, check_format, read_json
from tellmore.runtime.errors import InputError


@dataclass(frozen=True)
class ArticleShares:
    article_id: str | None
    images: int
    caption: float
    alt_text: float


@dataclass(frozen=True)
class Coverage:
    """Every article that has an image weighs the same, as in the paper's Figure 5."""

    caption: Distribution
    alt_text: Distribution
    images: int
    articles_without_images: int
    articles: list[ArticleShares]


def read_coverage(folder: Path | None, seed: int) -> Coverage | None:
    """None for a corpus that came without counts."""
    if folder is None or not (path := folder / COUNTS_FILE).is_file():
        return None
    counts = read_json(path)
    if not isinstance(counts, dict) or not isinstance(counts.get("articles"), list):
        raise InputError(f"{path}: expected the counts of `tellmore corpus build`, with a list of 'articles'")
    check_format(path, counts.get("format"), FORMAT)
    rows = [
        Row(row if isinstance(row, dict) else {}, f"{path}, article {n}") for n, row in enumerate(counts["articles"], 1)
    ]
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
