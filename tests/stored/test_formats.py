"""Each format has a stored file. For a new one, or a new number, add an archive with `make.py`.

`test_stored.py` checks the same of every file that its commands write.
"""

import re
from pathlib import Path

from tellmore.features.cache import Cache
from tellmore.runtime.storage import write_json
from tests.stored.formats import formats

ROOT = Path(__file__).parents[2]


def test_a_new_number_a_new_file_and_a_new_cache_are_noticed(archived_formats, tmp_path, monkeypatch):
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path))
    write_json(tmp_path / "a" / "results.json", {"format": 1})
    write_json(tmp_path / "b" / "results.json", {"format": 2})
    write_json(tmp_path / "opinions.json", {"format": 1})
    for kind in ("detections", "guesses"):
        Cache(kind, {}).write_json("key", [])
    new = formats(tmp_path.rglob("*")) - archived_formats
    assert new == {("results.json", 2), ("opinions.json", 1), ("cache of guesses", 1)}


def test_every_kind_of_cache_has_a_stored_entry(old):
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "tellmore").rglob("*.py"))
    kinds = {kind for source in sources for kind in re.findall(r'\bCache\(\s*"([^"]+)"', source)}
    assert kinds
    assert kinds <= {path.parts[-3] for path in old.glob("cache/*/*/settings.json")}
