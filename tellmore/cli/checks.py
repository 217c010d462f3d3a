"""Refuses a mistyped path or name before a command imports its large libraries, which takes seconds.

A check refuses only what is surely wrong. The job itself checks the rest, and all of it when it is called from Python.
"""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

from tellmore.backends.interface import check_precision
from tellmore.backends.models import check_model, local_name, model_source
from tellmore.cli.options import names
from tellmore.decoding.decoders import Decoder
from tellmore.grounding.linker_table import linker_entry
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import revision
from tellmore.runtime.storage import name_to_load, user_path
from tellmore.scoring.catalogue import check_metrics

Arguments = Mapping[str, Any]
_Check = Callable[[str, Arguments], object]
_USUAL_DEVICES = ("cpu", "cuda", "mps", "auto")
_OTHER_DEVICES = ("xpu", "hpu", "npu", "ipu", "gcu", "musa")


def _exists(kind: str) -> _Check:
    def check(path: str, _: Arguments) -> None:
        if not user_path(path).exists():
            raise InputError(f"{user_path(path)}: no such {kind}")

    return check


def _data(name: str, given: Arguments) -> None:
    from tellmore.records.sources import check_source

    check_source(name, given.get("data_dir"))


def _publishable(name: str, given: Arguments) -> None:
    from tellmore.hub.sources import check_known

    check_known(name, given.get("data_dir"))


def _recipe(package: str) -> _Check:
    def check(name: str, given: Arguments) -> None:
        from tellmore.training.recipe_files import recipe_values

        start = recipe_values(name, given.get("overrides") or (), package).get("start_from")
        if start and isinstance(start, str):
            check_model(start)

    return check


def _model(name: str, given: Arguments) -> None:
    if not (given.get("endpoint") or given.get("judge_endpoint")):
        check_model(name)


def _drafting_model(name: str, given: Arguments) -> None:
    """The Hub is not asked, since a site may need no draft. A review goes on without drafts if its model fails."""
    is_unused = any(map(given.get, ("endpoint", "check", "review", "apply", "undo", "export", "table")))
    if not is_unused and (source := local_name(name)):
        model_source(source)


def _frozen_model(name: str, _: Arguments) -> None:
    if name != "none" and not user_path(name).is_dir():
        revision(name_to_load(name))


def _device(name: str, _: Arguments) -> None:
    """Plug-ins add kinds of device, so only one that is nearly a usual name is refused."""
    kind = name.partition(":")[0]
    if kind not in (*_USUAL_DEVICES, *_OTHER_DEVICES) and get_close_matches(kind.lower(), _USUAL_DEVICES):
        raise InputError(f"the device {name!r} cannot be used: choose cpu, cuda, cuda:1, mps or another of PyTorch's")


_FILE, _FOLDER, _EITHER = _exists("file"), _exists("folder"), _exists("file or folder")
# By a command's argument, or by `command.argument`. Those that may ask the Hub come last.
_CHECKS: dict[str, _Check] = {
    "decoders": lambda text, _: [Decoder.named(name) for name in names(text)],
    "study.metrics": lambda text, _: check_metrics(names(text.lower()), ["linker", "classifier"]),
    "linker": lambda name, _: linker_entry(name),
    "precision": lambda name, _: check_precision(name),
    "device": _device,
    "train.recipe": _recipe("training"),
    "features.recipe": _recipe("training"),
    "grid.recipe": _recipe("grid"),
    **dict.fromkeys(("predictions", "file", "weights", "results", "analyze.source", "correlate.source"), _FILE),
    **dict.fromkeys(("describe.images", "vocabulary", "synonyms", "word_vectors"), _FILE),
    **dict.fromkeys(("objects", "regions"), _EITHER),
    "data_dir": _FOLDER,
    "publish.data": _publishable,
    **dict.fromkeys(("study.data", "generate.data", "features.data", "train.data", "grid.data", "verify.data"), _data),
    "order_corpus": _data,
    "stats.corpus": lambda name, given: name == "concadia" or _FILE(name, given),
    **dict.fromkeys(("generate.model", "describe.model", "study.judge", "verify.judge"), _model),
    "alt-text.model": _drafting_model,
    "study.model": lambda name, given: None if given.get("predictions") else _model(name, given),  # it refuses the two
    **dict.fromkeys(("study.detector", "verify.detector", "study.embedding_model"), _frozen_model),
}


def check_arguments(command: str, given: Arguments) -> None:
    for key, check in _CHECKS.items():
        values = given.get(key.removeprefix(f"{command}."))
        for value in values if isinstance(values, list | tuple) else () if values is None else (values,):
            check(str(value), given)
