"""The folder of a corpus: the published layout, the counts, and what a stopped build has already done."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from tellmore.corpus.building.results import COUNTS_FILE, FORMAT, BuiltCorpus, Entry
from tellmore.pages.pictures import Pictures, standard_thumbnail
from tellmore.records.files.text_files import check_format, read_json
from tellmore.records.published.concadia import IMAGE_FOLDER, RECORDS_FILE
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.images import plain_jpeg
from tellmore.runtime.storage import digest, drafts_in, file_digest, new_file, only_writer, remove_drafts, write_bytes

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CorpusFolder:
    """The files of a build. `enlarged` collects the images that were stored at over twice their own size."""

    path: Path
    enlarged: list[str] = field(default_factory=list)

    @property
    def downloads(self) -> Path:
        return self.path / ".downloads"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps a second build out, and removes the files that a killed one left unfinished."""
        with only_writer(self.path):
            remove_drafts(self.path / RECORDS_FILE, self.path / COUNTS_FILE)
            for draft in (*drafts_in(self.path / IMAGE_FOLDER), *drafts_in(self.downloads)):
                draft.unlink()
            yield

    def check_replaceable(self) -> None:
        """Only a corpus that a build wrote, and that nobody has edited since, is replaced without being asked for."""
        records, counts = self.path / RECORDS_FILE, self.path / COUNTS_FILE
        earlier = self._earlier()
        try:
            check_format(counts, earlier.get("format"), FORMAT)
        except InputError as error:
            raise InputError(f"{error}, or give another --out, or --overwrite") from error
        written = earlier.get("records_digest")
        if records.exists() and file_digest(records) != written:
            raise InputError(f"{records} was edited, or not written by a build. Give another --out, or --overwrite")
        if counts.exists() and written is None:
            raise InputError(f"{counts} was not written by a build. Give another --out, or --overwrite")

    def store_image(self, filename: str, addresses: Sequence[str], pictures: Pictures, size: int) -> str:
        """Writes the image, squashed to a square as Concadia's are, and returns a digest of it."""
        url = pictures.url(addresses[0])
        source = standard_thumbnail(url, size) if url else pictures.key(addresses)
        kept, target = self.downloads / f"{digest([FORMAT, source, size])}.image", self.path / IMAGE_FOLDER / filename
        if not kept.is_file():
            image = pictures.open(addresses, size)
            if 2 * max(image.size) < size:
                self.enlarged.append(filename)
            write_bytes(kept, plain_jpeg(image.resize((size, size), Image.Resampling.LANCZOS), size, quality=90))
        content = kept.read_bytes()
        if not target.is_file() or target.read_bytes() != content:  # an untouched file keeps its cached features
            write_bytes(target, content)
        return file_digest(target)

    def write(self, entries: Sequence[Entry], splits: Mapping[str, str], corpus: BuiltCorpus) -> None:
        with suppress(KeyError, TypeError):  # --overwrite replaces counts of any shape
            earlier = {article["article_id"] for article in self._earlier()["articles"]}
            if gone := earlier - {article.article_id for article in corpus.articles}:
                _log.warning("this replaces the corpus in %s, which also had %s", self.path, some_of(sorted(gone), 3))
        rows = (json.dumps(entry.to_json(splits[entry.article_id]), ensure_ascii=False) for entry in entries)
        with new_file(self.path / RECORDS_FILE) as draft, new_file(self.path / COUNTS_FILE) as counts:
            with draft.open("w", encoding="utf-8", newline="\n") as file:
                file.write(f'{{"format": {FORMAT}, "images": [')
                file.writelines(f"{',' if index else ''}\n{row}" for index, row in enumerate(rows))
                file.write("\n]}\n")
            text = json.dumps({**corpus.to_json(), "records_digest": file_digest(draft)}, indent=1, ensure_ascii=False)
            counts.write_text(text + "\n", encoding="utf-8", newline="\n")
            # After a kill between the two renames, old records beside new counts would pass for edited ones.
            (self.path / RECORDS_FILE).unlink(missing_ok=True)

    def _earlier(self) -> dict:
        try:
            counts = read_json(self.path / COUNTS_FILE)
        except InputError:
            return {}
        return counts if isinstance(counts, dict) and "records_digest" in counts else {}
