"""The data sets that tellmore fetches from their authors, and the folders that they are kept in."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from tellmore.records.files.archives import count_files
from tellmore.records.published.concadia import IMAGE_ARCHIVE, IMAGE_FOLDER, RECORDS_FILE, count_records, is_concadia
from tellmore.records.published.tell_me_more import CAPTIONS, COUNTERS, SEQUENCES, SPLITS, is_tell_me_more
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import cache_root, user_path

_log = logging.getLogger(__name__)
_DRIVE = "https://drive.google.com/uc?export=download&id="
_GITHUB = "https://raw.githubusercontent.com/clp-research/image-description-sequences/HEAD/data/"


@dataclass(frozen=True)
class _RemoteFile:
    name: str
    url: str
    count: Callable[[Path], int]
    published_count: int | None = None
    image_folder: str | None = None  # an archive of images is not needed once this is there

    def is_in(self, folder: Path) -> bool:
        return any((folder / name).exists() for name in (self.name, self.image_folder) if name)

    def check(self, path: Path) -> None:
        """The authors publish no checksums, so the file is read to its end. They may still add to it."""
        count = self.count(path)
        if not count:
            raise InputError(f"{path}: it is empty")
        if self.published_count not in (None, count):
            _log.warning(f"{self.name} has {count:,} records, where the published one has {self.published_count:,}")


_FILES = {
    "concadia": (
        _RemoteFile(RECORDS_FILE, _DRIVE + "1kiTSiqk7y7JdHssXjoLwcOomC7lhb5k8", count_records, 96_918),
        _RemoteFile(IMAGE_ARCHIVE, _DRIVE + "1gDhVlOwcGcwBT5LWYwgn9xEElGlKVpFb", count_files, None, IMAGE_FOLDER),
    ),
    "tell_me_more": tuple(
        _RemoteFile(name, _GITHUB + name, COUNTERS[name], count)
        for name, count in ((SEQUENCES, 5702), (SPLITS, 5702), (CAPTIONS, 822))
    ),
}


def holds_dataset(name: str, folder: Path) -> bool:
    return {"concadia": is_concadia, "tell_me_more": is_tell_me_more}[name](folder)


def dataset_folder(name: str, data_dir: str | os.PathLike[str] | None = None) -> Path:
    """`data_dir` as an absolute path, or else the folder that `download_dataset` fills."""
    if name not in _FILES:
        raise InputError(f"tellmore has no data set {name!r}. Choose from {', '.join(_FILES)}")
    if data_dir is None:
        return (cache_root() / "datasets" / name).resolve()
    folder = user_path(data_dir).resolve()
    if not folder.is_dir():
        raise InputError(f"{data_dir}: no such folder")
    return folder


def download_dataset(name: str, *, images: bool = True, again: bool = False, offline: bool = False) -> Path:
    """Downloads the missing files of `"concadia"` or `"tell_me_more"`, and returns its folder in the cache.

    `images=False` fetches only the texts, and `again=True` replaces files that are there. With `offline=True` or
    `HF_HUB_OFFLINE=1` nothing is fetched. If `TELLMORE_DATA_MIRROR` is set, files come from `MIRROR/name/file`.

        examples = read_examples(download_dataset("tell_me_more"))
    """
    folder = dataset_folder(name)
    wanted = [file for file in _FILES[name] if images or not file.image_folder]
    if again or not all(file.is_in(folder) for file in wanted):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            _fetch(name, [file for file in wanted if again or not file.is_in(folder)], folder, offline)
    return folder


def _fetch(name: str, files: list[_RemoteFile], folder: Path, offline: bool) -> None:
    from huggingface_hub import is_offline_mode

    from tellmore.records.files.downloads import DownloadError, download

    mirror = os.environ.get("TELLMORE_DATA_MIRROR", "").rstrip("/")
    for index, file in enumerate(files):
        try:
            if offline or is_offline_mode():
                raise DownloadError("offline mode is on")
            download(f"{mirror}/{name}/{file.name}" if mirror else file.url, folder / file.name, file.check)
        except DownloadError as error:
            listed = "".join(f"\n  {lacking.name}  from {lacking.url}" for lacking in files[index:])
            texts_alone = "\nThe config 'text' needs no images." if any(file.image_folder for file in files) else ""
            raise InputError(
                f"{name}: cannot download {file.name}: {error}. Try again later, or get{listed}\n"
                f"and save under these names in {folder}, or in a folder that you pass as data_dir (--data-dir)."
                f"{texts_alone}"
            ) from error
