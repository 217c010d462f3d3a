import subprocess
import sys

from tellmore.corpus import build_corpus
from tellmore.pages.pictures import Pictures
from tests.corpus.test_building import figure, records

KILLED_AT_A_RENAME = """
import os, sys
from pathlib import Path
from tellmore.corpus import build_corpus

rename = Path.replace
Path.replace = lambda draft, path: os._exit(9) if path.name == "wiki_split.json" else rename(draft, path)
build_corpus(*sys.argv[1:])
"""


def test_a_build_that_died_between_its_two_files_is_finished_without_overwrite(site, png, tmp_path):
    folder, out = site({"a.html": figure(), "a.png": png()}), tmp_path / "c"
    build_corpus(folder, out)
    site({"b.html": figure("b.png"), "b.png": png(1)})
    assert subprocess.run([sys.executable, "-c", KILLED_AT_A_RENAME, folder, out]).returncode == 9
    assert list(out.glob(".*.tmp"))
    assert build_corpus(folder, out).kept == len(records(out)) == 2
    assert not list(out.rglob("*.tmp"))


def test_a_second_build_opens_only_the_images_that_changed(site, png, tmp_path, monkeypatch):
    folder = site({"a.html": figure() + figure("b.png"), "a.png": png(), "b.png": png(1)})
    build_corpus(folder, tmp_path / "c")
    before = {path: path.read_bytes() for path in (tmp_path / "c" / "resized").iterdir()}
    opened, real = [], Pictures.open
    monkeypatch.setattr(Pictures, "open", lambda self, urls, size: opened.extend(urls) or real(self, urls, size))
    build_corpus(site({"b.png": png(2)}), tmp_path / "c")
    assert opened == ["b.png"]
    assert sum(path.read_bytes() != content for path, content in before.items()) == 1
