"""The options that say how `--data` is read, for every command that takes it."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from tellmore.runtime.errors import InputError


def column(purpose: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=purpose)


def _data(
    source: str,
    *,
    id_column: Annotated[str | None, column("The column of ids, if its name is not a usual one.")] = None,
    image_column: Annotated[str | None, column("The column of images, or of their paths.")] = None,
    reference_column: Annotated[list[str] | None, column("A column of references. Repeatable.")] = None,
    context_column: Annotated[str | None, column("The column of the text around each image.")] = None,
    split_column: Annotated[str | None, column("The column of split names.")] = None,
    split_seed: Annotated[int, typer.Option(min=0, metavar="N", help="The seed for data without splits.")] = 0,
    data_config: Annotated[str | None, typer.Option(metavar="NAME", help="The config of a Hub data set.")] = None,
    regions: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Bottom-up, LXMERT or VinVL features, in place of images. Repeatable."),
    ] = None,
) -> Any:
    from tellmore.records import Columns, Data

    columns = Columns(
        reference=reference_column or (), id=id_column, context=context_column, image=image_column, split=split_column
    )
    return Data(source, columns, regions or (), data_config, split_seed)


_OPTIONS = list(inspect.signature(_data).parameters.values())[1:]


def predictions_file(file: Any, text_columns: list[str] | None, system_column: str | None) -> Any:
    """Adds the columns of texts and systems to `file`, which is a path, a `Data`, or a list of them."""
    from tellmore.records import Data

    if isinstance(file, list):
        return [predictions_file(part, text_columns, system_column) for part in file]
    if file is None:
        if text_columns or system_column:
            raise InputError("--prediction-column and --system-column need --predictions")
        return None
    file = Data.of(file)
    return replace(file, columns=replace(file.columns, prediction=text_columns or (), system=system_column))


def with_data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options to a command, whose `data` then arrives as a `tellmore.records.Data`.

    Without `--data`, they describe the command's `predictions` instead, if it has those.
    """

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        chosen = {option.name: arguments.pop(option.name) for option in _OPTIONS}
        if part := next((part for part in ("data", "predictions") if arguments.get(part) is not None), None):
            source = arguments[part]
            several = isinstance(source, list)
            arguments[part] = (
                [_data(str(path), **chosen) for path in source] if several else _data(str(source), **chosen)
            )
        elif given := [option.name for option in _OPTIONS if chosen[option.name] not in (option.default, [])]:
            raise InputError(f"--{given[0].replace('_', '-')} needs --data")
        command(**arguments)

    signature = inspect.signature(command)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *_OPTIONS])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {option.name: option.annotation for option in _OPTIONS}
    return run
