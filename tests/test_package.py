import ast
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
LAYERS = [
    ["errors", "storage", "progress", "processes", "pretrained"],
    ["records", "lexicon"],
    ["scoring", "features", "sample"],
    ["decoding", "discourse"],
    ["training", "report"],
    ["study", "corpus", "ratings", "hub"],
    ["cli"],
]


def imported(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def python(code):
    done = subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("package", [name for layer in LAYERS[1:] for name in layer])
def test_imports_point_one_way(package):
    level = next(index for index, layer in enumerate(LAYERS) if package in layer)
    forbidden = {name for layer in LAYERS[level:] for name in layer} - {package}
    used = {name.split(".")[1] for name in imported(ROOT / "tellmore" / package) if name.startswith("tellmore.")}
    assert used
    assert not used & forbidden


def test_the_models_import_nothing_from_tellmore():
    assert not [name for name in imported(ROOT / "modeling_relation_transformer") if name.startswith("tellmore")]


def test_the_package_and_its_commands_load_no_heavy_library():
    assert python("import sys, tellmore.cli; print({'torch', 'numpy', 'transformers'} & set(sys.modules))") == "set()"


@pytest.mark.parametrize("imports", ["tellmore, transformers", "transformers, tellmore"])
def test_the_auto_classes_know_the_models_in_either_order_of_import(imports):
    code = f"import {imports}; print(type(transformers.AutoConfig.for_model('relation_transformer')).__name__)"
    assert python(code) == "RelationTransformerConfig"


def test_the_wheel_has_two_top_level_names_and_finds_its_metrics_data_sets_and_recipes(tmp_path):
    with ZipFile(next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"]))) as wheel:
        wheel.extractall(tmp_path / "site")
    names = {path.name for path in (tmp_path / "site").iterdir() if path.suffix != ".dist-info"}
    assert names == {"tellmore", "modeling_relation_transformer"}
    for name in ("training/recipes/relation-transformer.yaml", "report/templates/report.js", "lexicon/kinds.txt"):
        assert (tmp_path / "site" / "tellmore" / name).is_file()
    found = python(
        f"import sys; sys.path.insert(0, {str(tmp_path / 'site')!r})\n"
        "from importlib.util import find_spec\n"
        "from tellmore import dataset_builders, metric_modules\n"
        "print(metric_modules.metric_scripts()['cider'])\n"
        "print(find_spec(dataset_builders.builder_module('tell_me_more')).origin)"
    )
    assert [Path(line).is_relative_to(tmp_path / "site" / "tellmore") for line in found.splitlines()] == [True, True]
