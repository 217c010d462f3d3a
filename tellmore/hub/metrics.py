"""A metric's files for the Hub: a Space with a script that has the repository's name, which `evaluate` looks for."""

import re
import shutil
from pathlib import Path

from modeling_relation_transformer.cards import REPO, Card, split_readme
from modeling_relation_transformer.uploading import README, Staged
from tellmore import __version__
from tellmore.records.files.text_files import open_text
from tellmore.registration.metric_modules import metric_scripts
from tellmore.report.page import render_page
from tellmore.runtime.errors import InputError

_OUR_IMPORT = re.compile(r"^((?:from|import) tellmore\b[^#\n]*)$", re.MULTILINE)
_NEEDS = (
    f"It computes with tellmore, and was published with version {__version__}. "
    "Install that first, with `pip install ./tellmore` beside a clone."
)


def metric_script(path: Path) -> Path | None:
    """The script of a metric that is given as its script, its folder or its name."""
    if path.suffix == ".py" and path.is_file():
        return path
    script = path / f"{path.resolve().name}.py"
    if script.is_file() and re.search(rb"\bevaluate|tellmore\.scoring", script.read_bytes()):
        return script
    return metric_scripts().get(str(path))


def stage_metric(script: Path, repo: str, folder: Path) -> Staged:
    if "." in repo:
        raise InputError(f"{repo}: evaluate cannot load a repository whose name has a dot")
    name, code = repo.rpartition("/")[2], _text(script)
    for sibling in _siblings(script, code):
        if sibling.stem == name:
            raise InputError(f"{repo}: the script takes this name, and {sibling} has it already. Choose another")
        shutil.copyfile(sibling, folder / sibling.name)
    # For a missing library, `evaluate` prints "pip install" and what follows "From:", or else the library's name.
    code, uses_tellmore = _OUR_IMPORT.subn(r"\1  # From: ./tellmore", code)
    (folder / f"{name}.py").write_text(code, encoding="utf-8", newline="\n")

    card = script.with_name(README)
    try:
        metadata, text = split_readme(_text(card)) if card.is_file() else ({}, f"# {script.stem}")
    except ValueError as error:
        raise InputError(f"{card}: {error}") from error
    text = re.sub(rf"""evaluate\.load\(["']{re.escape(script.stem)}["']""", f'evaluate.load("{REPO}"', text).strip()
    text += f'\n\nLoad it with `evaluate.load("{REPO}")`. {_NEEDS if uses_tellmore else ""}'
    page = render_page("card.html", title=name, card=text.replace(REPO, repo))  # what a static Space shows
    (folder / "index.html").write_text(page, encoding="utf-8", newline="\n")
    defaults = metadata | {"title": name, "sdk": "static"}
    return Staged(folder, Card({"metric": text}, defaults=defaults, tags=("evaluate", "metric")), "space")


def _siblings(script: Path, code: str) -> list[Path]:
    """What `evaluate` fetches with a script, and the list of its requirements."""
    names = sorted(set(re.findall(r"^from \.(\w+) import", code, re.MULTILINE)))
    modules = [script.with_name(f"{name}.py") for name in names]
    if absent := [path for path in modules if not path.is_file()]:
        raise InputError(f"{script} imports {absent[0]}, which is not there")
    return [path for path in (*modules, script.with_name("requirements.txt")) if path.is_file()]


def _text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()
