"""What both builders share: a folder that is given or downloaded, two configs, and a cache that is never stale."""

import abc
import json
import logging
import re
import zlib
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import PurePath
from typing import Any

import datasets

from tellmore.records.published.named_sets import dataset_folder, download_dataset
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest, file_stamps

_log = logging.getLogger("tellmore.datasets")
_USUAL_SPLITS = ("train", "validation", "test", "extra")
_ROWS_IN_A_SHARD = 1000

Row = dict[str, Any]


class FolderBuilder(datasets.GeneratorBasedBuilder):
    """A subclass states its columns, the files that it depends on, and its rows."""

    VERSION = datasets.Version("1.1.0")
    BUILDER_CONFIGS = (
        datasets.BuilderConfig("default", VERSION, description="The texts with their images"),
        datasets.BuilderConfig("text", VERSION, description="The texts alone; no image is downloaded or looked for"),
    )
    DEFAULT_CONFIG_NAME = "default"
    INFO: datasets.DatasetInfo
    PUBLISHED_SPLITS: tuple[tuple[str, int], ...]
    WHERE_IMAGES_GO: str

    def __init__(self, *, data_dir: str | PathLike[str] | None = None, **options: Any) -> None:
        self.set_name = self.__module__.rpartition(".")[2]
        if options.get("data_files") is not None:
            raise InputError(f"{self.set_name} takes data_dir=FOLDER, not data_files")
        config = options.get("config_name") or "default"
        if config not in self.builder_configs:
            raise InputError(f"{self.set_name} has no config {config!r}. Choose from {', '.join(self.builder_configs)}")
        self.has_images, self.is_downloaded = config != "text", data_dir is None
        self.folder = dataset_folder(self.set_name, data_dir)
        self.options = options | {"data_dir": None if data_dir is None else str(self.folder)}
        self._name_the_cache()
        if self.is_downloaded and self.info.splits is None:  # or asking for their names would download everything
            self.info.splits = datasets.SplitDict()
            for name, size in self.PUBLISHED_SPLITS:
                self.info.splits.add(datasets.SplitInfo(name, num_examples=size))

    @abc.abstractmethod
    def _sources(self) -> Iterable[Any]:
        """The files whose content shapes the rows."""

    @abc.abstractmethod
    def _images(self) -> Iterable[PurePath]:
        """The image files that are present."""

    @abc.abstractmethod
    def _rows(self) -> Iterator[tuple[str, Row]]:
        """Each row with its split. `image` is a path, whether the file exists or not."""

    def _name_the_cache(self) -> None:
        """An edited text or a newly added image changes the name, and so never meets a stale copy."""
        stamps = file_stamps(self._sources())
        images = sorted(map(str, self._images())) if self.has_images else []
        super().__init__(**self.options | {"hash": digest([stamps, images])})

    def download_and_prepare(self, *arguments: Any, **options: Any) -> None:
        if self.is_downloaded:
            again = options.get("download_mode") in ("force_redownload", datasets.DownloadMode.FORCE_REDOWNLOAD)
            offline = getattr(options.get("download_config"), "local_files_only", False)
            self._download(again=again, offline=offline)
            self._name_the_cache()
        super().download_and_prepare(*arguments, **options)

    def _download(self, *, again: bool = False, offline: bool = False) -> None:
        offline = offline or datasets.config.HF_HUB_OFFLINE
        download_dataset(self.set_name, images=self.has_images, again=again, offline=offline)

    def _info(self) -> datasets.DatasetInfo:
        info = self.INFO.copy()
        if not self.has_images:
            del info.features["image"]
        return info

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        # All reading happens here, in one pass: `datasets` would hide the message of an error raised later.
        if self.is_downloaded:
            self._download()
        splits = {name: _Shards() for name in _USUAL_SPLITS}
        missing = 0
        for split, row in self._rows():
            image = row.pop("image")
            if self.has_images:
                row["image"] = str(image) if image.is_file() else None
                missing += row["image"] is None
            if split not in splits:
                self._check_split_name(split)
                splits[split] = _Shards()
            splits[split].add(row)
        total = sum(shards.rows for shards in splits.values())
        if not total:
            raise InputError(f"{self.folder}: there are no records")
        if missing:
            advice = self.WHERE_IMAGES_GO.format(folder=self.folder)
            _log.warning(f"{self.set_name}: {missing:,} of {total:,} rows have None as their image. {advice}")
        return [datasets.SplitGenerator(name, {"shards": some.finish()}) for name, some in splits.items() if some.rows]

    def _check_split_name(self, name: str) -> None:
        if name == "all" or not re.fullmatch(r"\w+", name):
            raise InputError(f"{self.folder}: a split is named with letters, digits and _, and not 'all': {name!r}")

    def _generate_examples(self, shards: list[bytes]) -> Iterator[tuple[int, Row]]:
        yield from enumerate(row for shard in shards for row in json.loads(zlib.decompress(shard)))


class _Shards:
    """A split's rows, packed a thousand at a time. A stream holds them all, and a loader's workers share them out."""

    def __init__(self) -> None:
        self.rows = 0
        self._packed: list[bytes] = []
        self._open: list[Row] = []

    def add(self, row: Row) -> None:
        self.rows += 1
        self._open.append(row)
        if len(self._open) == _ROWS_IN_A_SHARD:
            self.finish()

    def finish(self) -> list[bytes]:
        if self._open:
            self._packed.append(zlib.compress(json.dumps(self._open).encode(), level=1))
            self._open = []
        return self._packed
