import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    ["errors", "storage", "progress", "pretrained"],
    ["records"],
    ["scoring", "features", "sample"],
    ["decoding", "discourse"],
    ["training", "report"],
    ["study"],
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
