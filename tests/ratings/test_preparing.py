import json
import shutil
import socket
import sqlite3
from contextlib import closing

import pytest

from tellmore.ratings import load_design, prepare
from tellmore.runtime.errors import InputError
from tests.ratings.simulated import answer, fetch, join


def query(database, text):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(text).fetchall()


def rows_of(predictions):
    rows = [json.loads(line) for line in predictions.read_text().splitlines()]
    return [row | {"image": str(predictions.parent / row["image"])} for row in rows]


def test_the_sample_follows_the_seed_and_not_the_order_of_the_file(predictions, jsonl, database):
    def sampled(source, seed):
        return query(prepare(source, database=database, images=5, seed=seed), "SELECT image, system, text FROM items")

    assert sampled(predictions, 0) == sampled(jsonl(rows_of(predictions)[::-1]), 0) != sampled(predictions, 1)


def test_a_studys_folder_gives_its_data_its_ranking_and_one_run_of_each_system(predictions, jsonl, tmp_path, database):
    rows = rows_of(predictions)
    jsonl([{key: row[key] for key in ("id", "image", "references")} for row in rows[::8]], "examples.jsonl")
    (tmp_path / "study").mkdir()
    runs = ["g", "b2", "n50@3", "n50@4"]
    jsonl(
        [{"id": row["id"], "system": run, "text": run} for run in runs for row in rows[::8]], "study/predictions.jsonl"
    )
    systems = {name: {"scores": {"cider": score}} for name, score in (("g", 0.1), ("b2", 0.2), ("n50", 0.3))}
    results = {"format": 1, "settings": {"data": "examples.jsonl"}, "systems": systems}
    (tmp_path / "study/results.json").write_text(json.dumps(results))
    prepare(tmp_path / "study", database=database, images=1, systems=2)
    items = query(database, "SELECT system, shown, refs FROM items")
    assert [item[:2] for item in items[:2]] == [("b2", "b2."), ("n50", "n50@3.")]
    assert [(system, len(json.loads(references))) for system, _, references in items] == [
        ("b2", 2),
        ("n50", 2),
        ("reference", 1),
    ]


def test_habits_of_typing_are_evened_out_for_raters_and_kept_in_the_data(predictions, jsonl, database):
    texts = {"a": "A man 's dog ( brown ) ,  1 .5 m tall .", "b": ["A room", "It is Tom's!"]}
    rows = [
        {"id": 1, "system": name, "text": text, "image": rows_of(predictions)[0]["image"]}
        for name, text in texts.items()
    ]
    items = query(prepare(jsonl(rows), database=database), "SELECT shown, text FROM items")
    assert [shown for shown, _ in items] == ["A man's dog (brown), 1 .5 m tall.", "A room. It is Tom's!"]
    assert [json.loads(text) for _, text in items] == [*texts.values()]


def test_neither_a_missing_stop_nor_a_stray_capital_gives_the_reference_away(predictions, jsonl, database):
    texts = ["a dog runs", "a dog on a UNK", "a dog (brown)"]
    rows = [
        row | {"text": text, "references": ["A dog."]}
        for row, text in zip(rows_of(predictions)[:24:8], texts, strict=True)
    ]
    shown = {row[0] for row in query(prepare(jsonl(rows), database=database), "SELECT shown FROM items")}
    assert shown == {"a dog.", "a dog runs.", "a dog on a unk.", "a dog (brown)."}


@pytest.mark.parametrize(
    ("systems", "expected"), [(2, ["decoder5", "decoder6"]), (["decoder0"], ["decoder0"])], ids=["best", "named"]
)
def test_a_reference_in_the_file_is_shown_and_takes_no_systems_place(predictions, jsonl, database, systems, expected):
    rows = [row | {"system": row["system"].replace("decoder7", "reference")} for row in rows_of(predictions)[:24]]
    items = dict(query(prepare(jsonl(rows), database=database, systems=systems), "SELECT system, text FROM items"))
    assert [*items] == [*expected, "reference"]
    assert json.loads(items["reference"]) in [row["text"] for row in rows[7::8]]


def test_an_image_that_is_missing_or_is_none_is_left_out(predictions, jsonl, database, tmp_path):
    rows = rows_of(predictions)[:32:8]
    rows[0]["image"], rows[1]["image"] = "absent.jpg", str(predictions)
    prepare(jsonl(rows), database=database)
    assert sorted(query(database, "SELECT id FROM images")) == [("photo2",), ("photo3",)]


def test_a_restart_with_other_texts_images_or_settings_changes_nothing(
    site, predictions, jsonl, database, cli, tmp_path
):
    second = answer(join(site(images=40), "simulated"))
    before, rows = database.read_bytes(), rows_of(predictions)
    shutil.copy(rows[8]["image"], tmp_path / "other.jpg")
    for source, arguments, cause in [
        (jsonl([*rows[:-1], rows[-1] | {"text": rows[-1]["text"] + " more"}], "a.jsonl"), [], "other texts"),
        (jsonl([row | {"image": "other.jpg"} for row in rows[:8]] + rows[8:], "b.jsonl"), [], "other images"),
        (predictions, ["--seed", 1], "other values for 'seed'"),
        (predictions, ["--systems", "decoder1"], "other values for 'systems'"),
        (predictions, ["--design", "concadia"], "other values for 'instructions', 'questions'"),
    ]:
        done = cli("ratings", "serve", source, "--database", database, "--images", 40, *arguments)
        assert done.returncode == 2
        assert cause in done.stderr
        assert database.read_bytes() == before
    prepare(database, ratings_per_item=5)
    assert json.loads(query(database, "SELECT design FROM study")[0][0])["ratings_per_item"] == 5
    assert fetch(second.url).html == second.html


def test_a_file_that_is_not_ours_or_is_newer_is_refused_and_kept(predictions, tmp_path, cli):
    text, foreign, newer = (tmp_path / name for name in ("notes.txt", "foreign.db", "newer.db"))
    text.write_text("notes")
    query(foreign, "CREATE TABLE study (x)")
    query(prepare(predictions, database=newer, images=1), "PRAGMA user_version = 2")
    for path, cause in ((text, "not a ratings database"), (foreign, "not a ratings database"), (newer, "format 2")):
        before = path.read_bytes()
        for arguments in (["serve", predictions, "--database", path], ["export", path]):
            done = cli("ratings", *arguments)
            assert (done.returncode, cause in done.stderr, path.read_bytes()) == (2, True, before)


def test_a_full_disk_names_the_database(predictions, database, cli, monkeypatch):
    def connect_to_small_disk(path, connect=sqlite3.connect):
        (connection := connect(path)).execute("PRAGMA max_page_count = 12")
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect_to_small_disk)
    done = cli("ratings", "serve", predictions, "--database", database)
    assert (done.returncode, f"{database}: database or disk is full" in done.stderr) == (2, True)
    assert not database.exists()


def test_ids_that_repeat_an_image_cost_one_warning(pictures, jsonl, database, caplog):
    rows = [{"id": n, "text": "A wall", "image": str(pictures / "resized" / "photo0.jpg")} for n in range(9)]
    prepare(jsonl(rows), database=database, human="none")
    [warning] = [message for message in caplog.messages if "same image" in message]
    assert warning.endswith("and 3 more")


def test_a_study_that_cannot_run_says_why(predictions, jsonl, database, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [
            ([predictions, "--images", 1, "--port", taken.getsockname()[1]], "Choose another --port"),
            ([predictions, "--design", "concadia", "--images", 10], "--trials 10"),
            ([predictions, "--systems", "beam"], "no system 'beam'"),
            ([jsonl([{"id": 1, "text": "a"}])], "line 1: found no image"),
        ]:
            done = cli("ratings", "serve", "--database", database, *arguments)
            assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def test_a_design_extends_another_and_its_values_stay_as_written(tmp_path):
    (tmp_path / "own.yaml").write_text("extends: concadia\ncompletion_code: 0123\nbalanced: no\nsystems: [1, b2]\n")
    design = load_design(tmp_path / "own.yaml", trials=12)
    assert (design.completion_code, design.balanced, design.systems, design.trials) == ("0123", False, ("1", "b2"), 12)
    assert design.closing[1].choices[:2] == ("Yes", "No")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("title: [", "line 1: not valid YAML"),
        ("title: Mine", "questions: this key is needed"),
        ("extends: paragraphs\ntrails: 3", "trails: unknown key"),
        ("extends: paragraphs\nformat: 2", "format"),
        ("extends: paragraphs\nattention_checks: [A cow]", "need the `unrelated` box"),
        ("questions: [{name: a, text: A, min: 5}]", "questions, number 1: min must be below max"),
        ("questions: [{name: a, text: A}, {name: a, text: B}]", "several questions are named 'a'"),
        ("questions: [{name: system, text: A}]", "Rename that question"),
        ("extends: paragraphs\nhypotheses: [{name: H, criterion: relevance, higher: x, lower: decoder7}]", "name 'x'"),
    ],
)
def test_a_faulty_design_is_explained(predictions, tmp_path, database, text, cause):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        prepare(predictions, tmp_path / "own.yaml", database=database)
    assert not database.exists()
