"""The guides' own commands, on synthetic rooms and with a tiny random model in SmolVLM's place."""

import csv
import json
import shutil
from collections import Counter

import pytest

from tellmore.records import read_examples
from tests.guides.runner import Guide
from tests.hub.loopback import TOKEN, LoopbackHub, serving
from tests.ratings.simulated import finish, join

pytestmark = pytest.mark.guides


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_comparing_decoders(rooms, chat, tmp_path):
    (tmp_path / "photos").mkdir()
    for example in read_examples(rooms)[:3]:
        shutil.copy(example.image, tmp_path / "photos" / f"{example.id}.png")
        texts = [reference.sentences[1] for reference in example.references]
        (tmp_path / "photos" / f"{example.id}.txt").write_text("\n".join(texts))
    guide, out = Guide("compare-decoders", tmp_path, MODEL=chat), tmp_path / "comparison"

    guide.run("--limit 2")
    tried = lines(out / "predictions.jsonl")
    assert [row["system"] for row in tried] == ["g", "g"]

    summary = guide.run("--seeds")
    assert "comparison/report.html" in summary
    assert "no lead can be significant on fewer than 8" in summary
    rows, results = lines(out / "predictions.jsonl"), json.loads((out / "results.json").read_bytes())
    assert Counter(row["system"] for row in rows) == dict.fromkeys(["g", "b2", "n50@0", "n50@1", "db2"], 3)
    assert all(row in rows for row in tried)
    assert list(results["systems"]) == ["g", "b2", "n50", "db2"]
    assert "data:image/" in (out / "report.html").read_text(encoding="utf-8")

    printed = guide.run("from tellmore.study").splitlines()
    assert printed == [f"{name} {round(system['scores']['cider'], 2)}" for name, system in results["systems"].items()]
    assert lines(out / "predictions.jsonl") == rows
    assert not guide.blocks_left


def test_training_and_publishing(rooms, jsonl, tmp_path):
    examples = read_examples(rooms)[:40]
    sentences = [example.references[0].sentences for example in examples]
    rows = [
        {"id": example.id, "image": str(example.image), "context": said[1], "references": [said[0]]}
        for example, said in zip(examples, sentences, strict=True)
    ]
    guide = Guide("train-and-publish", tmp_path, ARTICLES=jsonl(rows), IMAGE=examples[0].image, EPOCHS=6)

    guide.run("tellmore train")
    history = json.loads((tmp_path / "run" / "training.json").read_bytes())["history"]
    assert len(history) == 6
    assert history[-1]["loss"] < history[0]["loss"]
    assert (tmp_path / "run" / "curves.png").is_file()

    described = guide.run("tellmore describe").partition("study/report.html")[2]
    assert len({row["id"] for row in lines(tmp_path / "study" / "predictions.jsonl")}) == len(rows) // 10

    hub = LoopbackHub()
    with serving(hub) as hub.url:
        guide.environment |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf"), "HF_HUB_DISABLE_XET": "1"}
        guide.environment |= {"HF_HUB_CACHE": str(tmp_path / "hf" / "hub"), "HF_TOKEN": TOKEN}
        guide.run("--dry-run")
        assert not hub.requests
        assert "license: mit" in (tmp_path / "preview" / "README.md").read_text(encoding="utf-8")

        assert f"{hub.url}/you/alt-text-lstm" in guide.run("--private")
        assert hub.repos["model", "you/alt-text-lstm"].private
        weights = (tmp_path / "preview" / "model.safetensors").read_bytes()
        assert hub.files("you/alt-text-lstm")["model.safetensors"] == weights

        # This is the reader's own call of transformers, which draws a bar and names the code that it fetches.
        text = guide.run("pipeline(", clutter="Warning|LOAD REPORT").strip()
    assert text
    assert " ".join(text.split()[:2]) in described  # `describe` may take bf16, and later words are near ties
    assert not guide.blocks_left


def test_checking_alt_text_and_rating_the_drafts(rooms, chat, tmp_path):
    (tmp_path / "site").mkdir()
    for name, example in zip("abc", read_examples(rooms), strict=False):
        shutil.copy(example.image, tmp_path / "site" / f"{name}.png")
    page = '<figure><img src="a.png"><figcaption>Our flat</figcaption></figure>\n<img src="b.png" alt="A red stove">\n'
    (tmp_path / "site" / "index.html").write_text(page)
    (tmp_path / "site" / "more.md").write_text("# More\n\n![IMG_2041.jpg](c.png)\n")
    guide, places = Guide("check-alt-text", tmp_path, MODEL=chat, PORT=0), ["site/index.html:1:9", "site/more.md:3:1"]

    assert [line.partition(": ")[0] for line in guide.run("--check", status=1).splitlines()[:-1]] == places
    assert "2 drafts" in guide.run("--for-rating")
    assert (tmp_path / "site" / "index.html").read_text() == page
    drafts = {row["id"]: row["text"] for row in lines(tmp_path / "drafts" / "review.jsonl")}

    guide.run("design.yaml")
    with guide.serving("ratings serve") as site:
        for rating in (2, 3, 4):
            finish(join(site, f"simulated-{rating}"), lambda _, rating=rating: {"q-correct": rating, "q-complete": 5})
    guide.run("ratings analyze")
    assert (tmp_path / "analysis" / "ratings-analysis.html").is_file()
    with (tmp_path / "ratings.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert sorted((row["id"], float(row["correct"])) for row in rows) == [(at, n) for at in places for n in (2, 3, 4)]
    assert {row["id"]: row["text"] for row in rows} == drafts

    analysis = json.loads((tmp_path / "analysis" / "ratings-analysis.json").read_bytes())
    assert [(one["id"], one["mean"]) for one in analysis["lowest_rated"][:2]] == [(at, 3) for at in places]

    (tmp_path / "drafts" / "index.html").write_text(page.replace('src="a.png"', 'alt="A sofa" src="a.png"'))
    assert "1 finding" in guide.run("--unreviewed", status=1)
    (tmp_path / "drafts" / "more.md").write_text("# More\n\n![A bed](c.png)\n")
    before = set((tmp_path / "site").iterdir())
    assert "2 pages changed\n0 findings in 3 images" in guide.run("--apply")
    assert set((tmp_path / "site").iterdir()) == before
    assert not guide.blocks_left
