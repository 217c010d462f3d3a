import re
from pathlib import Path

import pytest

from tellmore.features.cache import Cache
from tellmore.runtime.cache_folders import KINDS


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("TELLMORE_CACHE", str(root := tmp_path / "cache"))
    Cache("detections", {}).write_json("ab", "x" * 2_000_000)
    for name in ("datasets/concadia/mine.json", "thesis/notes.txt", "drafts/chapter.txt"):
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text("mine")
    return root


def test_it_lists_each_kind_with_its_size(cli, root):
    lines = cli("cache").stdout.splitlines()
    assert [line.split()[:4] for line in lines[:2]] == [
        ["detections", "2.0", "MB", "2"],
        ["datasets*", "0.0", "MB", "1"],
    ]
    assert lines[2] == f"2.0 MB in {root}"


def test_clearing_spares_downloads_unless_named_and_never_touches_what_is_not_its_own(cli, root, tmp_path):
    (root / "detections" / ("0" * 32)).symlink_to(root / "thesis")
    assert "2.0 MB removed" in cli("cache", "--clear").stdout
    assert sorted(path.name for path in root.rglob("*.*")) == ["chapter.txt", "mine.json", "notes.txt"]
    refused = cli("cache", "--clear", "datasets", "thesis")
    assert (refused.returncode, "no kind 'thesis'" in refused.stderr) == (2, True)
    assert (root / "datasets" / "concadia").exists()
    assert cli("cache", "--clear", "datasets").returncode == 0
    assert sorted(path.name for path in root.rglob("*.*")) == ["chapter.txt", "notes.txt"]


def test_a_cache_that_does_not_exist_is_empty(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / "none"))
    assert cli("cache", "--clear").stdout.startswith("0.0 MB removed")


def test_it_knows_every_folder_that_the_source_makes():
    source = "".join(
        path.read_text(encoding="utf-8") for path in (Path(__file__).parents[1] / "tellmore").rglob("*.py")
    )
    made = set(re.findall(r'(?:Cache\(\s*|cache_root\(\) / f?)"([^"]+)"', source.replace("{FORMAT}", "1")))
    assert made - {"locks"} == set(KINDS)
