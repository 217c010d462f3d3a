"""YAML that people write by hand: recipes, grids and rating designs."""

from typing import Any, ClassVar

import yaml

from tellmore.runtime.errors import InputError

_MOST_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would keep the last in silence, and aliases that multiply without end."""

    def construct_document(self, node: yaml.Node) -> Any:
        waiting, seen = [node], 0
        while waiting:
            one, seen = waiting.pop(), seen + 1
            if seen + len(waiting) > _MOST_VALUES:
                problem = f"with its aliases, it holds more than {_MOST_VALUES:,} values"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=one.start_mark)
            if isinstance(one, yaml.MappingNode):
                _check_keys(one)
                waiting += (part for pair in one.value for part in pair)
            elif isinstance(one, yaml.SequenceNode):
                waiting += one.value
        return super().construct_document(node)


class _TextLoader(_Loader):
    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _check_keys(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key in (key for key, _ in mapping.value if isinstance(key, yaml.ScalarNode)):
        if key.value in seen:
            raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is there twice", problem_mark=key.start_mark)
        seen.add(key.value)


def parse_yaml(text: str, source: str, *, as_text: bool = False) -> Any:
    """`as_text` leaves every value but null as text, so that `No` and `0123` stay as they were written."""
    try:
        return yaml.load(text, _TextLoader if as_text else _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}") from error
    # PyYAML lets Python's own errors through where a value does not suit its tag, as in `!!bool maybe`.
    except (yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise InputError(f"{source}: not valid YAML: {error}") from error
