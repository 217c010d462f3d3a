"""Today's code opens what earlier versions stored. `make.py` made each archive, with the code of its day."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import httpx2
import pytest
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

import tellmore
from tellmore import ratings
from tellmore.alt_text import import_decisions, undo_drafts
from tellmore.alt_text.reviewing.store import Store
from tellmore.corpus import apply_drafts
from tellmore.grounding.spacy_model import english
from tellmore.ratings.site import participants
from tellmore.ratings.site.database import Database
from tellmore.records import read_examples
from tellmore.records.files.downloads import download
from tellmore.runtime.storage import write_text
from tellmore.scoring.meteor.paraphrases import load_table
from tests.stored.formats import formats

FAMILIES = ["relation_transformer", "context_lstm", "oscar"]
RUNS = [*FAMILIES, "averaged", "rewarded"]
NEWER = 99  # the format of files that a test has made up
DESIGNS = ["paragraphs", "concadia"]


@pytest.fixture(autouse=True)
def _in_a_copy(old, archived_formats, tmp_path, monkeypatch):
    """Of hard links, since true copies of so many files keep a disk busy. tellmore replaces what it writes."""

    def link(source, target):
        in_place = source.endswith((".sqlite", ".part")) or not Path(source).stat().st_size  # locks and marks
        (shutil.copyfile if in_place else os.link)(source, target)

    monkeypatch.chdir(shutil.copytree(old, tmp_path / "copy", copy_function=link))
    monkeypatch.setenv("TELLMORE_CACHE", str(Path("cache").resolve()))
    yield
    assert not [path for path in old.rglob("*") if path.is_file() and path.stat().st_mtime], "written in place"
    written = formats(path for path in (tmp_path / "copy").rglob("*") if path.stat().st_mtime)
    assert not {kind for kind in written - archived_formats if kind[1] != NEWER}, "no archive shows this format"


def with_options(arguments, more):
    """The stored command with `more`, whose flags take the place of its own."""
    replaced = {at for at, word in enumerate(arguments) if word.startswith("--") and word in more}
    return [*(word for at, word in enumerate(arguments) if not {at, at - 1} & replaced), *more]


@pytest.fixture
def again(cli, noted):
    """Runs a command as it was run then, and returns what it printed."""

    def run(name, *more):
        done = cli(*with_options(noted[f"command {name}"], more))
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def _spacy():
    """Loads it from the usual cache, before a test changes that."""
    english()


def read(path):
    return json.loads(Path(path).read_bytes())


def rows(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def entries(*patterns):
    """The files that match, each with a mark that changes when it is written again."""
    found = [path for pattern in patterns for path in Path().glob(pattern) if path.is_file()]
    assert found
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in found}


def assert_holds(now, then, *, values=True, place=""):
    """`now` may have more keys, and other versions of libraries."""
    if isinstance(then, dict):
        for key in then.keys() - {"versions", "tellmore", "signatures", "notes"}:
            assert key in now, f"{place}/{key} is gone"
            assert_holds(now[key], then[key], values=values, place=f"{place}/{key}")
    elif isinstance(then, list):
        for at, pair in enumerate(zip(now, then, strict=values)):
            assert_holds(*pair, values=values, place=f"{place}/{at}")
    elif values:
        assert now == (pytest.approx(then, abs=1e-4) if isinstance(then, float) else then), place


def assert_same_logits(checkpoint, arguments, recorded):
    processor = AutoProcessor.from_pretrained(checkpoint, trust_remote_code=False)
    model = AutoModelForImageTextToText.from_pretrained(checkpoint, trust_remote_code=False)
    with torch.no_grad():
        logits = model(**processor(**arguments)).logits
    torch.testing.assert_close(logits, torch.tensor(recorded), rtol=0, atol=3e-3)  # features are rounded to float16


@pytest.mark.parametrize(
    "checkpoint", [*(f"runs/{run}/best" for run in RUNS), *(f"published/{one}" for one in FAMILIES), "converted"]
)
def test_a_checkpoint_and_its_processor_give_the_same_logits(checkpoint, noted):
    assert_same_logits(checkpoint, *noted[f"logits {checkpoint}"])


@pytest.mark.parametrize("run", RUNS)
def test_a_stopped_run_ends_as_it_would_have_from_the_cached_features(run, again, noted, old):
    cached = ("cache/regions/**/*", "cache/contexts/**/*", "cache/detections/**/*")
    before, folder = entries(*cached), Path("runs", run)
    again(f"train {run}", "--resume")
    assert read(old / folder / "training.json")["history"][-1]["epoch"] == 1
    history, whole = read(folder / "training.json")["history"], noted[f"history {run}"]
    assert_holds(history[:-1], whole[:-1])
    assert_holds(history[-1]["scores"], whole[-1]["scores"])
    assert_same_logits(folder / "last", *noted[f"end {run}"])
    assert read(folder / "last/splits.json") == read(old / folder / "last/splits.json")
    assert entries(*cached) == before


def test_a_run_whose_recipe_is_gone_resumes_with_the_one_that_it_recorded(again, noted):
    Path("recorded.json").write_text(json.dumps(read("runs/relation_transformer/training.json")["recipe"]))
    again("train relation_transformer", "--recipe", "recorded.json", "--resume")
    assert_same_logits("runs/relation_transformer/last", *noted["end relation_transformer"])


@pytest.mark.parametrize("run", RUNS)
def test_finished_texts_are_reused_and_would_be_written_the_same(run, again, old):
    journal, texts = f"texts/{run}/work/*/texts-*", Path("texts", run, "predictions.jsonl")
    before = entries(journal)
    texts.unlink()
    again(f"generate {run}")
    assert entries(journal) == before
    assert_holds(rows(texts), rows(old / texts))
    again(f"generate {run}", "--out", "anew")
    assert_holds(rows("anew/predictions.jsonl"), rows(old / texts))


def test_a_checkpoint_is_published_with_its_training_and_its_study(again, old):
    again("publish relation_transformer", "--dry-run", "anew", "--results", "study/results.json")
    for name in ("training.json", "splits.json"):
        assert_holds(read(Path("anew", name)), read(old / "published/relation_transformer" / name))
    assert "Scores by decoder" in Path("anew/README.md").read_text(encoding="utf-8")


@pytest.mark.usefixtures("_spacy")
def test_a_study_keeps_its_texts_its_scores_and_every_key_of_its_results(again, old):
    before = entries("study/work/*/texts-*")
    again("study")
    now, then = read("study/results.json"), read(old / "study/results.json")
    assert entries("study/work/*/texts-*") == before
    assert not list(Path("study").glob("*.kept-*"))
    assert_holds(now, then, values=False)
    assert_holds(now["systems"], {name: {"scores": one["scores"]} for name, one in then["systems"].items()})


@pytest.mark.usefixtures("_spacy")
def test_verify_reuses_its_caches_and_keeps_every_key(again, old):
    caches = [f"cache/{kind}/*/*/*" for kind in ("judge-answers", "box-proposals")]
    caches += [f"{folder}/*/*" for folder in Path("cache/phrase-embeddings").iterdir()]  # the gist's model adds its own
    before = list(map(entries, caches))
    again("verify")
    again("phrases")
    assert list(map(entries, caches)) == before
    assert_holds(read("verified/results.json"), read(old / "verified/results.json"), values=False)
    for name in ("verified/claims.jsonl", "phrases/phrases.jsonl"):
        assert_holds(rows(Path(name)), rows(old / name), values=False)


def test_clip_score_reuses_its_embeddings(again, noted):
    before = entries("cache/image-embeddings/*/*/*")
    assert json.loads(again("clip"))["systems"].keys() == noted["printed clip"]["systems"].keys()
    assert entries("cache/image-embeddings/*/*/*") == before != {}


def test_an_adapter_is_asked_as_it_was_and_its_run_goes_on(again, noted, cli):
    shutil.rmtree("cache/drafts")
    assert_holds(json.loads(again("describe adapted"))["images"], noted["printed describe adapted"]["images"])
    assert "Continuing after step 2 of 4" in cli(*noted["command adapter"], "epochs=2").stderr
    assert [epoch["epoch"] for epoch in read("adapted/training.json")["history"]] == [1, 2]


@pytest.mark.parametrize("command", ["score", "correlate"])
def test_printed_results_keep_their_keys_and_values(command, again, noted):
    assert_holds(json.loads(again(command)), noted[f"printed {command}"])


def test_a_grid_trains_no_finished_cell_again_and_gives_the_same_results(again, old):
    before = entries("grid/cells/**/*")
    again("grid")
    assert entries("grid/cells/**/*") == before
    assert_holds(read("grid/results.json"), read(old / "grid/results.json"))


def test_drafts_and_image_encodings_come_from_the_cache(again, noted, monkeypatch):
    monkeypatch.setattr(
        "tellmore.describing.descriptions.__version__", noted["version of the drafts"]
    )  # which names the drafts
    before = entries("cache/drafts/**/*", "cache/image-encodings/**/*")
    assert_holds(json.loads(again("describe")), noted["printed describe"])
    assert entries("cache/drafts/**/*", "cache/image-encodings/**/*") == before
    shutil.rmtree("cache/drafts")
    assert_holds(json.loads(again("describe")), noted["printed describe"])
    assert entries("cache/image-encodings/**/*").items() <= before.items()


def test_alt_text_knows_its_own_drafts(again, old):
    again("alt-text")
    assert_holds(read("drafts/review.json"), read(old / "drafts/review.json"), values=False)  # bf16 changes a draft


def test_drafts_can_still_be_applied(old):
    assert apply_drafts("poor.html", "drafts-to-apply", unreviewed=True).changed == (Path("poor.html"),)
    assert Path("poor.html").read_bytes() == (old / "drafts-to-apply/poor.html").read_bytes()


def test_an_apply_can_still_be_undone(old):
    assert undo_drafts("applied.html", "drafts-applied").changed == (Path("applied.html"),)
    assert Path("applied.html").read_bytes() == (old / "poor.html").read_bytes()


def test_drafts_can_still_be_rated(old):
    with closing(Database(ratings.prepare("drafts-to-rate/review.jsonl", human="none"))) as database:
        stored = [json.loads(text) for (text,) in database.rows("SELECT text FROM items")]
    assert stored == [row["text"] for row in rows(old / "drafts-to-rate/review.jsonl")]


def test_a_corpus_loads_and_is_rebuilt_with_the_same_names_and_splits(again, old):
    corpus = tellmore.load_dataset("concadia", "text", data_dir=str(old / "corpus"), streaming=True)
    captions = [row["caption"] for split in corpus.values() for row in split]
    assert len(captions) == 24
    assert "the couch of room 0" in captions
    again("corpus build")
    assert_holds(read("corpus/wiki_split.json"), read(old / "corpus/wiki_split.json"))


def test_a_build_does_not_fetch_an_article_twice(again, old, monkeypatch):
    monkeypatch.setattr("tellmore.pages.fetching.Fetcher.get", lambda *_, **__: pytest.fail("it was fetched again"))
    again("corpus build wiki")
    assert_holds(read("wiki/wiki_split.json"), read(old / "wiki/wiki_split.json"))


@pytest.mark.usefixtures("_spacy")
def test_corpus_statistics_reuse_their_caches_and_keep_their_keys(again, old):
    before = entries("cache/sentence-embeddings/**/*", "cache/parts-of-speech/**/*")
    again("corpus stats")
    now, then = read("statistics/results.json"), read(old / "statistics/results.json")
    assert entries("cache/sentence-embeddings/**/*", "cache/parts-of-speech/**/*") == before
    assert_holds(now, then, values=False)
    assert_holds(now, {key: then[key] for key in ("table_1", "embedding_similarity", "coverage")})


@pytest.mark.filterwarnings("ignore:No classifier was named")
def test_the_last_classifier_is_found_and_gives_the_same_probabilities(noted):
    arguments, result = noted["text_purpose"]
    assert_holds(tellmore.load_metric("text_purpose").compute(**arguments), result)


def test_meteors_index_is_not_built_again():
    before = entries("cache/meteor/*")
    table = load_table(Path("paraphrases.gz"), Path("cache/meteor"))
    assert [len(phrases) for phrases in table.phrases_in([["a", "red", "couch"], ["a", "chair"]])] == [1, 0]
    assert entries("cache/meteor/*") == before


def test_an_image_that_was_copied_out_of_a_table_is_found():
    before = entries("cache/embedded-*/**/*")
    (example,) = read_examples("embedded.parquet")
    assert [example.image] == [path.resolve() for path in before]
    assert entries("cache/embedded-*/**/*") == before


def test_half_a_download_goes_on(monkeypatch):
    rest = httpx2.Response(206, headers={"Content-Range": "bytes 5-9/10", "ETag": "one"}, content=b"56789")
    client = httpx2.Client(transport=httpx2.MockTransport(lambda _: rest))
    monkeypatch.setattr(httpx2, "Client", lambda **_: client)
    download("https://data.invalid/digits", Path("cache/datasets/digits"), lambda _: None)
    assert Path("cache/datasets/digits").read_text() == "0123456789"


@pytest.mark.parametrize("design", DESIGNS)
def test_a_rating_study_exports_the_same_answers_and_goes_on(design, noted, old):
    source, options = noted[f"prepare {design}"]
    path = ratings.prepare(source, **options)
    exported = [json.loads(line) for line in ratings.export_ratings(path, format="jsonl").splitlines()]
    assert_holds(exported, rows(old / f"ratings/{design}.jsonl"))
    assert ratings.export_ratings(path).encode() == (old / f"ratings/{design}.csv").read_bytes()
    with closing(Database(path)) as database:
        rater = participants.with_id(database, "simulated-2")
        assert rater.position == 3
        participants.save_trial(database, rater, {one.name: one.max for one in rater.questions}, False)
    assert len(ratings.export_ratings(path, format="jsonl").splitlines()) == len(exported) + 1 == 15


@pytest.mark.parametrize("suffix", ["sqlite", "jsonl", "csv"])
@pytest.mark.parametrize("design", DESIGNS)
def test_a_database_and_its_exports_give_the_same_analysis(design, suffix, noted):
    now = json.loads(json.dumps(ratings.analyze(f"ratings/{design}.{suffix}", regression=False).to_json()))
    then = noted[f"printed analyze {design}"]
    assert_holds(now, then, values=False)
    assert_holds(now, {key: then[key] for key in ("means", "agreement")})


RUN = "runs/relation_transformer"
RESUME, GENERATE = "train relation_transformer", "generate relation_transformer"


@pytest.mark.parametrize(
    ("file", "command"),
    [
        *((f"runs/{family}/best/config.json", [f"generate {family}"]) for family in FAMILIES),
        (f"{RUN}/best/splits.json", [GENERATE]),
        (f"{RUN}/training.json", [RESUME]),
        (f"{RUN}/last/position.json", [RESUME]),
        (f"{RUN}/best/training.json", ["publish relation_transformer", "--dry-run", "anew"]),
        (
            "study/results.json",
            ["publish relation_transformer", "--dry-run", "anew", "--results", "study/results.json"],
        ),
        ("grid/cells/Mine/description-caption/seed-0/cell.json", ["grid"]),
        ("corpus/wiki_split.json", ["grid"]),
        ("corpus/articles.json", ["corpus stats"]),
        ("corpus/articles.json", ["corpus build"]),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_command_refuses_a_newer_format_and_leaves_the_file(file, command, cli, noted):
    key = "checkpoint_format" if file.endswith("config.json") else "format"
    write_text(Path(file), newer := json.dumps(read(file) | {key: NEWER}))
    done = cli(*with_options(noted[f"command {command[0]}"], command[1:]))
    assert done.returncode == 2
    assert re.search(r"format (is )?99|this version", done.stderr.splitlines()[-1])
    assert Path(file).read_text() == newer


@pytest.mark.filterwarnings("ignore:No classifier was named")
def test_newer_results_ratings_and_classifiers_are_refused():
    for file in ("study/results.json", "statistics/text_purpose/config.json"):
        write_text(Path(file), json.dumps(read(file) | {"format": NEWER}))
    Path("newer.jsonl").write_text(
        "".join(json.dumps(row | {"format": NEWER}) + "\n" for row in rows("ratings/paragraphs.jsonl"))
    )
    with closing(sqlite3.connect("ratings/paragraphs.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    for refused in (
        lambda: ratings.prepare("study", database="other.sqlite"),
        lambda: ratings.export_ratings("ratings/paragraphs.sqlite"),
        lambda: ratings.read_ratings("newer.jsonl"),
        lambda: tellmore.load_metric("text_purpose").compute(predictions=["a bed"]),
    ):
        with pytest.raises(tellmore.InputError, match="format"):
            refused()


def test_a_reviews_decisions_its_table_and_a_baseline(cli):
    assert cli("alt-text", "decided.html", "--check", "--baseline", "baseline.json").returncode == 0
    assert Store(Path("decisions")).items()[0].drafts[0].unsupported == ["red"]
    assert import_decisions("decisions.csv", "decisions") == 0
    apply_drafts("decided.html", "decisions")
    assert re.findall('alt="(.*?)"', Path("decided.html").read_text()) == ["A dog", ""]
