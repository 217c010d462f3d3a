import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def python(code):
    done = subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    ("file", "line", "verdict"),
    [
        ("tellmore/records/new.py", "", "3 kept, 0 broken"),
        ("tellmore/records/new.py", "def late():\n    from ..study import job", "records is not allowed to import"),
        ("tellmore/new.py", "", "not listed as layers"),
        (
            "modeling_relation_transformer/new.py",
            "import tellmore.runtime",
            "transformer is not allowed to import",
        ),
    ],
    ids=["as it is", "upwards", "in no layer", "from the models"],
)
def test_imports_point_one_way(file, line, verdict, tmp_path):
    for package in ("tellmore", "modeling_relation_transformer"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / file).write_text(line)
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", "--config", ROOT / ".importlinter"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert verdict in done.stdout
    assert done.returncode == ("0 broken" not in verdict)


@pytest.mark.parametrize("imports", ["tellmore, transformers", "transformers, tellmore"])
def test_the_auto_classes_know_the_models_in_either_order_of_import(imports):
    code = f"import {imports}; print(type(transformers.AutoConfig.for_model('relation_transformer')).__name__)"
    assert python(code) == "RelationTransformerConfig"


@pytest.fixture
def installed(tmp_path):
    with ZipFile(next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"]))) as wheel:
        wheel.extractall(tmp_path / "site")
    return tmp_path / "site"


def test_meteor_needs_no_java_and_writes_nothing_into_the_install(installed, jsonl, tmp_path):
    """Permissions do not stop root, so the files are compared."""
    texts = jsonl([{"id": 1, "text": "a dog", "references": ["a dog"]}])
    folders = [installed, *map(Path, find_spec("pycocoevalcap").submodule_search_locations)]

    def files():
        found = (path for folder in folders for path in folder.rglob("*") if "__pycache__" not in path.parts)
        return {path: path.is_file() and path.stat().st_mtime_ns for path in found}

    before = files()
    variables = os.environ | {"PATH": "", "PYTHONPATH": str(installed)}
    command = [sys.executable, "-m", "tellmore", "score", texts, "--json"]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, check=True)
    assert json.loads(done.stdout)["systems"]["default"]["scores"]["meteor"] == 1
    assert files() == before


def test_the_wheel_has_two_top_level_names_and_finds_its_metrics_data_sets_and_recipes(installed, tmp_path):
    names = {path.name for path in (tmp_path / "site").iterdir() if path.suffix != ".dist-info"}
    assert names == {"tellmore", "modeling_relation_transformer"}
    for name in ("training/recipes/relation-transformer.yaml", "report/templates/report.js", "lexicon/kinds.txt"):
        assert (tmp_path / "site" / "tellmore" / name).is_file()
    found = python(
        f"import sys; sys.path.insert(0, {str(tmp_path / 'site')!r})\n"
        "from importlib.util import find_spec\n"
        "from tellmore.registration import dataset_builders, metric_modules\n"
        "print(metric_modules.metric_scripts()['cider'])\n"
        "print(find_spec(dataset_builders.builder_module('tell_me_more')).origin)"
    )
    assert [Path(line).is_relative_to(tmp_path / "site" / "tellmore") for line in found.splitlines()] == [True, True]
