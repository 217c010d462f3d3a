"""The keys of recipes, grids and rating designs, with their defaults and docstrings, for docs/commands.md."""

import ast
import dataclasses
import inspect
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from modeling_relation_transformer import ContextLSTMConfig, OscarConfig, RelationTransformerConfig
from tellmore.grid import design as grid
from tellmore.ratings import design as ratings
from tellmore.training.families import FAMILIES
from tellmore.training.families.base import Recipe, SelfCriticalSettings

_CONFIGS = {"relation_transformer": RelationTransformerConfig, "context_lstm": ContextLSTMConfig, "oscar": OscarConfig}
_LONGEST_DEFAULT = 60  # characters


def settings_sections() -> list[str]:
    common = [key for key in Recipe.model_fields if key not in ("model", "self_critical")]
    lines = ["## Keys of a recipe\n", "These are common to all. A kind of model below may have other defaults.\n"]
    lines += _table(*_rows(Recipe, common), *_rows(SelfCriticalSettings, prefix="self_critical."))
    for name, family in FAMILIES.items():
        defaults, rows = family.model_validate({}), list[str]()
        for key, value in defaults:
            if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
                rows += _rows(type(value), prefix=f"{key}.", values=value, also=_CONFIGS.get(name))
            elif key not in Recipe.model_fields:
                rows += _rows(family, [key])
        own = [
            f"`{key}={_shown(value)}`" for key, value in defaults if key in common and value != _default(Recipe, key)
        ]
        lines += [f"### model.type: {name}\n", *_table(*rows)]
        lines += [f"Its other defaults are {', '.join(own)}.\n"] * bool(own)
        if name in _CONFIGS:
            changed = ", ".join(f"`{key}`" for key in sorted(family.adjustable))
            lines.append(f"With `start_from`, only these keys of `model` take effect: {changed}.\n")
    lines += ["## Keys of a grid\n", *_table(*_rows(grid.Design), *_rows(grid.Column, prefix="models.NAME."))]
    questions = _rows(ratings.Question, prefix="questions[].")
    return [*lines, "## Keys of a rating design\n", *_table(*_rows(ratings.Design), *questions)]


def _table(*rows: str) -> list[str]:
    return ["| Key | Default | Meaning |", "|---|---|---|", *rows, ""]


def _rows(
    kind: Any, keys: list[str] | None = None, prefix: str = "", values: Any = None, also: type | None = None
) -> Iterator[str]:
    meanings = (_meanings(also) if also and prefix == "model." else {}) | _meanings(kind)
    for key in keys or (vars(values) if values else kind.model_fields):
        if (prefix, key) not in (("model.", "type"), ("", "format")):
            shown = _shown(getattr(values, key) if values else _default(kind, key))
            yield f"| `{prefix}{key}` | {shown and f'`{shown}`'} | {meanings.get(key, '')} |"


def _default(kind: Any, key: str) -> Any:
    field = kind.model_fields[key]
    return ... if field.is_required() else field.get_default(call_default_factory=True)


def _shown(value: Any) -> str:
    """As it is typed in YAML, or nothing for a key that is required or has a long default."""
    text = "" if value is ... else f"{value:.3g}" if isinstance(value, float) else json.dumps(value).replace('"', "")
    return text if len(text) <= _LONGEST_DEFAULT else ""


def _meanings(kind: type) -> dict[str, str]:
    """From the `Args` of a class and its bases, and from the docstrings below their fields."""
    found: dict[str, str] = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith(("tellmore", "modeling_relation_transformer")):
            found |= re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", inspect.cleandoc(base.__doc__ or ""), re.MULTILINE)
            for field, below in pairwise(ast.parse(inspect.getsource(base)).body[0].body):  # type: ignore[attr-defined]
                if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                    found[ast.unparse(field.target)] = ast.literal_eval(below.value)
    return {key: " ".join(text.split()) for key, text in found.items()}
