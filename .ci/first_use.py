"""A data set and a metric by name, and the README's Python, for `.ci/install` to run after a `tellmore study`."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import evaluate
from datasets import load_dataset
from PIL import Image
from transformers.utils import logging

import tellmore

logging.disable_progress_bar()  # of the README's own `from_pretrained`
assert Path(tellmore.__file__).is_relative_to(sys.prefix), "the checkout was imported, and not the install"

study = Path("tellmore-study")
systems = json.loads((study / "results.json").read_bytes())["systems"]
assert len(systems) == 11
assert all(system["scores"][metric] > 0 for system in systems.values() for metric in ("cider", "meteor", "wmd"))
assert "data:image/" in (study / "report.html").read_text(encoding="utf-8")

with TemporaryDirectory() as folder:
    texts = {"description": "A grey square", "caption": "Invented in 1938", "context": "A paragraph."}
    record = {"filename": "0.jpg", "split": "test", **{key: {"raw": text} for key, text in texts.items()}}
    Path(folder, "wiki_split.json").write_text(json.dumps({"images": [record]}))
    Path(folder, "resized").mkdir()
    Image.new("RGB", (4, 3), "grey").save(Path(folder, "resized", "0.jpg"))
    [row] = load_dataset("concadia", data_dir=folder)["test"]
    assert (row["description"], row["image"].size) == ("A grey square", (4, 3))

readme: dict[str, Any] = {}
exec(Path("README.md").read_text(encoding="utf-8").split("```python")[1].partition("```")[0], readme)
assert len(readme["texts"][0].split()) > 5

dice = evaluate.load("discourse_dice").compute(predictions=["A stove and a sink."], references=["A stove and a bed."])
assert dice["dice"] == 0.5, dice
