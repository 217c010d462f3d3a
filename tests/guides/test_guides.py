"""The guides' own commands, on synthetic rooms. A tiny random model writes in SmolVLM's place."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from tellmore.records import read_examples
from tests.guides.runner import Guide
from tests.hub.loopback import TOKEN, LoopbackHub, serving

pytestmark = pytest.mark.guides


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_finding_which_model_invents_least(rooms, chat, tmp_path):
    (tmp_path / "photos").mkdir()
    for example in read_examples(rooms)[:3]:
        shutil.copy(example.image, tmp_path / "photos" / f"{example.id}.png")
    for name in ("first", "second"):
        shutil.copytree(chat, tmp_path / name)
    guide = Guide("find-which-model-invents-least", tmp_path, FIRST="first", SECOND="second")
    out = tmp_path / "comparison"

    guide.run("--limit 2")
    tried = lines(out / "predictions.jsonl")
    assert [row["system"] for row in tried] == ["first/g"] * 2 + ["second/g"] * 2

    assert "comparison/report.html" in guide.run("--verify --out")
    rows = lines(out / "predictions.jsonl")
    assert len(rows) == len(lines(out / "claims.jsonl")) == 6
    assert all(row in rows for row in tried)
    assert "data:image/" in (out / "report.html").read_text(encoding="utf-8")

    assert [line.split()[0] for line in guide.run("results.json").splitlines()] == ["first/g", "second/g"]
    assert not guide.blocks_left


def test_fine_tuning_and_publishing(rooms, chat, jsonl, tmp_path):
    examples = read_examples(rooms)[:40]
    sentences = [example.references[0].sentences for example in examples]
    rows = [
        {"id": example.id, "image": str(example.image), "context": said[1], "references": [said[0]]}
        for example, said in zip(examples, sentences, strict=True)
    ]
    guide = Guide("fine-tune-and-publish", tmp_path, TEXTS=jsonl(rows), BASE=chat, IMAGE=examples[0].image)

    guide.run("tellmore train")
    history = json.loads((tmp_path / "run" / "training.json").read_bytes())["history"]
    assert history[-1]["loss"] < history[-2]["loss"]
    assert (tmp_path / "run" / "curves.png").is_file()

    described = guide.run("tellmore describe").partition("study/report.html")[2]
    assert len(lines(tmp_path / "study" / "predictions.jsonl")) == len(rows) // 10

    hub = LoopbackHub()
    with serving(hub) as hub.url:
        guide.environment |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "hf"), "HF_HUB_DISABLE_XET": "1"}
        guide.environment |= {"HF_HUB_CACHE": str(tmp_path / "hf" / "hub"), "HF_TOKEN": TOKEN}
        guide.run("--dry-run")
        assert not hub.requests
        assert "license: apache-2.0" in (tmp_path / "preview" / "README.md").read_text(encoding="utf-8")

        assert f"{hub.url}/you/alt-text" in guide.run("--private")
        assert hub.repos["model", "you/alt-text"].private
        from_the_hub = guide.run('--model "$REPO"')
    assert from_the_hub.split()[3:5] == described.split()[3:5]  # after the image, the decoder and the log-probability
    assert not guide.blocks_left


def test_reviewing_alt_text(rooms, chat, browser, tmp_path):
    (site := tmp_path / "site").mkdir()
    for name, example in zip("abc", read_examples(rooms), strict=False):
        shutil.copy(example.image, site / f"{name}.png")
    page = '<figure><img src="a.png"><figcaption>Our flat</figcaption></figure>\n<img src="b.png" alt="A red stove">\n'
    (site / "index.html").write_text(page)
    (site / "more.md").write_text("# More\n\n![IMG_2041.jpg](c.png)\n")
    guide, places = Guide("review-alt-text", tmp_path, MODEL=chat), ["site/index.html:1:9", "site/more.md:3:1"]
    guide.environment["BROWSER"] = "true"

    assert [line.partition(": ")[0] for line in guide.run("--check", status=1).splitlines()[:-1]] == places
    with guide.serving("--review") as address, browser.new_page() as tab:
        tab.goto(address)
        expect(tab.locator("#name")).to_have_text("a.png")
        tab.keyboard.press("e")
        tab.get_by_label("Alt text", exact=True).fill("A sofa by a lamp")
        tab.keyboard.press("Enter")
        expect(tab.locator("#name")).to_have_text("c.png")
    assert (site / "index.html").read_text() == page

    assert "1 page changed" in guide.run("--apply")
    assert 'alt="A sofa by a lamp"' in (site / "index.html").read_text()
    guide.run("--update-baseline")
    [left] = json.loads((tmp_path / "alt-text-baseline.json").read_bytes())["baseline"]
    assert left["src"] == "c.png"
    assert not guide.blocks_left
