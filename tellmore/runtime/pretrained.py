"""Finds a pretrained model's revision, loads it quietly, and explains a failure to load it."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from tellmore.runtime.errors import InputError, first_line, missing_library
from tellmore.runtime.memory import enough_memory
from tellmore.runtime.offline import cached_if_unreachable
from tellmore.runtime.storage import digest, file_digest

ADAPTER_CONFIG, PROMPT_FILE = "adapter_config.json", "tellmore_prompt.json"
_MODEL_FILES = {".json", ".safetensors", ".bin", ".jinja", ".txt", ".model"}
VERBOSITY_VARIABLES = {
    "transformers": "TRANSFORMERS_VERBOSITY",
    "huggingface_hub": "HF_HUB_VERBOSITY",
    "datasets": "DATASETS_VERBOSITY",
}
_revisions: ContextVar[dict[str, str]] = ContextVar("revisions")


def holds_model(folder: Path) -> bool:
    """Whether a model or an adapter was saved into it."""
    return (folder / "config.json").is_file() or (folder / ADAPTER_CONFIG).is_file()


def model_file(name: str, file: str, certain: bool = False) -> Path | None:
    """A file of a model's folder or of its repository on the Hub, or None if it has none.

    Where neither the Hub nor its cache can tell, that is an error if the answer must be `certain`.
    """
    if (folder := Path(name)).is_dir():
        return folder / file if (folder / file).is_file() else None
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    with loading(name):
        try:
            return Path(hf_hub_download(name, file))
        except EntryNotFoundError as error:
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            is_denied = not isinstance(error, LocalEntryNotFoundError) or status in (403, 404)  # as mirrors answer
            if certain and not is_denied and try_to_load_from_cache(name, file) is None:
                raise InputError(f"{name}: the Hub does not say whether it has {file}. Try again online") from error
            return None


def revision(name: str, branch: str | None = None) -> str:
    """The commit of a Hub model or adapter, or a digest of the files of its folder."""
    folder = Path(name)
    if folder.is_dir():
        files = sorted(path for path in folder.iterdir() if path.suffix in _MODEL_FILES and path.is_file())
        return digest({path.name: file_digest(path) for path in files})
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    known, key = _revisions.get({}), f"{name}@{branch}"
    if key not in known:
        with loading(name):
            try:
                config: str | Path | None = hf_hub_download(name, "config.json", revision=branch)
            except EntryNotFoundError:
                if (config := model_file(name, ADAPTER_CONFIG)) is None:
                    raise
        known[key] = Path(str(config)).parent.name
    return known[key]


@contextmanager
def remembered_revisions() -> Iterator[None]:
    """Within one job, the Hub is asked once for each model's revision. The next job sees what was pushed since."""
    token = _revisions.set(_revisions.get({}))
    try:
        yield
    finally:
        _revisions.reset(token)


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Hides load reports, and the bars for reading and writing weights. A download keeps its bar.

    A verbosity that the user chose stays. This imports no library, so import those that the block uses before it.
    """
    with ExitStack() as undo:
        for library, variable in VERBOSITY_VARIABLES.items():
            log = logging.getLogger(library)
            if log.level == logging.WARNING and variable not in os.environ:
                log.setLevel(logging.ERROR)
                undo.callback(log.setLevel, logging.WARNING)
        if bars := sys.modules.get("transformers.utils.logging"):
            undo.callback(bars.set_tqdm_hook, bars.set_tqdm_hook(_hidden_bar))
        yield


def _hidden_bar(bar: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return bar(*arguments, **options | {"disable": True})


@contextmanager
def loading(name: str, kind: str = "model") -> Iterator[None]:
    """Keeps the libraries quiet, and turns a failure to find or read a model into an `InputError`."""
    from safetensors import SafetensorError

    try:
        with cached_if_unreachable(name), quiet_libraries(), enough_memory(f"It has no room for the {kind} {name}"):
            yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"{name}: cannot load this {kind}, since {missing_library(error)}") from error
    except (OSError, ValueError, RuntimeError, EOFError, UnpicklingError, SafetensorError) as error:
        unfound = isinstance(error, OSError) and not Path(name).is_dir()
        where = " It is not a folder here, so it was looked for on the Hub." if unfound else ""
        raise InputError(f"{name}: cannot load this {kind}.{where} {first_line(error)}") from error
