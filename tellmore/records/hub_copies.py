"""Having `datasets` prepare a repository, on the Hub or in a folder, and finding that same copy without the Hub.

Without the Hub, the library takes the newest copy of any configuration. So a note in its cache names the files that
each request last got.
"""

import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tellmore.records.fields import split_name
from tellmore.records.files.text_files import read_json
from tellmore.runtime.errors import InputError, missing_library
from tellmore.runtime.offline import cached_if_unreachable
from tellmore.runtime.storage import digest, file_stamps, user_path, write_json

_log = logging.getLogger(__name__)
_WHOLE = "whole.json"
_SECONDS_TO_ASK = 3


class LoneSplit(dict[str, Any]):
    """What `load_split` fetched: a `Dataset` for each name of the split."""


def is_saved(folder: Path) -> bool:
    return (folder / "dataset_dict.json").is_file() or all(
        (folder / name).is_file() for name in ("state.json", "dataset_info.json")
    )


def is_absent(name: str) -> bool:
    """Whether the Hub says that it has no such data set, of which there is no copy here either."""
    try:
        from huggingface_hub import HfApi, constants
        from huggingface_hub.errors import RepositoryNotFoundError
    except ImportError as error:
        raise InputError(f"{name}: no such file or folder. To look on the Hub, {missing_library(error)}") from error

    if "datasets" in sys.modules:  # its cache may have been moved since, and asking it costs nothing more
        return False
    # `datasets` takes seconds to say where its cache is. It spells a copy's folder in its own way, one or two deep.
    cache = user_path(os.environ.get("HF_DATASETS_CACHE") or Path(constants.HF_HOME, "datasets"))
    if _letters(name) in {_letters(path.name) for depth in ("*", "*/*") for path in cache.glob(depth)}:
        return False
    try:
        HfApi().dataset_info(name, timeout=_SECONDS_TO_ASK, expand=["sha"])
    except Exception as error:  # `load` gives the cause of any other failure, such as a gated repository
        return type(error) is RepositoryNotFoundError
    return False


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def load(name: str, config: str | None) -> Any:
    """A saved data set as it is, and of a repository a `Dataset` for each split."""
    import datasets

    with _loading(name):
        if is_saved(Path(name)):
            return datasets.load_from_disk(name)
        if Path(name).is_dir():
            return _prepared(_builder(name, config, f"folder-{_files_digest(name, config)}"))
        note = _notes(name, config) / _WHOLE
        if _is_offline() and (copy := _noted(note)):
            return copy
        try:
            builder = _builder(name, config)
            if builder.name == "csv":
                builder = _builder(name, config, "na-as-text")
        except Exception as error:
            if copy := _noted_instead(name, note, _cause(error)):
                return copy
            raise
        if builder.name == "cache":
            return _noted_instead(name, note) or _librarys_copy(name, builder)
        parts = _prepared(builder)
        for notes in {note.parent, _notes(name, builder.config.name)}:  # the default can be asked for by its name too
            _note(notes / _WHOLE, parts)
            for older in notes.glob("one-split-*.json"):
                older.unlink(missing_ok=True)
        return parts


def load_split(name: str, config: str | None, wanted: Sequence[str]) -> LoneSplit | None:
    """The first of `wanted` that a data set on the Hub has, or None. No other split is fetched.

    `load_dataset(split=...)` fetches them all.
    """
    key = f"one-split-{digest(list(wanted))[:8]}"
    with _loading(name):
        note, builder = _notes(name, config) / f"{key}.json", None
        if _is_offline():
            return LoneSplit(_noted(note)) or None
        with suppress(Exception):  # `load` gives the cause
            builder = _builder(name, config, key)
        if builder is None or builder.name == "cache":
            return LoneSplit(_noted_instead(name, note)) or None
        files = builder.config.data_files
        fitting = ({split: some for split, some in files.items() if split_name(str(split)) == name} for name in wanted)
        chosen = next(filter(None, fitting), {})  # `val` and `dev` are one split
        if len(chosen) in (0, len(files)) or builder.name == "csv":
            return None
        builder.config.data_files = type(files)(chosen)
        _note(note, parts := _prepared(builder, verification_mode="no_checks"))  # the card lists every split
        return LoneSplit(parts)


def _cache() -> Path:
    import datasets

    return Path(datasets.config.HF_DATASETS_CACHE).expanduser()


def _builder(name: str, config: str | None, folder: str = "") -> Any:
    """A copy that differs from `load_dataset`'s gets a `folder` of its own, so that neither is taken for the other."""
    import datasets

    return datasets.load_dataset_builder(name, config, cache_dir=str(_cache() / folder) if folder else None)


def _prepared(builder: Any, **options: str) -> Any:
    if builder.name == "csv":
        builder.config.keep_default_na = False
    builder.download_and_prepare(**options)
    return builder.as_dataset()


def _files_digest(folder: str, config: str | None) -> str:
    """The library knows a folder by its name and card alone, and would miss an edit of its rows."""
    paths = [Path(file) for some in _builder(folder, config).config.data_files.values() for file in some]
    return digest([str(Path(folder).resolve()), file_stamps(paths)])


def _notes(name: str, config: str | None) -> Path:
    return _cache() / "last-read" / digest([name, config])


def _note(note: Path, parts: Mapping[str, Any]) -> None:
    """Paths are relative, so that the cache can move to another machine."""
    files = {split: [cache_file["filename"] for cache_file in part.cache_files] for split, part in parts.items()}
    write_json(note, {str(split): [os.path.relpath(file, _cache()) for file in some] for split, some in files.items()})


def _noted(note: Path) -> dict[str, Any]:
    """Nothing if there is no note, or if its copy has been removed."""
    from datasets import Dataset, DatasetInfo, concatenate_datasets

    noted = read_json(note) if note.is_file() else {}
    files = {split: [_cache() / file for file in some] for split, some in noted.items() if some}
    if not all(path.is_file() for some in files.values() for path in some):
        return {}
    return {
        split: concatenate_datasets(
            [Dataset.from_file(str(path), DatasetInfo.from_directory(str(path.parent))) for path in some]
        )
        for split, some in files.items()
    }


def _noted_instead(name: str, note: Path, cause: str = "") -> dict[str, Any]:
    if copy := _noted(note):
        _log.warning("%s cannot be fetched now, so the copy that was read last is used%s", name, cause and f": {cause}")
    return copy


def _librarys_copy(name: str, builder: Any) -> Any:
    """One that the user's own `load_dataset` left."""
    parts = _prepared(builder)
    lost = ". Cells such as NA are empty in it" if builder.info.builder_name == "csv" else ""
    _log.warning("%s cannot be fetched now, so its cached configuration %r is used%s", name, builder.config.name, lost)
    return parts


def _is_offline() -> bool:
    import datasets
    from huggingface_hub import is_offline_mode

    return bool(is_offline_mode() or datasets.config.HF_HUB_OFFLINE)


def _cause(error: Exception) -> str:
    from datasets.exceptions import DatasetGenerationError

    return str(error.__cause__ if isinstance(error, DatasetGenerationError) else error).strip()


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Keeps progress bars out of a log, waits for no absent Hub, and turns a failure into an `InputError`."""
    import datasets

    hides_bars = not sys.stderr.isatty() and not datasets.are_progress_bars_disabled()
    with cached_if_unreachable(name, "dataset"):
        try:
            if hides_bars:
                datasets.disable_progress_bars()
            yield
        except Exception as error:  # the library and its HTTP client raise many kinds
            cause = _cause(error)
            if "onfig" in cause and isinstance(error, ValueError):
                raise InputError(f"{name}: choose a configuration with --data-config. {cause}") from error
            if not Path(name).exists() and _is_offline():
                cause = "the Hub is out of reach, and the cache has no copy"
            what = "" if Path(name).exists() else "no such file or folder, and "
            raise InputError(f"{name}: {what}`datasets` cannot load it: {cause}") from error
        finally:
            if hides_bars:
                datasets.enable_progress_bars()
