"""`tellmore corpus build`."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from tellmore.corpus.building import rules
from tellmore.corpus.building.articles import Article, each_once, fetched_articles, saved_articles
from tellmore.corpus.building.folder import CorpusFolder
from tellmore.corpus.building.results import ArticleCounts, BuiltCorpus, Entry, Origin
from tellmore.corpus.building.rules import Rule, Texts
from tellmore.corpus.building.splits import SPLITS, assign_splits, bound_to_train
from tellmore.corpus.building.wikipedia import Wikipedia, api_address, plain_title, read_titles
from tellmore.pages import PageImage, find_pages
from tellmore.pages.addresses import absolute, file_name
from tellmore.pages.fetching import Fetcher, Fetching
from tellmore.pages.finding import Paths
from tellmore.pages.pictures import NoPicture, Pictures
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import digest, user_path

_log = logging.getLogger(__name__)
_WARNINGS = 10


def build_corpus(
    pages: Paths,
    out: str | os.PathLike[str],
    *,
    titles: str | Iterable[str] = (),
    titles_file: str | os.PathLike[str] | None = None,
    images: bool = True,
    size: int = 256,
    commons_only: bool = True,
    seed: int = 0,
    root: str | os.PathLike[str] | None = None,
    language: str = "en",
    api: str | None = None,
    fetching: Fetching | None = None,
    overwrite: bool = False,
) -> BuiltCorpus:
    """Builds a corpus of images with their descriptions, captions and contexts from pages or Wikipedia.

    Writes `wiki_split.json`, `resized/` and `articles.json`. Run again, it fetches only what it lacks.

    >>> corpus = build_corpus("saved-pages", "corpus")
    >>> load_dataset("concadia", data_dir=corpus.folder.resolve())

    Args:
        pages: HTML or Markdown files, and folders of them. May be empty where there are titles.
        titles: Articles to fetch from Wikipedia. `titles_file` has more, one a line.
        images: False writes the texts only, and neither opens nor fetches any image.
        commons_only: From Wikipedia's pages, keep only the images that are on Wikimedia Commons.
        root: The site's folder, outside which no image is read.
        api: The address of `api.php`, in place of that of the Wikipedia in `language`. If it is given, it is also
            asked for the licences of the images in saved Wikipedia pages.
        overwrite: Replace a `wiki_split.json` that was edited, or that no build wrote.
    """
    files, folder, fetching = find_pages(pages, root), CorpusFolder(user_path(out)), fetching or Fetching()
    given = [titles] if isinstance(titles, str) else [*titles]
    given += read_titles(user_path(titles_file)) if titles_file else []
    wanted, address = [*dict.fromkeys(filter(None, map(plain_title, given)))], api_address(language, api)
    if not files and not wanted:
        raise InputError("give saved pages, or Wikipedia's articles with --title or --titles")
    if folder.path.is_file():
        raise InputError(f"{out}: this is a file, and --out must be a folder")

    skipped: list[str] = []
    entries: list[Entry] = []
    counts = []
    with folder.claimed():
        if not overwrite:
            folder.check_replaceable()
        with Fetcher(fetching) as fetcher, progress("Reading articles", len(files) + len(wanted)) as advance:
            wikipedia = Wikipedia(address, fetcher, folder.downloads)
            curator = _Curator(folder, fetcher, size if images else None, commons_only)
            articles = chain(saved_articles(files, skipped), fetched_articles(wanted, wikipedia, skipped))
            for article in each_once(articles):
                kept = list(curator.entries(article))
                if article.file is None or (api and article.page.from_wikipedia):
                    kept = _licensed(kept, wikipedia)
                entries += kept
                counts.append(_count(article, len(kept)))
                advance(1)
        if not counts:
            raise InputError(f"there is no article to read. {skipped[0]}")

        splits, bound = assign_splits(entries, seed), bound_to_train(entries)
        sizes = Counter(splits[entry.article_id] for entry in entries)
        corpus = BuiltCorpus(
            folder=folder.path,
            articles=tuple(counts),
            splits={split: sizes[split] for split in SPLITS},
            dropped={rule: curator.dropped[rule] for rule in Rule},
            bound_to_train=sum(entry.article_id in bound for entry in entries),
            skipped=tuple(skipped),
        )
        folder.write(entries, splits, corpus)
    if folder.enlarged:
        _log.warning("these images were enlarged to over twice their size: %s", some_of(folder.enlarged, 3))
    _warn_about(corpus)
    return corpus


@dataclass
class _Curator:
    """Applies the rules, stores the images unless `size` is None, and counts what is dropped."""

    folder: CorpusFolder
    fetcher: Fetcher
    size: int | None
    commons_only: bool

    def __post_init__(self) -> None:
        self.dropped: Counter[Rule] = Counter()
        self._uses: Counter[str] = Counter()

    def entries(self, article: Article) -> Iterator[Entry]:
        pictures = Pictures(article.page, article.file, self.fetcher)
        for image in filter(_counts, article.page.images):
            verdict = rules.curate(image, from_wikipedia=article.page.from_wikipedia, commons_only=self.commons_only)
            result = verdict if isinstance(verdict, Rule) else self._entry(article, image, verdict, pictures)
            if isinstance(result, Rule):
                self.dropped[result] += 1
            else:
                yield result

    def _entry(self, article: Article, image: PageImage, texts: Texts, pictures: Pictures) -> Entry | Rule:
        if not image.addresses:
            return Rule.NO_PICTURE
        address, identity = _address(image, pictures)
        key = digest([article.id, identity])
        self._uses[key] += 1
        filename, identities = f"{digest([key, self._uses[key]])[:16]}.jpg", {identity}
        if self.size is not None:
            try:
                identities.add(self.folder.store_image(filename, image.addresses, pictures, self.size))
            except NoPicture as error:
                if self.dropped[Rule.NO_PICTURE] + self.dropped[Rule.NOT_FETCHED] < _WARNINGS:
                    place = f"{article.file.path}, line {image.line}" if article.file else article.id
                    _log.warning("%r: %s: %r", place, error, image.src)
                return Rule.NO_PICTURE if error.lasting else Rule.NOT_FETCHED
        file_page = image.file_page and absolute(image.file_page, article.page.url)
        origin = Origin(address, article.source, file_page, article.revision, article.page.text_license)
        return Entry(article.id, filename, texts, origin, image.license, frozenset(identities))


def _counts(image: PageImage) -> bool:
    return not image.incidental and image.kind != "graphic"


def _address(image: PageImage, pictures: Pictures) -> tuple[str, str]:
    """The image's source, which names no folder above the site's, and what all copies of the image have in common."""
    first = image.addresses[0]
    if first[:5].lower() == "data:":
        return image.src, digest(first)
    place = pictures.place(first)
    if isinstance(place, Path) and pictures.file:
        place = place.relative_to(pictures.file.root).as_posix().encode(errors="replace").decode()
    return str(place), f"Commons: {file_name(first)}" if rules.is_on_commons(image) else str(place)


def _licensed(entries: Sequence[Entry], wikipedia: Wikipedia) -> list[Entry]:
    try:
        licenses = wikipedia.licenses(file_name(entry.origin.image) for entry in entries)
    except InputError as error:
        _log.warning("the licences in %r are not recorded: %s", entries[0].article_id, error)
        return list(entries)
    return [replace(entry, license=licenses.get(file_name(entry.origin.image), entry.license)) for entry in entries]


def _count(article: Article, kept: int) -> ArticleCounts:
    images = list(filter(_counts, article.page.images))
    captioned, described = [bool(image.caption) for image in images], [bool((i.alt or "").strip()) for i in images]
    both = sum(map(min, captioned, described))
    others = len(article.page.images) - len(images)
    return ArticleCounts(article.id, article.source, len(images), sum(captioned), sum(described), both, kept, others)


def _warn_about(corpus: BuiltCorpus) -> None:
    if missed := corpus.dropped[Rule.NOT_FETCHED]:
        _log.warning("%d of the images could not be fetched. Run the same command again, or give --no-images", missed)
    if not corpus.kept:
        advice = ". --beyond-commons keeps images that are not known to be on Commons"
        _log.warning(
            "no image was kept, so the corpus is empty%s", advice if corpus.dropped[Rule.NOT_ON_COMMONS] else ""
        )
    elif empty := [split for split, count in corpus.splits.items() if not count]:
        _log.warning(
            "there is nothing in %s: an article stays in one split, and in train if it repeats an image or has a "
            "caption that equals its description",
            " or ".join(empty),
        )
