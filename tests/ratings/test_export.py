import csv
import json
from dataclasses import replace

from tellmore.ratings import analyze, correlate
from tests.ratings.simulated import CLOSING, answer, finish, join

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
