"""`~` stands for the home folder in each path of the page, rating and publishing functions."""

import json
import sys

import pytest
from PIL import Image

from tellmore import InputError, corpus, hub, ratings
from tellmore.corpus.statistics.pairs import read_corpus


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("home", "elsewhere"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    Image.new("RGB", (32, 32), "red").save(tmp_path / "home" / "a.png")
    yield tmp_path / "home"
    assert not list((tmp_path / "elsewhere").iterdir())


def test_pages_and_corpora(home):
    (home / "site").mkdir()
    (home / "site" / "a.html").write_text("<img src=absent.png>")
    (home / "titles.txt").write_text("")
    assert len(corpus.check_alt_text("~/site", root="~").findings) == 1
    assert corpus.draft_alt_text(["~/site"], "~/drafts", root="~").review == home / "drafts" / "review.html"
    (home / "drafts" / "a.html").write_text('<img src=absent.png alt="A quay">')
    assert corpus.apply_drafts("~/site", "~/drafts").changed == (home / "site" / "a.html",)
    assert corpus.build_corpus("~/site", "~/corpus").folder == home / "corpus"
    with pytest.raises(InputError, match="no title in this file"):
        corpus.build_corpus([], "~/corpus", titles_file="~/titles.txt")
    (home / "pairs.csv").write_text("alt,caption\nA boat,Kiel\nA tower,Porto\n")
    assert len(read_corpus("~/pairs.csv").pairs) == 2
    with pytest.raises(InputError, match="there are 0"):
        corpus.corpus_statistics("~/corpus")
    with pytest.raises(InputError, match="is a file, where a folder"):
        corpus.corpus_statistics("~/pairs.csv", "~/a.png")
    with pytest.raises(InputError, match="was not written by this command"):
        corpus.describe("~/a.png", report="~/pairs.csv")


def test_ratings(home):
    rows = [{"id": n, "text": "a red wall"[: 5 * n], "image": "a.png", "ratings": [n]} for n in (1, 2)]
    (home / "texts").mkdir()
    (home / "texts" / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (home / "references.jsonl").write_text("".join(f'{{"id": {n}, "references": ["a wall"]}}\n' for n in (1, 2)))
    (home / "design.yaml").write_text("extends: paragraphs\nhuman: none")
    made = ratings.prepare("~/texts/rows.jsonl", "~/design.yaml", database="~/r.sqlite", data_dir="~")
    assert made == ratings.prepare("~/r.sqlite") == home / "r.sqlite"
    with pytest.raises(SystemExit, match=r"127\.0\.0\.1"):
        ratings.serve("~/r.sqlite", port=0, ready=sys.exit)
    assert ratings.export_ratings("~/r.sqlite", "~/r.csv") == (home / "r.csv").read_bytes().decode()
    assert ratings.write_analysis(ratings.analyze("~/texts/rows.jsonl"), "~/out").parent == home / "out"
    found = ratings.correlate("~/texts/rows.jsonl", ["rouge_l"], references=["~/references.jsonl"], image_dir="~")
    assert found.correlations[0].coefficients.n == 2


def test_publishing(home):
    assert hub.publish("cider", "you/cider", dry_run="~/preview").location == str(home / "preview")
    (home / "config.json").write_text("{}")
    (home / "results.json").write_text("{}")
    with pytest.raises(InputError, match=r"not the results\.json of a study"):
        hub.publish("~", "you/model", results="~/results.json", dry_run="~/model")
