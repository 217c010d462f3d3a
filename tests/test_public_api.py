import re
import shlex

import pytest
import typer

from tools import public_api, reference
from tools.public_api import Call, breaks, read_surface, surface


def test_every_promised_name_argument_flag_and_route_is_there():
    assert not list(breaks(read_surface(public_api.PROMISED), surface()))


def test_the_list_grows_and_never_shrinks(tmp_path):
    path, first = tmp_path / "list.json", {"f": Call(named=["a"])}
    grown = first | {"route GET /": Call()}
    public_api.write_surface(first, path)
    assert public_api.promise(grown, path) == []
    assert public_api.promise(first, path) == ["route GET / is gone"]
    assert read_surface(path) == grown


@pytest.mark.parametrize(
    ("changed", "faults"),
    [
        (lambda a, b=1, new=2, *, c=3, other=4: None, []),
        (lambda a=0, b=1, c=3: None, []),
        (lambda a, b=1: None, ["f no longer takes c"]),
        (lambda a, b=1, *, c, new: None, ["f now needs c", "f now needs new"]),
        (lambda a, new=0, b=1, *, c=3: None, ["f took a, b in this order"]),
        (lambda a, *, b=1, c=3: None, ["f took a, b in this order"]),
        (lambda a, b=1, *, renamed=3: None, ["f no longer takes c"]),
        (None, ["f is gone"]),
    ],
)
def test_only_additions_to_a_function_pass(changed, faults):
    now = {"f": public_api.python_call(changed)} if changed else {}
    assert list(breaks({"f": public_api.python_call(lambda a, b=1, *, c=3: None)}, now)) == faults


def test_what_went_into_star_arguments_may_get_a_name_but_must_still_be_taken():
    old = {"f": public_api.python_call(lambda a, *more: None)}
    assert not list(breaks(old, {"f": public_api.python_call(lambda a, b=0, *more: None)}))
    assert list(breaks(old, {"f": public_api.python_call(lambda a, b=0: None)})) == ["f took a, * in this order"]


def test_a_renamed_or_newly_required_flag_breaks():
    def call(function):
        (app := typer.Typer(add_completion=False)).command()(function)
        return {"c": public_api.command_call(typer.main.get_command(app))}

    def released(file: str, out: str = "", seed: int = 0): ...
    def changed(file: str, out: str = typer.Option(), seeds: int = 0): ...

    assert list(breaks(call(released), call(changed))) == ["c no longer takes --seed", "c now needs --out"]


@pytest.mark.parametrize("page", reference.PAGES)
def test_the_references_are_up_to_date(page):
    written = (reference.DOCS / page).read_text(encoding="utf-8")
    assert written.splitlines() == reference.PAGES[page]().splitlines(), "run: python -m tools.reference"


def test_the_commands_for_the_papers_tables_and_figures_parse():
    known = dict(public_api.commands())
    section = (reference.DOCS / "results.md").read_text(encoding="utf-8").partition("## The papers' tables")[2]
    lines = re.findall(r"(?m)(?:^|`)(tellmore [^`\n]+)", section)
    assert lines
    for line in lines:
        name = max((name for name in known if f"{line} ".startswith(f"{name} ")), key=len)
        assert not hasattr(known[name], "commands"), line
        known[name].make_context(name, shlex.split(line.removeprefix(name)))
