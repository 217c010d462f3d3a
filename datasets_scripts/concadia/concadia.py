"""Concadia for `datasets`. README.md beside this file is its card."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import PurePath

import datasets

from tellmore.records.published.concadia import RECORDS_FILE, concadia_images, read_concadia_records

from ..folder_builder import FolderBuilder, Row

_TEXT = datasets.Value("string")
_PLAIN_FIELDS = ("description", "caption", "context", "article_id", "source_url", "filename")


class Concadia(FolderBuilder):
    INFO = datasets.DatasetInfo(
        description="Wikipedia's images with their alt text, caption and paragraph (Kreiss et al. 2022).",
        homepage="https://github.com/elisakreiss/concadia",
        license="Texts: CC BY-SA, from Wikipedia. Images: each its own, from Wikimedia Commons",
        features=datasets.Features(
            {
                "image_id": _TEXT,
                "image": datasets.Image(),
                **dict.fromkeys(_PLAIN_FIELDS, _TEXT),
                "license": {"name": _TEXT, "url": _TEXT, "author": _TEXT},
            }
        ),
    )
    PUBLISHED_SPLITS = (("train", 77_534), ("validation", 9693), ("test", 9691))
    WHERE_IMAGES_GO = "Put resized.zip or resized/ in {folder}, or load the config 'text'"

    def _sources(self) -> Iterable[PurePath]:
        return [self.folder / RECORDS_FILE]

    def _images(self) -> Iterable[PurePath]:
        return concadia_images(self.folder).values()

    def _rows(self) -> Iterator[tuple[str, Row]]:
        for record in read_concadia_records(self.folder, images=self.has_images):
            row = {"image_id": record.id, "image": record.image, "license": record.license and asdict(record.license)}
            yield record.split, row | {name: getattr(record, name) for name in _PLAIN_FIELDS}
