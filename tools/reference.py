"""Writes docs/python.md and docs/commands.md from the code's signatures, docstrings and help texts.

    python -m tools.reference

It also adds new names to the stored list of the public API, which later versions must keep.
"""

import ast
import inspect
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from enum import EnumType
from functools import reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from tellmore.registration.dataset_builders import DATASET_NAMES
from tellmore.registration.metric_modules import metric_scripts
from tools import public_api
from tools.public_api import SHIPPED, commands, is_flag, is_ours, members, packages, parameters, shipped
from tools.settings_reference import settings_sections

DOCS = Path(__file__).parents[1] / "docs"
_NOTE = "`python -m tools.reference` writes this page from the code."
_PYTHON = f"""# Python reference

Every public name, with its arguments and the first sentence of its docstring. `help(NAME)` gives the rest, and
[compatibility](compatibility.md) says what is promised. {_NOTE}
"""
_COMMANDS = f"""# Command reference

Every command and flag, with the [Python functions](python.md) behind it, and [the keys of recipes](#keys-of-a-recipe).
Results go to standard output and messages to standard error. Bad input exits with 2. {_NOTE}
"""
_SHARED_BY = 4  # commands
_LONGEST_DEFAULT = 50  # characters


def python_page() -> str:
    lines: list[str] = []
    index = ["| Package | Job |", "|---|---|"]
    homes: dict[int, str] = {}
    for package in packages():
        if entries := list(_entries(package, homes)):
            name = package.__name__
            index.append(f"| [`{name}`](#{name.replace('.', '')}) | {_sentence(package.__doc__)} |")
            lines += [f"## {name}\n", *entries, ""]
    lines += ["## Names that ship\n", "| Kind | Names |", "|---|---|"]
    linked = {
        "`evaluate.load`": {name: f"metrics/{name}/README.md" for name in metric_scripts()},
        "`load_dataset`": {name: f"datasets_scripts/{name}/README.md" for name in DATASET_NAMES},
    }
    for kind in SHIPPED:
        paths = shipped(kind).items()
        linked[f"{kind.capitalize()}s"] = {name: path.relative_to(DOCS.parent).as_posix() for name, path in paths}
    for kind, places in linked.items():
        lines.append(f"| {kind} | {', '.join(f'[`{name}`](../{place})' for name, place in places.items())} |")
    return "\n".join([_PYTHON, *index, "", *lines]) + "\n"


def _entries(package: ModuleType, homes: dict[int, str]) -> Iterator[str]:
    """The package's lines of the page. `homes` records where each object was first listed, so that none repeats."""
    parent = import_module(package.__name__.rpartition(".")[0]) if "." in package.__name__ else None
    names = set(package.__all__) - {*getattr(parent, "__all__", ()), "__version__"}
    for name in sorted(names, key=lambda name: (name.lower(), name)):
        value = getattr(package, name)
        if not is_ours(value):
            yield f"- `{name}`: {_constant(value)}"
        elif id(value) in homes:
            yield f"- `{name}`: The same as `{homes[id(value)]}`."
        else:
            homes[id(value)] = f"{package.__name__}.{name}"
            yield f"- {_entry(name, value)}"
            if inspect.isclass(value):
                yield from _member_entries(name, value, homes)


def _member_entries(owner: str, kind: type, homes: dict[int, str]) -> Iterator[str]:
    brief: dict[str, list[str]] = {}
    for name, member in members(kind).items():
        if id(member) in homes:
            brief.setdefault(f"As in `{homes[id(member)]}`", []).append(f"`{name}`")
        elif member.__doc__:
            homes[id(member)] = owner
            yield f"  - {_entry(name, member)}"
        else:
            brief.setdefault("Also", []).append(_entry(name, member))
    yield from (f"  - {title}: {', '.join(names)}" for title, names in brief.items())


def _entry(name: str, value: Any) -> str:
    if (found := parameters(value)) is not None:
        name += str(inspect.Signature([_brief(parameter) for parameter in found])).replace("=Ellipsis", "=...")
    sentence = _constant(value.__members__) if isinstance(value, EnumType) else _sentence(value.__doc__)
    is_automatic = sentence.startswith(f"{getattr(value, '__name__', '')}(")  # a dataclass's
    return f"`{name}`" if is_automatic or not sentence else f"`{name}`: {sentence}"


def _brief(parameter: inspect.Parameter) -> inspect.Parameter:
    """The parameter without its annotation, and with `...` for a default that is long or has no readable repr."""
    shown = repr(parameter.default)
    left_out = parameter.default is not parameter.empty and (len(shown) > _LONGEST_DEFAULT or "<" in shown)
    return parameter.replace(annotation=parameter.empty, default=... if left_out else parameter.default)


def _constant(value: object) -> str:
    if isinstance(value, Collection) and not isinstance(value, str):
        listed = ", ".join(f"`{item}`" for item in (sorted(value) if isinstance(value, set | frozenset) else value))
        return listed if len(value) < 25 else f"{len(value)} names"
    return "`" + re.sub(r"(?<![\w/'])(?:[a-z_]+\.)+(?=[A-Za-z])", "", repr(value)) + "`"


def _sentence(docstring: str | None) -> str:
    paragraph = " ".join(inspect.cleandoc(docstring or "").partition("\n\n")[0].split())
    return re.split(r"(?<=[^.]\.)(?<!\bal\.) ", paragraph, maxsplit=1)[0]


def commands_page() -> str:
    runnable = {name: command for name, command in commands() if not hasattr(command, "commands")}
    uses = Counter(_row(option) for command in runnable.values() for option in command.params if is_flag(option))
    shared = [row for row, count in uses.items() if count >= _SHARED_BY]
    head = ["| | Default | Meaning |", "|---|---|---|"]
    lines = [_COMMANDS, "| Command | Job | Python |", "|---|---|---|"]
    for name, command in runnable.items():
        functions = ", ".join(f"`{function}`" for function in _functions(command))
        lines.append(f"| [`{name}`](#{name.replace(' ', '-')}) | {_sentence(command.help)} | {functions} |")
    lines += ["", "`tellmore --version` prints the version, and every command takes `--help`.", ""]
    for name, command in runnable.items():
        own = [row for option in command.params if (row := _row(option)) not in shared]
        lines += [f"## {name}\n", *head, *own, ""]
        if others := [f"`{option.opts[0]}`" for option in command.params if _row(option) in shared]:
            lines.append(f"[Shared flags](#shared-flags): {', '.join(others)}.\n")
    return "\n".join([*lines, "## Shared flags\n", *head, *shared, "", *settings_sections()])


def _row(parameter: Any) -> str:
    if is_flag(parameter):
        choices = "|".join(parameter.type_descriptor.choices or ())
        value = "" if parameter.is_flag else f" {parameter.metavar or choices or parameter.name.upper()}"
        usage = ", ".join([*parameter.opts, *parameter.secondary_opts]) + value
    else:
        usage = parameter.metavar or parameter.name.upper()
    default = parameter.default
    if isinstance(default, bool):
        default = parameter.opts[0] if default else None
    shown = "required" if parameter.required else "" if default in (None, "") else f"`{default}`"
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in (f"`{usage}`", shown, parameter.help or "")) + " |"


def _functions(command: Any) -> list[str]:
    """The public functions that the command's own function calls, in the order of its source."""
    function = inspect.unwrap(command.callback)
    tree, known = ast.parse(inspect.getsource(function)), dict(function.__globals__)
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            module = __import__(str(node.module), fromlist=[alias.name for alias in node.names])
            known |= {alias.asname or alias.name: getattr(module, alias.name) for alias in node.names}
    public: dict[int, str] = {}
    for package in packages():
        for name in package.__all__:
            if inspect.isfunction(value := getattr(package, name)):
                public.setdefault(id(value), f"{package.__name__}.{name}")
    found = []
    for call in sorted((node for node in ast.walk(tree) if isinstance(node, ast.Call)), key=lambda node: node.lineno):
        first, *rest = ast.unparse(call.func).split(".")
        found.append(public.get(id(reduce(lambda value, name: getattr(value, name, None), rest, known.get(first)))))
    return list(dict.fromkeys(filter(None, found)))


PAGES = {"python.md": python_page, "commands.md": commands_page}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (DOCS / page).write_text(write(), encoding="utf-8", newline="\n")
    if broken := public_api.promise(public_api.surface(), public_api.PROMISED):
        sys.exit("\n".join([f"{public_api.PROMISED.name} is left as it was, since programs would break:", *broken]))
