"""The folder of a corpus: the published layout, the counts, and what a stopped build has already fetched."""

import io
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from tellmore.corpus.building.results import FORMAT, BuiltCorpus, Entry
from tellmore.corpus.page_pictures import Pictures
from tellmore.errors import InputError, some_of
from tellmore.records.concadia import IMAGE_FOLDER, RECORDS_FILE
from tellmore.records.text_files import read_json
from tellmore.storage import digest, file_digest, new_file, write_json

_log = logging.getLogger(__name__)
COUNTS_FILE = "articles.json"


@dataclass(frozen=True)
class CorpusFolder:
    path: Path

    @property
    def downloads(self) -> Path:
        return self.path / ".downloads"

    def check_replaceable(self) -> None:
        """Only a corpus that a build wrote, and that nobody has edited since, is replaced without being asked for."""
        records, counts = self.path / RECORDS_FILE, self.path / COUNTS_FILE
        written = self._earlier().get("records_digest")
        if records.exists() and file_digest(records) != written:
            raise InputError(f"{records} was edited, or not written by a build. Give another --out, or --overwrite")
        if counts.exists() and written is None:
            raise InputError(f"{counts} was not written by a build. Give another --out, or --overwrite")

    def store_image(self, filename: str, addresses: Sequence[str], pictures: Pictures, size: int) -> str:
        """Writes the image, squashed to a square as Concadia's are, and returns a digest of it."""
        url = pictures.url(addresses[0]) if addresses else None
        kept = self.downloads / f"{digest([FORMAT, url, size])}.image" if url else None
        if kept and kept.is_file():
            content = kept.read_bytes()
        else:
            image, stream = pictures.open(addresses).resize((size, size), Image.Resampling.LANCZOS), io.BytesIO()
            image.info.clear()
            image.save(stream, "JPEG", quality=90)
            content = stream.getvalue()
            if kept:
                _write(kept, content)
        target = self.path / IMAGE_FOLDER / filename
        if not target.is_file() or target.read_bytes() != content:  # an untouched file keeps its cached features
            _write(target, content)
        return file_digest(target)

    def write(self, entries: Sequence[Entry], splits: Mapping[str, str], corpus: BuiltCorpus) -> None:
        earlier = {article["article_id"] for article in self._earlier().get("articles", ())}
        if gone := earlier - {article.article_id for article in corpus.articles}:
            _log.warning("this replaces the corpus in %s, which also had %s", self.path, some_of(sorted(gone), 3))
        rows = (json.dumps(entry.to_json(splits[entry.article_id]), ensure_ascii=False) for entry in entries)
        with new_file(self.path / RECORDS_FILE) as draft:
            with draft.open("w", encoding="utf-8", newline="\n") as file:
                file.write(f'{{"format": {FORMAT}, "images": [')
                file.writelines(f"{',' if index else ''}\n{row}" for index, row in enumerate(rows))
                file.write("\n]}\n")
            write_json(self.path / COUNTS_FILE, {**corpus.to_json(), "records_digest": file_digest(draft)})

    def _earlier(self) -> dict:
        try:
            counts = read_json(self.path / COUNTS_FILE)
        except InputError:
            return {}
        return counts if isinstance(counts, dict) and "records_digest" in counts else {}


def _write(path: Path, content: bytes) -> None:
    with new_file(path) as draft:
        draft.write_bytes(content)
