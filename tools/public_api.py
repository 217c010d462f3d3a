"""Reads the public API from the code, and checks that it still accepts all that earlier releases did."""

import inspect
import json
import runpy
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from enum import Enum, EnumType
from functools import cached_property
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import Any

import typer

from tellmore.cli.commands import app
from tellmore.grid.design import Design as GridDesign
from tellmore.ratings.design import Design
from tellmore.ratings.site.app import _routes
from tellmore.registration.dataset_builders import DATASET_NAMES, builder_module
from tellmore.registration.metric_modules import metric_scripts
from tellmore.training.recipe import load_recipe

PROMISED = Path(__file__).parents[1] / "tests" / "stored" / "public_api.json"
ROOTS = ("tellmore", "modeling_relation_transformer")
# Modules that only keep a released address of names that have moved.
MOVED = (
    "tellmore.corpus.alt_text",
    "tellmore.corpus.describing",
    "tellmore.corpus.pages",
    "tellmore.study.context_grid",
)
SHIPPED = {
    "training recipe": "tellmore.training/recipes",
    "grid recipe": "tellmore.grid/recipes",
    "rating design": "tellmore.ratings/designs",
}
_Parameter = inspect.Parameter
_STARS: dict[int, str] = {_Parameter.VAR_POSITIONAL: "*", _Parameter.VAR_KEYWORD: "**"}


@dataclass(frozen=True)
class Call:
    """A signature's positional, keyword and required arguments. A flag's choices count as keywords."""

    placed: list[str] = field(default_factory=list)
    named: list[str] = field(default_factory=list)
    required: list[str] = field(default_factory=list)


def packages() -> Iterator[ModuleType]:
    """The packages that have an `__all__`, each before its subpackages."""
    for root in ROOTS:
        folder = Path(str(files(root)))
        for parts in sorted(path.parent.relative_to(folder).parts for path in folder.rglob("__init__.py")):
            if hasattr(package := import_module(".".join((root, *parts))), "__all__"):
                yield package


def is_ours(value: object) -> bool:
    """Whether this is a class or function of the project, and not a constant or an alias."""
    value = inspect.unwrap(value) if callable(value) else value  # a cached function
    return (inspect.isclass(value) or inspect.isfunction(value)) and value.__module__.partition(".")[0] in ROOTS


def members(kind: type) -> dict[str, Any]:
    """A class's methods and properties, without undocumented overrides of a library's methods."""
    foreign = {name for base in kind.__mro__ if not is_ours(base) for name in vars(base)}
    found: dict[str, Any] = {}
    for base in filter(is_ours, kind.__mro__):
        for name, value in vars(base).items():
            is_member = inspect.isroutine(value) or isinstance(value, property | cached_property)
            if is_member and (name == "__call__" or not name.startswith("_")):
                found.setdefault(name, value)
    return {name: value for name, value in found.items() if name not in foreign or value.__doc__}


def parameters(value: Any) -> list[inspect.Parameter] | None:
    """A callable's parameters without `self`, or None if users never call it. A config has only our own fields."""
    if not inspect.isclass(value):
        function = inspect.unwrap(value)  # of a class method too
        if not inspect.isfunction(function):
            return None
        return [
            parameter
            for parameter in inspect.signature(function).parameters.values()
            if parameter.name not in ("self", "cls")
        ]
    if issubclass(value, Exception | Enum) or getattr(value, "_is_protocol", False):
        return None
    found = list(inspect.signature(value).parameters.values())
    if hasattr(value, "model_type"):
        own = {name for base in filter(is_ours, value.__mro__) for name in inspect.get_annotations(base)}
        return [parameter for parameter in found if parameter.name in own]
    return [parameter for parameter in found if not parameter.name.startswith("_")]


def commands(group: Any = None, name: str = "tellmore") -> Iterator[tuple[str, Any]]:
    """Each command and group of commands, with its full name."""
    group = group or typer.main.get_command(app)
    yield name, group
    for word, command in getattr(group, "commands", {}).items():
        yield from commands(command, f"{name} {word}")


def is_flag(parameter: Any) -> bool:
    return parameter.param_type_name == "option"


def routes() -> list[str]:
    """The rating site's routes, as in `GET /`."""
    served: list[Any] = _routes.routes
    return [f"{method} {route.path}" for route in served for method in sorted(route.methods)]


def shipped(kind: str) -> dict[str, Path]:
    package, folder = SHIPPED[kind].split("/")
    return dict(sorted((path.stem, path) for path in Path(str(files(package)), folder).glob("*.yaml")))


def surface() -> dict[str, Call]:
    found = {}
    for package in (*packages(), *map(import_module, MOVED)):
        for name in package.__all__:
            value, full = getattr(package, name), f"{package.__name__}.{name}"
            found[full] = python_call(value) if is_ours(value) else Call()
            if is_ours(value) and inspect.isclass(value):
                found |= {f"{full}.{key}": python_call(member) for key, member in members(value).items()}
    found |= {name: command_call(command) for name, command in commands()}
    found |= {f"{kind} {name}": Call() for kind in SHIPPED for name in shipped(kind)}
    found |= {f"evaluate module {name}": metric_call(script) for name, script in metric_scripts().items()}
    found |= {f"data set {name}": data_set_call(name) for name in DATASET_NAMES}
    for name in ("relation-transformer", "resnet-lstm", "oscar"):
        found[f"training recipe {name}"] = Call(named=list(_keys(load_recipe(name).model_dump())))
    found["keys of a grid recipe"] = Call(named=list(GridDesign.model_fields))
    found["keys of a rating design"] = Call(named=list(Design.model_fields))
    found |= {f"route {route}": Call() for route in routes()}
    found["metrics of tellmore score"] = Call(named=list(import_module("tellmore.scoring").METRICS))
    return found


def breaks(released: Mapping[str, Call], now: Mapping[str, Call]) -> Iterator[str]:
    """Yields each change that could break a call to the released API. Additions break nothing."""
    for name, old in released.items():
        if (new := now.get(name)) is None:
            yield f"{name} is gone"
            continue
        placed = [argument for argument in old.placed if argument != "*"]  # what went into *args may get a name
        if new.placed[: len(placed)] != placed or ("*" in old.placed and "*" not in new.placed):
            yield f"{name} took {', '.join(old.placed)} in this order"
        yield from (f"{name} no longer takes {argument}" for argument in old.named if argument not in new.named)
        yield from (f"{name} now needs {argument}" for argument in new.required if argument not in old.required)


def promise(now: Mapping[str, Call], path: Path) -> list[str]:
    """Adds new names to the list at `path`, unless there are breaking changes. Returns those changes."""
    if not (broken := list(breaks(read_surface(path), now))):
        write_surface(now, path)
    return broken


def read_surface(path: Path) -> dict[str, Call]:
    return {name: Call(**call) for name, call in json.loads(path.read_bytes()).items()}


def write_surface(calls: Mapping[str, Call], path: Path) -> None:
    """Writes one line for each name, so that a diff shows what was added or removed."""
    brief = {name: {key: names for key, names in asdict(call).items() if names} for name, call in sorted(calls.items())}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(call)}" for name, call in brief.items())
    path.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8", newline="\n")


def python_call(value: Any) -> Call:
    call = Call(named=list(value.__members__) if isinstance(value, EnumType) else [])
    for parameter in parameters(value) or ():
        name = _STARS.get(parameter.kind, parameter.name)
        if parameter.kind <= _Parameter.VAR_POSITIONAL:
            call.placed.append(name)
        if parameter.kind not in (_Parameter.POSITIONAL_ONLY, _Parameter.VAR_POSITIONAL):
            call.named.append(name)
        if parameter.default is parameter.empty and parameter.kind not in _STARS:
            call.required.append(name)
    return call


def command_call(command: Any) -> Call:
    call = Call()
    for parameter in command.params:
        name = parameter.opts[0] if is_flag(parameter) else parameter.metavar or parameter.name.upper()
        if is_flag(parameter):
            choices = [f"{name} {choice}" for choice in parameter.type_descriptor.choices or ()]
            call.named.extend(
                [*parameter.opts, *parameter.secondary_opts, *choices, *[f"{name}, repeated"] * parameter.multiple]
            )
        else:
            call.placed.append(name)
        if parameter.required:
            call.required.append(name)
    return call


def metric_call(script: Path) -> Call:
    """The inputs and options of `compute`. Those that it hands to `Scorer` are listed with that class."""
    kind = _class_of(runpy.run_path(str(script), run_name=script.stem), script.stem)
    methods = [getattr(kind, name) for name in ("_compute", "measure") if hasattr(kind, name)]
    options = [name for method in methods for name in python_call(method).named if name != "linked"]
    needed = getattr(kind, "inputs", None) or ("predictions", *kind.needs)
    return Call(named=list(dict.fromkeys([*needed, *options])), required=list(needed))


def data_set_call(name: str) -> Call:
    """A data set's configs and columns."""
    module = import_module(str(builder_module(name)))
    kind = _class_of(vars(module), module.__name__)
    return Call(named=[*(f"config {config.name}" for config in kind.BUILDER_CONFIGS), *kind.INFO.features])


def _class_of(names: Mapping[str, Any], module: str) -> Any:
    (kind,) = (value for value in names.values() if inspect.isclass(value) and value.__module__ == module)
    return kind


def _keys(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        yield from _keys(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]
