"""Frozen encoders that are saved with a checkpoint, in the form that `bundled_models` reads back."""

import json
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from transformers.utils import PROCESSOR_NAME, cached_file

from .bundled_models import BUNDLED_KEY, is_folder

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_OTHER_FILES = (
    *("config.json", "preprocessor_config.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "sentencepiece.bpe.model", "spiece.model", "spm.model"),
)


def keep_encoders(folder: Path, section: str, sources: Mapping[str, str]) -> None:
    """Puts each model of `sources` beside the processor saved in `folder`, and points its `section` to them."""
    settings = json.loads((folder / PROCESSOR_NAME).read_bytes())
    for key, source in sources.items():
        is_local, files = Path(source).is_dir(), encoder_files(source)
        (folder / key).mkdir(exist_ok=True)
        for path in files:
            same_mode = path.stat().st_mode == (folder / PROCESSOR_NAME).stat().st_mode  # a link shares its mode
            _put(path, folder / key / path.name, link=not is_local and path.name in _WEIGHTS and same_mode)
        settings[section][key] = {BUNDLED_KEY: [f"{key}/{path.name}" for path in files]}
    # An encoder that is not in use has no copy, and its folder's path must not travel with the checkpoint.
    settings[section] = {key: value for key, value in settings[section].items() if not is_folder(value)}
    (folder / PROCESSOR_NAME).write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8", newline="\n")


def encoder_files(source: str) -> list[Path]:
    """Those of a folder or a Hub repository, with the weights first."""
    return _files(source) if Path(source).is_dir() else _downloaded_files(source)


def _files(source: str) -> list[Path]:
    def find(name: str) -> str | None:
        return cached_file(source, name, _raise_exceptions_for_missing_entries=False)

    weights = next(filter(None, map(find, _WEIGHTS)), None)
    if weights is None:
        raise ValueError(f"{source} has no {' or '.join(_WEIGHTS)}, so it cannot be saved with the checkpoint")
    return [Path(path) for path in (weights, *map(find, _OTHER_FILES)) if path]


_downloaded_files = lru_cache(_files)  # a run saves often, and should ask the Hub once


def _put(source: Path, target: Path, link: bool) -> None:
    """Downloaded weights never change, so a hard link lets any number of checkpoints share one copy."""
    if target.exists() and target.samefile(source):
        return
    target.unlink(missing_ok=True)  # never write through an earlier link
    if link:
        with suppress(OSError):
            os.link(source.resolve(), target)
            return
    shutil.copyfile(source, target)
