import ast
import re
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tellmore.runtime.errors import InputError, needs_extra

ROOT = Path(__file__).parents[1]
FOLDERS = ("tellmore", "modeling_relation_transformer", "metrics", "datasets_scripts")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
OF_THE_EXTRA = ROOT / "tellmore" / "ratings" / "analysis" / "mixed_model.py"


def shipped(pattern):
    found = (path for folder in FOLDERS for path in (ROOT / folder).rglob(pattern))
    return {path for path in found if path.is_file() and "__pycache__" not in path.parts}


def names(requirements):
    return {canonicalize_name(Requirement(row).name) for row in requirements}


def libraries(paths):
    modules = set()
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module)
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {*FOLDERS}


def test_the_dependencies_are_the_libraries_that_the_source_imports():
    providers, core = packages_distributions(), libraries(shipped("*.py") - {OF_THE_EXTRA})
    used = names(providers.get(module, [module])[0] for module in core)
    unimported = {"pycocoevalcap", "protobuf", "sentencepiece"}  # METEOR's data files, and SigLIP's tokenizer
    assert used | unimported == names(PROJECT["dependencies"])
    assert libraries([OF_THE_EXTRA]) - core == names(PROJECT["optional-dependencies"]["bayes"])


def test_the_wheel_takes_every_file_of_the_packages():
    assert {Path(file.path) for file in WheelBuilder(str(ROOT)).recurse_included_files()} == shipped("*")


def test_the_light_distribution_has_the_same_files_and_a_part_of_the_same_requirements():
    light, whole = (WheelBuilder(str(folder)) for folder in (ROOT / "lite", ROOT))
    files = [{file.distribution_path for file in builder.recurse_included_files()} for builder in (light, whole)]
    assert files[0] - {str(Path("tellmore/LICENSE"))} == files[1]
    assert set(light.metadata.core.dependencies) < set(whole.metadata.core.dependencies)
    assert light.metadata.version == whole.metadata.version


def test_a_missing_extra_names_its_packages_and_never_sends_pip_to_look_for_tellmore():
    with pytest.raises(InputError) as caught, needs_extra("lint", "checking"):
        import no_such_library  # noqa: F401
    in_a_clone, elsewhere = map(shlex.split, re.findall("pip install (.*)", str(caught.value)))
    assert in_a_clone == [".[lint]"]
    assert names(elsewhere) == names(PROJECT["optional-dependencies"]["lint"])


def test_help_imports_only_small_libraries():
    code = "import atexit, sys; first = {*sys.modules}; atexit.register(lambda: print('\\0', *{*sys.modules} - first))"
    code += "; from tellmore.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True)
    shown, _, modules = done.stdout.partition("\0")
    assert "--help" in shown
    imported = {module.partition(".")[0] for module in modules.split() if module[0] != "_"} - sys.stdlib_module_names
    of_typer = {"typer", "annotated_doc", "colorama", "shellingham"}
    assert imported - of_typer == {"tellmore", "lazy_loader", "platformdirs", "wrapt"}
