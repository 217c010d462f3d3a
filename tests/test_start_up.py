"""What a command imports before it refuses a slip, and for a small job."""

import json
import subprocess
import sys

import pytest

from tests.hub.loopback import LoopbackHub, serving

LARGE = set("torch transformers datasets spacy scipy sklearn pandas matplotlib pyarrow openai fastapi".split())
SLIPS = {
    "study --data phtos.jsonl": "phtos.jsonl: no such file or folder",
    "study --data you/phtos": "the Hub has no such data set",
    "study --data rows.jsonl --data-dir imags": "imags: no such folder",
    "study --predictions rows.jsonl --predictions txts.jsonl": "txts.jsonl: no such file",
    "study --model runs/mine/bst": "runs/mine/bst: no such folder",
    "study --model you/modl": "you/modl: cannot load this model",
    "study --decoders g,x9": "x9",
    "study --metrics cidr": "there is no metric 'cidr'",
    "study --linker opne": "unknown linker 'opne'",
    "study --precision fp23": "unknown precision 'fp23'",
    "study --device cude": "the device 'cude'",
    "study --objects instancs.json": "instancs.json: no such file",
    "verify txts.jsonl": "txts.jsonl: no such file",
    "verify rows.jsonl --judge you/jdge": "you/jdge: cannot load this model",
    "generate --data flickr8k --out out": "flickr8k needs --data-dir",
    "describe phto.jpg": "phto.jpg: no such file",
    "describe a.png --model you/modl": "you/modl: cannot load this model",
    "alt-text stie": "stie: no such file",
    "alt-text page.html --model ./modl": "./modl: no such folder",
    "score txts.jsonl": "txts.jsonl: no such file",
    "score rows.jsonl --metrics cidr": "there is no metric 'cidr'",
    "link txts.jsonl": "txts.jsonl: no such file",
    "train --recipe chat-lroa --data rows.jsonl --out out": "not one of the recipes chat-lora",
    "train --recipe chat-lora --data rws.jsonl --out out": "rws.jsonl: no such file",
    "train --recipe chat-lora --data rows.jsonl --out out start_from=runs/mine/bst": "runs/mine/bst: no such folder",
    "features --data rows.jsonl --recipe tiny": "not one of the recipes",
    "grid --recipe concadia-tniy --out out": "not one of the recipes concadia",
    "convert wights.pth --out out": "wights.pth: no such file",
    "publish rnus/mine you/model": "rnus/mine: no such file or folder",
    "corpus build pgs --out out": "pgs: no such file",
    "corpus stats pirs.csv": "pirs.csv: no such file",
    "ratings serve stduy": "stduy: no such file",
    "ratings export": "ratings.sqlite: no such file",
    "ratings analyze rtings.csv": "rtings.csv: no such file",
    "ratings correlate rtings.csv": "rtings.csv: no such file",
}
# Each command runs in a fork of one process, which has imported only the command line.
RUN_EACH = """
import json, os, sys
import tellmore.cli.commands
from tellmore.cli import main

for number, command in enumerate(sys.argv[1:]):
    if os.fork():
        os.wait()
        continue
    sys.argv[1:], sys.stderr = command.split(), open(f"{number}.log", "w", buffering=1)
    try:
        main()
    except SystemExit as stop:
        with open(f"{number}.json", "w") as file:
            json.dump([stop.code, list(sys.modules)], file)
    finally:
        os._exit(0)
"""
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it forks")


def run_each(commands, folder):
    """The status, messages and large libraries of each command."""
    subprocess.run([sys.executable, "-c", RUN_EACH, *commands], cwd=folder, check=True)
    for number in range(len(commands)):
        status, modules = json.loads((folder / f"{number}.json").read_bytes())
        yield status or 0, (folder / f"{number}.log").read_text(), LARGE.intersection(modules)


@pytest.fixture
def folder(tmp_path, jsonl):
    from PIL import Image

    Image.effect_noise((64, 64), 60).save(tmp_path / "a.png")
    (tmp_path / "page.html").write_text('<img src="a.png">')
    objects = [{"label": "dog", "box": [0, 0, 1, 1]}]
    jsonl(
        [
            {
                "id": "1",
                "image": "a.png",
                "text": "A dog sleeps on a zamboni.",
                "references": ["A dog."],
                "objects": objects,
            }
        ]
    )
    return tmp_path


def test_a_slip_is_refused_before_any_large_library_is_imported(folder, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    with serving(LoopbackHub()) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        results = dict(zip(SLIPS, run_each(list(SLIPS), folder), strict=True))
    wrong = {
        command: (status, message, large)
        for command, (status, message, large) in results.items()
        if status != 2 or SLIPS[command] not in message or large
    }
    assert not wrong
    assert not (folder / "out").exists()


def test_a_cached_data_set_is_left_to_the_library_though_the_hub_no_longer_has_it(folder, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("HF_DATASETS_CACHE", str(folder / "datasets"))
    (folder / "datasets" / "one-split-0" / "you___my_set").mkdir(parents=True)
    with serving(LoopbackHub()) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        [(_, _, cached), (_, _, other)] = run_each(
            [f"generate --data you/{name} --out out" for name in ("MySet", "set")], folder
        )
    assert "datasets" in cached - other


def test_a_site_that_needs_no_draft_needs_no_model(folder, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (folder / "page.html").write_text('<img src="a.png" alt="Grey noise">')
    [(status, message, _)] = run_each(["alt-text page.html --model you/absent --out drafts"], folder)
    assert status == 0, message


def test_linking_given_objects_and_studying_given_texts_need_no_torch(folder):
    commands = ["link rows.jsonl", "study --predictions rows.jsonl --metrics cider"]
    for status, message, large in run_each(commands, folder):
        assert status == 0, message
        assert "spacy" in large
        assert not large & {"torch", "transformers"}
