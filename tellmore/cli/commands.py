"""The list of subcommands."""

import logging

import typer

from tellmore import __version__
from tellmore.cli import (
    alt_text,
    cache,
    convert,
    corpus_build,
    corpus_stats,
    describe,
    features,
    generate,
    grid,
    link,
    publish,
    ratings,
    score,
    study,
    train,
    verify,
)
from tellmore.cli.parsing import Command, RecipeCommand
from tellmore.runtime.processes import is_first_process, process_count

_MULTI_PROCESS = ("train", "features", "generate", "study", "grid", "verify")
_WITH_RECIPE = (train.train, grid.grid, features.features)
_log = logging.getLogger(__name__)


def _summary(command: object) -> str:
    """The first line of the command's docstring, which Typer would otherwise cut short."""
    return (command.__doc__ or "").partition("\n")[0]


app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    verify.verify,
    study.study,
    describe.describe,
    alt_text.alt_text,
    score.score,
    train.train,
    grid.grid,
    generate.generate,
    features.features,
    link.link,
    convert.convert,
    publish.publish,
    cache.cache,
):
    app.command(short_help=_summary(command), cls=RecipeCommand if command in _WITH_RECIPE else Command)(command)

_corpus = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Build a corpus from pages, and analyse one.")
_corpus.command()(corpus_build.build)
_corpus.command()(corpus_stats.stats)
for subcommand in (*_corpus.registered_commands, *ratings.app.registered_commands):
    subcommand.cls = Command
app.add_typer(_corpus, name="corpus")
app.add_typer(ratings.app, name="ratings")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"tellmore {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version."),
) -> None:
    """Generate text about images, and see what that text really does."""
    if process_count() > 1 and context.invoked_subcommand not in _MULTI_PROCESS:
        if not is_first_process():
            raise typer.Exit
        _log.warning("%s cannot share its work, so only the first process runs it", context.invoked_subcommand)
