"""Tell-me-more for `datasets`. README.md beside this file is its card."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets

from tellmore.errors import InputError
from tellmore.records.tell_me_more import SOURCE, read_descriptions
from tellmore.storage import digest

_SPLITS = ("train", "validation", "test", "extra")


class TellMeMore(datasets.GeneratorBasedBuilder):
    VERSION = datasets.Version("1.0.0")

    def __init__(self, *, data_dir: str | Path | None = None, **options: Any) -> None:
        folder = None if data_dir is None else Path(data_dir).expanduser().resolve()
        self.rows = {} if folder is None else _rows_by_split(folder)
        # The rows name the cache, so an edited text or a newly added image never meets a stale copy.
        options |= {"data_dir": folder and str(folder), "hash": digest(self.rows)}
        super().__init__(**options)

    def _info(self) -> datasets.DatasetInfo:
        text = datasets.Value("string")
        features = {
            "image_id": text,
            "image": datasets.Image(),
            "sentences": datasets.List(text),
            "paragraph": text,
            "category": text,
        }
        return datasets.DatasetInfo(
            description="Five-sentence descriptions of rooms (Ilinykh, Zarrieß and Schlangen 2019).",
            features=datasets.Features(features),
            homepage="https://github.com/clp-research/image-description-sequences",
        )

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        if not self.rows:
            raise InputError(f"tell_me_more needs data_dir=FOLDER. {SOURCE}")
        names = dict.fromkeys(name for name in (*_SPLITS, *self.rows) if name in self.rows)
        return [datasets.SplitGenerator(name, {"split": name}) for name in names]

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, Any]]]:
        yield from enumerate(self.rows[split])


def _rows_by_split(folder: Path) -> dict[str, list[dict[str, Any]]]:
    rows: dict[str, list[dict[str, Any]]] = {}
    for example, category in read_descriptions(folder):
        (text,) = example.references
        row = {
            "image_id": example.id,
            "image": str(example.image) if example.image and example.image.is_file() else None,
            "sentences": text.sentences,
            "paragraph": text.string,
            "category": category,
        }
        rows.setdefault(str(example.split), []).append(row)
    return rows
