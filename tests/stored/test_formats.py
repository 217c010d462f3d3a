"""Each format in the source has a stored file. For a new one, or a new number, add an archive with `make.py`."""

import ast
import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
# For each module that states a format, the stored files or the notes that show it.
STORED = {
    "modeling_relation_transformer/configuration_base.py": "runs/*/best/config.json",
    "modeling_relation_transformer/training_record.py": "published/*/training.json",
    "tellmore/alt_text/findings.py": "drafts*/review.json",
    "tellmore/corpus/building/results.py": "corpus*/articles.json",
    "tellmore/describing/results.py": "printed describe",
    "tellmore/corpus/statistics/analysis.py": "statistics*/results.json",
    "tellmore/decoding/journal.py": "texts/*/work/*/settings.json",
    "tellmore/features/cache.py": "cache/*/*/settings.json",
    "tellmore/ratings/analysis/results.py": "printed analyze",
    "tellmore/ratings/analysis/correlation.py": "printed correlate",
    "tellmore/ratings/site/database.py": "ratings/*.sqlite",
    "tellmore/ratings/design.py": "ratings/*.sqlite design",
    "tellmore/ratings/site/export.py": "ratings/*.jsonl",
    "tellmore/records/files/downloads.py": "cache/datasets/.*.version",
    "tellmore/records/held_out.py": "runs/*/best/splits.json",
    "tellmore/records/files/typed_rows.py": "cache/embedded-*",
    "tellmore/scoring/files.py": "printed score",
    "tellmore/scoring/meteor/paraphrases.py": "cache/meteor/*",
    "tellmore/scoring/text_purpose.py": "statistics*/text_purpose/config.json",
    "tellmore/grid/results.py": "grid*/results.json",
    "tellmore/grid/running.py": "grid*/cells/**/cell.json",
    "tellmore/study/results.py": "study*/results.json",
    "tellmore/training/position.py": "runs/*/last/position.json",
    "tellmore/training/run_folder.py": "runs/*/training.json",
}
# Its number only enters a digest. Another one fails `test_a_build_does_not_fetch_an_article_twice`.
HIDDEN = {"tellmore/corpus/building/wikipedia.py"}
_MAY_STATE = re.compile(r"format\b.*[=:].*\d", re.IGNORECASE)  # parsing every file takes seconds


@cache
def sources():
    paths = [path for folder in ("tellmore", "modeling_relation_transformer") for path in (ROOT / folder).rglob("*.py")]
    return {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def stated(source):
    """The whole numbers that are assigned to a name that ends in `format`, or that stand under the key "format"."""
    pairs = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Assign([ast.Tuple(names)], ast.Tuple(values)) | ast.Dict(names, values):
                pairs += zip(names, values, strict=True)
            case ast.AnnAssign(target=name, value=ast.Call(args=[default, *_])):  # pydantic's Field
                pairs.append((name, default))
            case ast.Assign([name], value) | ast.AnnAssign(target=name, value=value):
                pairs.append((name, value))
    numbers = [(name, value.value) for name, value in pairs if isinstance(value, ast.Constant)]
    return {n for name, n in numbers if type(n) is int and ast.unparse(name).strip("'").lower().endswith("format")}


def shown(place, old, noted):
    if place.startswith("printed"):
        return {value["format"] for key, value in noted.items() if key.startswith(place)}
    pattern, _, part = place.partition(" ")
    return {number_in(path, part) for path in old.glob(pattern)}


def number_in(path, part):
    if path.suffix == ".sqlite" and not part:
        return int.from_bytes(path.read_bytes()[60:64])  # user_version
    if path.is_dir() or path.suffix == ".npz":
        return int(re.search(r"\d+", path.name)[0])
    return int(re.search(rb'format": ?(\d+)', path.read_bytes())[1])


def test_a_format_is_found_however_it_is_stated():
    source = """
FORMAT = 1
FILE, _CACHE_FORMAT = "a.json", 2
record = {"format": 3, "rows": 9, **more}
format: int = 4
format: int = Field(5, le=9)
FORMATS, format, size = (9, 9), "csv", 9
"""
    assert stated(source) == {1, 2, 3, 4, 5}


def test_every_format_in_the_source_has_a_stored_file(old, noted):
    formats = {name: found for name, text in sources().items() if _MAY_STATE.search(text) and (found := stated(text))}
    assert formats.keys() == STORED.keys() | HIDDEN
    assert not {name: lacking for name in STORED if (lacking := formats[name] - shown(STORED[name], old, noted))}


def test_every_kind_of_cache_has_a_stored_entry(old):
    kinds = {kind for text in sources().values() for kind in re.findall(r'\bCache\(\s*"([^"]+)"', text)}
    assert kinds == {path.parts[-3] for path in old.glob("cache/*/*/settings.json")}
