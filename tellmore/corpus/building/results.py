"""What a build finds, and how it is reported."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from tellmore.corpus.building.rules import Rule, Texts, tokens
from tellmore.pages.types import Credit

FORMAT, COUNTS_FILE = 1, "articles.json"


@dataclass(frozen=True)
class Origin:
    """Where an image came from. `page` is a URL, or a path below the folder of the pages."""

    image: str
    page: str
    file_page: str | None = None
    revision: int | None = None
    text_license: str | None = None


@dataclass(frozen=True)
class Entry:
    """A row of the corpus. Two entries that share one of their `identities` show the same image."""

    article_id: str
    filename: str
    texts: Texts
    origin: Origin
    license: Credit | None
    identities: frozenset[str]

    def to_json(self, split: str) -> dict[str, object]:
        return {
            "article_id": self.article_id,
            "filename": self.filename,
            "orig_filename": self.origin.image,
            **{name: {"raw": text, "tokens": tokens(text)} for name, text in asdict(self.texts).items()},
            "split": split,
            "source": asdict(self.origin),
            "license": self.license and asdict(self.license),
        }


@dataclass(frozen=True)
class ArticleCounts:
    """All but `kept` are counted before any rule. `incidental` images are in none of the other counts."""

    article_id: str
    source: str
    images: int
    with_caption: int
    with_alt: int
    with_both: int
    kept: int
    incidental: int


@dataclass(frozen=True)
class BuiltCorpus:
    """The result of `build_corpus`.

    `splits` and `dropped` count images. `skipped` has a message for each page or title that could not be read.
    """

    folder: Path
    articles: tuple[ArticleCounts, ...]
    splits: Mapping[str, int]
    dropped: Mapping[Rule, int]
    bound_to_train: int
    skipped: tuple[str, ...]

    @property
    def kept(self) -> int:
        return sum(self.splits.values())

    @property
    def images(self) -> int:
        return sum(article.images for article in self.articles)

    def to_json(self) -> dict[str, object]:
        return {
            "format": FORMAT,
            "images": self.images,
            "kept": self.kept,
            "dropped": {rule.value: count for rule, count in self.dropped.items()},
            "splits": dict(self.splits),
            "bound_to_train": self.bound_to_train,
            "skipped": list(self.skipped),
            "articles": [asdict(article) for article in self.articles],
        }

    def summary(self) -> str:
        incidental = sum(article.incidental for article in self.articles)
        rows = [
            (len(self.articles), "articles" if len(self.articles) != 1 else "article"),
            (self.images, f"images, not counting {incidental:,} in navigation or as icons" if incidental else "images"),
            *((count, f"dropped: {rule}") for rule, count in self.dropped.items()),
            (self.kept, "kept: " + ", ".join(f"{count:,} {split}" for split, count in self.splits.items())),
        ]
        width = max(len(f"{count:,}") for count, _ in rows)
        return "\n".join([*(f"{count:>{width},}  {label}" for count, label in rows), f"Written to {self.folder}"])
