"""Fails unless each library is installed at the minor release of its floor, so that the floors are what was tested."""

import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
newer = []
for requirement in map(Requirement, project["dependencies"]):
    [floor] = (Version(part.version) for part in requirement.specifier if part.operator in (">=", "=="))
    installed = Version(version(requirement.name))
    if (installed.major, installed.minor) != (floor.major, floor.minor):
        newer.append(f"{requirement} is at {installed}")
if newer:
    sys.exit("\n".join(newer))
