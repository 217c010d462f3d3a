import csv
import json
import re
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from tellmore.ratings import analyze, correlate, export_ratings, read_ratings
from tellmore.runtime.spreadsheets import escape_formula, unescape_formula
from tests.ratings.simulated import CLOSING, SCALES, answer, finish, join

FORMULAS = ["=1+1", "+1", "-1", "@SUM(A1)", "＝1", '"=1', "a;=1", "a\t=1", "a\n =1"]
ESCAPED = ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "'＝1", "'\"=1", "a;'=1", "a\t'=1", "a\n' =1"]


def test_free_text_cannot_become_a_formula_and_json_keeps_it_exactly(site, stored, database, cli, tmp_path):
    address = site("concadia", trials=3)
    for number, text in enumerate([*FORMULAS, 'plain, "quoted" 1+1=2']):
        finish(
            join(address, f"=simulated{number}"), lambda _, text=text: {"unrelated": 1, **CLOSING, "q-comments": text}
        )
    assert cli("ratings", "export", database, "--out", tmp_path / "out.csv").returncode == 0
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))[::3]
    assert [row["closing_comments"] for row in rows] == [*ESCAPED, 'plain, "quoted" 1+1=2']
    assert rows[0]["participant"] == "'=simulated0"
    assert [row["closing_comments"] for row in stored()[:-3:3]] == FORMULAS


@settings(derandomize=True, max_examples=500, database=None)
@given(st.text("'=-@; \"\t\na", max_size=7))
def test_the_escape_is_undone_exactly_and_leaves_no_formula(text):
    escaped = escape_formula(text)
    assert unescape_formula(escaped) == text
    assert not re.search(r'(^|[;\t\n])[ "]*[=@-]', escaped)


def test_a_csv_export_is_read_with_its_texts_and_names_as_they_were(site, pictures, jsonl, database, tmp_path):
    texts = ["-3 degrees; +2 cats", "'Tis a wall", "'=quoted'", "@home"]
    shared = {"references": ["a wall;=a door", "cats"]}
    rows = [
        {"id": f"-{n}a", "system": system, "text": text, "image": f"{pictures}/resized/photo{n}.jpg", **shared}
        for n, text in enumerate(texts)
        for system in ("+mine", "'+mine", "1.0")
    ]
    address = site(source=jsonl(rows), human="none")
    for name in ("-al", "'-al", "7.0"):
        finish(join(address, name), lambda page: SCALES | {"q-relevance": len(page.text) % 5 + 1})
    export_ratings(database, out := tmp_path / "out.csv")
    found = analyze(out)
    assert {(low.id, low.system, low.text) for low in found.lowest_rated} == {
        (row["id"], row["system"], row["text"]) for row in rows
    }
    assert {trial.participant for trial in read_ratings(out).trials} == {"-al", "'-al", "7.0"}
    assert correlate(out, ["rouge_l"]) == correlate(database, ["rouge_l"])


def test_another_tools_table_keeps_its_apostrophes(tmp_path):
    (tmp_path / "own.csv").write_text("participant,id,system,text,flow\na,1,'-x,'=1,3\n")
    assert [(low.system, low.text) for low in analyze(tmp_path / "own.csv").lowest_rated] == [("'-x", "'=1")]


def test_both_formats_give_the_analyses_of_the_database(site, database, cli, tmp_path):
    address = site(images=4, systems=2, trials=12)
    for number in range(3):
        rate = lambda page, n=number: {  # noqa: E731
            f"q-{name}": (len(page.text) * k + n * int(page.step)) % 5 + 1
            for k, name in enumerate(("relevance", "correctness", "composition"), 1)
        }
        finish(join(address, f"simulated-{number}"), rate)
    expected, table = analyze(database), correlate(database, ["rouge_l"])
    assert (expected.kept.trials, len(expected.means), len(table.correlations)) == (36, 9, 9)
    for name in ("out.csv", "out.jsonl"):
        cli("ratings", "export", database, "--out", tmp_path / name)
        found = analyze(tmp_path / name)
        assert replace(found, source=expected.source, columns={}, scales=expected.scales) == expected
        assert correlate(tmp_path / name, ["rouge_l"]) == table


def test_an_export_replaces_no_file_unless_forced_and_never_the_database(site, database, cli, tmp_path):
    answer(join(site(images=1), "simulated"))
    (out := tmp_path / "out.jsonl").write_text("mine")
    assert cli("ratings", "export", database, "--out", out).returncode == 2
    assert cli("ratings", "export", database, "--out", database, "--format", "csv", "--force").returncode == 2
    assert out.read_text() == "mine"
    done = cli("ratings", "export", database, "--out", out, "--force")
    assert (done.stdout, done.stderr) == ("", f"Wrote 1 answer from 1 participant to {out}\n")
    assert out.read_text() == cli("ratings", "export", database, "--format", "jsonl").stdout
    row = json.loads(out.read_text())
    assert (row["finished"], row["completion_code"], row["ratings"]["relevance"]) == (False, None, 4)
