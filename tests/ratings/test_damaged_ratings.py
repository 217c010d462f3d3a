"""Tables and forms, damaged at random. `TELLMORE_FUZZ=100` tries a hundred times as many."""

import csv
import io
import json
import os
import re
from random import Random

import pytest

from tellmore.errors import InputError
from tellmore.ratings import analyze, export_ratings, read_ratings, render, statistics, write_analysis
from tellmore.ratings.columns import ROLES
from tellmore.storage import write_json
from tests.ratings.simulated import CLOSING, answer, join
from tests.ratings.test_tables import TABLES

ROUNDS = 15 * int(os.environ.get("TELLMORE_FUZZ", "1"))
CELLS = [
    *"NA|| |0|-0|1e99|1e999|nan|inf|٣|²|1_0|1,5|on|true|pass|Rejected|attention_check|{}|[]|[[]]|[{}]|[1, 2]".split(
        "|"
    ),
    *('{"": 1}', '{"a": [[1]]}', '[{"a": {"b": [1]}}]', '{"\\ud800": 1}', '[{"\\ud800": 1}]', "[NaN]", "9" * 5000),
    *("\0", "\x1b[2J", "=1", "a\nb", "'", "🦜"),
]
HEADERS = [
    *(names[0] for names in ROLES.values()),
    *"rater1 r2_flow flow_3 format WorkerId Input. Input.text1".split(),
    *"Answer. Answer.x.1 Answer.taskAnswers Answer.input.a".split(),
    *(f"{stem}{'9' * 5000}" for stem in ("Input.text", "Answer.flow")),
]
VALUES = [None, True, 1e308, 10**400, float("nan"), "", "\ud800", [], [[1]], [None, 2], {}, {"a": {}}, {"\ud800": 1}]


def damaged_table(text, random):
    delimiter = re.search("[,;\t]", text)[0]
    rows = list(csv.reader(io.StringIO(text), delimiter=delimiter))
    for _ in range(random.randint(1, 3)):
        column, cell = random.randrange(len(rows[0])), random.choice(CELLS)
        match random.randrange(4):
            case 0:
                rows[0][column] = random.choice(HEADERS + CELLS)
            case 1:
                random.choice(rows[1:])[column : column + 1] = [cell]
            case 2:
                rows[1:] = [[*row[:column], cell, *row[column + 1 :]] for row in rows[1:]]
            case 3:
                rows = [[random.choice(HEADERS), *rows[0]], *([random.choice([cell, "1"]), *row] for row in rows[1:])]
    csv.writer(stream := io.StringIO(), delimiter=delimiter).writerows(rows)
    return stream.getvalue()


def damaged_rows(text, random):
    rows = [json.loads(line) for line in text.splitlines()]
    for row in random.choices(rows, k=2):
        row[random.choice([*row, *HEADERS[: len(ROLES)]])] = random.choice(VALUES + CELLS)
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize("name", TABLES)
def test_a_damaged_table_is_analysed_or_refused_by_its_name(name, tmp_path, monkeypatch):
    monkeypatch.setattr(statistics, "SAMPLES", 100)
    random, path, analysed = Random(name), tmp_path / name, 0
    damaged, rounds = (damaged_rows, 10 * ROUNDS) if name.endswith(".jsonl") else (damaged_table, ROUNDS)
    for _ in range(rounds):
        path.write_text(text := damaged(TABLES[name], random), encoding="utf-8")
        try:
            result = analyze(path, regression=False)
        except InputError as error:
            assert name in str(error), text
        else:
            analysed += 1
            write_json(tmp_path / "result.json", result.to_json())
            assert json.loads((tmp_path / "result.json").read_text(encoding="utf-8")) == result.to_json(), text
            assert render(result).replace("\n", "").isprintable(), text
    assert analysed


def test_a_criterion_named_with_half_an_emoji_gets_its_report(jsonl, tmp_path):
    page = write_analysis(analyze(jsonl([{"id": 1, "ratings": {"flow \ud83e": [1, 2]}}])), tmp_path)
    assert "flow \\ud83e" in page.read_text(encoding="utf-8")


def test_whatever_is_posted_is_refused_or_can_be_exported_and_read(site, database, stored, tmp_path):
    address, random, accepted = site("concadia", trials=4), Random(0), 0
    junk = [*CELLS, b"\xff\xed\xa0\x80", "x" * 2001, "0.5", "1"]
    for number in range(ROUNDS // 3):
        page = join(address, f"{random.choice(['', '=', '/', '%', 'é', '<'])}simulated-{number}")
        while page.step:
            form = {"q-imagine": 0.5, "q-learn": 1, "q-comments": "", "unrelated": "", **CLOSING}
            reply = answer(page, form | {random.choice([*form, "step"]): random.choice(junk) for _ in range(2)})
            assert reply.status == 200 or (reply.status, reply.step) == (422, page.step)
            accepted += reply.step != page.step != "closing"
            page = reply
    rows = stored()
    assert len(rows) == accepted
    assert all(0 <= value <= 1 for row in rows if not row["unrelated"] for value in row["ratings"].values())
    export_ratings(database, tmp_path / "all.csv")
    first, second = ([trial.ratings for trial in read_ratings(one).trials] for one in (database, tmp_path / "all.csv"))
    assert first == second
