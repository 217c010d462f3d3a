"""The table of back ends, and loading a model through it. It imports no heavy library."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tellmore.backends.endpoint import ModelLike, Served
from tellmore.backends.interface import Backend, Capability, LoadedModel, ModelOptions
from tellmore.runtime.devices import on_device
from tellmore.runtime.errors import InputError, whole_product
from tellmore.runtime.pretrained import holds_model, revision
from tellmore.runtime.storage import name_to_load

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_SMALLEST_IMAGE = 32
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


@dataclass(frozen=True)
class BackendEntry:
    """A row of the table. `load` takes a model's name without its prefix, and `requires` names the modules it needs."""

    description: str
    load: Callable[[str, ModelOptions], LoadedModel]
    requires: Sequence[str] = ()


def _load_local(name: str, options: ModelOptions) -> LoadedModel:
    from tellmore.backends.loading import load_local

    return load_local(model_source(name), options)


_DEFAULT = "local"
BACKENDS = {
    _DEFAULT: BackendEntry("a checkpoint's folder, or a model on the Hub", _load_local, ("torch", "transformers")),
}


def register_backend(
    prefix: str, description: str, load: Callable[[str, ModelOptions], Backend], *, requires: Sequence[str] = ()
) -> None:
    """Adds a back end, which then serves every model named `PREFIX:NAME`. An earlier one of yours is replaced.

    Args:
        load: Makes the back end from NAME and the user's options. A `Backend` subclass that takes those two will do.
        requires: The modules that it needs. A missing one is named before anything is loaded.
    """
    if prefix == _DEFAULT or not re.fullmatch(r"[a-z][a-z0-9_-]+", prefix):  # one letter could be a Windows drive
        raise InputError(f"a back end's prefix is a lower-case word other than {_DEFAULT!r}, not {prefix!r}")

    def load_with_record(name: str, options: ModelOptions) -> LoadedModel:
        backend, full_name = load(name, options), f"{prefix}:{name}"
        record = {"revision": full_name, "precision": options.precision, "max_new_tokens": options.max_new_tokens}
        if backend.can(Capability.INSTRUCTIONS):
            prompt = default_prompt(options.sentences) if options.prompt is None else options.prompt
            record |= {"prompt": prompt, "sentences": options.sentences or None}
        elif options.prompt is not None:
            raise InputError(f"{full_name} follows no instructions, so it takes no prompt")
        return LoadedModel(full_name, backend, record | backend.record())

    BACKENDS[prefix] = BackendEntry(description, load_with_record, requires)


def load_model(
    name: ModelLike,
    *,
    prompt: str | None = None,
    sentences: int = 0,
    max_new_tokens: int | None = None,
    precision: str = "auto",
    device: str | None = None,
    keep_encodings: bool = False,
    max_image_size: int | None = None,
) -> LoadedModel:
    """Loads a checkpoint or run, an `AutoModelForImageTextToText` model, an adapter, or a registered `PREFIX:NAME`.

    A `Served` model and a pair of a loaded model and its processor are taken too. The precision `auto` is bf16 on
    hardware that has it. With `keep_encodings`, a chat model on a CPU caches the output of its vision tower for each
    image. `max_image_size` is the longest side to which a pretrained or served model's images are shrunk.
    """
    if max_image_size is not None and max_image_size < _SMALLEST_IMAGE:
        raise InputError(f"the largest image size is a side of at least {_SMALLEST_IMAGE} pixels, not {max_image_size}")
    options = ModelOptions(prompt, sentences, max_new_tokens, precision, keep_encodings, max_image_size)
    if isinstance(name, Served):
        from tellmore.backends.served import load_served

        return load_served(name, options)
    if isinstance(name, tuple):
        from tellmore.backends.loading import adopt

        return adopt(*name, options)
    prefix, rest = _split(name)
    if missing := [module for module in BACKENDS[prefix].requires if not find_spec(module)]:
        advice = whole_product() if prefix == _DEFAULT else ""
        raise InputError(f"{name}: the back end {prefix} needs {' and '.join(missing)} to be installed{advice}")
    with on_device(device):
        return BACKENDS[prefix].load(rest, options)


def backend_forms() -> str:
    """Lists the ways to name a model, for help and errors."""
    others = [f"{prefix}:NAME ({entry.description})" for prefix, entry in BACKENDS.items() if prefix != _DEFAULT]
    return ", or ".join([BACKENDS[_DEFAULT].description, *others])


def check_model(name: ModelLike) -> None:
    """Refuses a folder or a Hub name that is not a model's, without loading anything."""
    if source := local_name(name):
        source = model_source(source)
        if not Path(source).is_dir():
            revision(source)


def local_name(name: ModelLike) -> str | None:
    """Gives a model's folder or Hub name, or None if another back end serves it."""
    if isinstance(name, Served | tuple):
        return None
    prefix, rest = _split(name)
    return name_to_load(rest) if prefix == _DEFAULT else None


def _split(name: str | Path) -> tuple[str, str]:
    prefix, colon, rest = str(name).partition(":")
    return (prefix, rest) if colon and prefix in BACKENDS else (_DEFAULT, str(name))


def model_source(name: str) -> str:
    """Gives the folder or Hub name to load. A training run stands for its best checkpoint."""
    folder = Path(name := name_to_load(name))
    if folder.is_dir() and not holds_model(folder):
        if holds_model(folder / "best"):
            return str(folder / "best")
        raise InputError(f"{name}: there is no config.json, so this is not a model's folder")
    if folder.is_file():
        raise InputError(f"{name}: a model is a folder or a Hub name. For published weights, see `tellmore convert`")
    if not folder.exists() and (name.startswith((".", "/", "~")) or name.count("/") > 1):
        raise InputError(f"{name}: no such folder")
    if not folder.exists() and ":" in name:
        raise InputError(f"{name}: no such folder or back end. A model is {backend_forms()}")
    return name


def default_prompt(sentences: int, task: str = "Describe this image") -> str:
    """Gives the prompt that asks for this many sentences, or with 0 for any number."""
    if not sentences:
        return f"{task}."
    number = _NUMBERS[sentences - 1] if sentences <= len(_NUMBERS) else sentences
    return f"{task} in {number} {'sentences' if sentences > 1 else 'sentence'}."
