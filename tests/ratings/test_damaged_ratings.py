"""Tables, designs and forms, damaged at random, give a result or a clear error."""

import csv
import io
import json
import re
from contextlib import closing
from urllib.parse import parse_qsl, urlencode

import pytest
from fastapi.testclient import TestClient

from tellmore import ratings
from tellmore.ratings import analyze, export_ratings, read_ratings, render, write_analysis
from tellmore.ratings.analysis import statistics
from tellmore.ratings.columns import ROLES
from tellmore.ratings.site.app import create_site
from tellmore.ratings.site.database import Database
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import write_json
from tests.fuzzing import VALUES, damaged, fuzz
from tests.ratings.test_tables import TABLES

WIDE = "rater,image,system,text,flow,unrelated,languages\n" + "".join(
    f"{rater},{image},g,A cat,{image} - Fair,no,English\n" for rater in "ab" for image in (1, 2)
)
LONG = 'rater\titem\tcriterion\trating\tattention_check\na\t1\tflow\t4\tpass\nb\t1\tflow\t"[1, 2]"\tfail\n'
BATCH = (
    "HITId,WorkerId,AssignmentStatus,Input.text_1,Input.text_2,Answer.flow_1,Answer.flow_2.on,Answer.taskAnswers\n"
    'h,a,Approved,A cat,A dog,4,false,"[{""truth_1"": {""1"": true, ""2"": false}}]"\nh,b,Rejected,A cat,A dog,{},,\n'
)
ROWS = "".join(
    json.dumps({"id": n, "system": "g", "text": "a" + " cat" * n, "references": ["a cat"], "ratings": {"flow": [n, 2]}})
    + "\n"
    for n in (1, 2, 3)
)
DESIGN = """extends: concadia
questions:
  - &first {name: flow, text: "Does it flow?", min: 1, max: 7}
  - {<<: *first, name: truth, type: slider}
systems: [g, b2]
hypotheses:
  - {name: H, criterion: flow, higher: b2, lower: g}
hold_minutes: 0.5
"""
FORM = "participant=me&consent=yes&step=1&q-imagine=0.5&q-learn=1&q-languages=English&q-understood=Yes&q-comments="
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
WITH_EXCLUSIONS = {"wide.csv": WIDE, "long.tsv": LONG, "batch.csv": BATCH}


def with_other_cells(content, random):
    text = content.decode()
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
    return stream.getvalue().encode()


def with_other_keys(content, random):
    rows = [json.loads(line) for line in content.splitlines()]
    for row in random.choices(rows, k=2):
        row[random.choice([*row, *HEADERS[: len(ROLES)]])] = random.choice(
            [*VALUES, *CELLS, [None, 2], {"a": {}}, {"\ud800": 1}]
        )
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def with_other_fields(content, random):
    form = dict(parse_qsl(content.decode(), keep_blank_values=True))
    junk = [*CELLS, b"\xff\xed\xa0\x80", "x" * 2001, "0.5", "1"]
    return urlencode(form | {random.choice([*form, "unrelated"]): random.choice(junk) for _ in range(2)}).encode()


@pytest.fixture
def read_table(monkeypatch):
    def read(path):
        try:
            result = analyze(path, regression=False)
        except InputError as error:
            if path.name not in str(error):
                pytest.fail(f"the file is not named: {error}")
            raise
        write_json(written := path.with_name("result.json"), result.to_json())
        assert json.loads(written.read_bytes()) == result.to_json()
        assert render(result).replace("\n", "").isprintable()

    monkeypatch.setattr(statistics, "SAMPLES", 100)
    return read


@pytest.mark.parametrize("name", TABLES)
def test_a_table_with_other_cells_is_analysed_or_refused_by_its_name(name, read_table, tmp_path):
    damage, tries = (with_other_keys, 150) if name.endswith(".jsonl") else (with_other_cells, 15)
    assert fuzz(tmp_path / name, read_table, TABLES[name], tries, damage)


@pytest.mark.parametrize("name", WITH_EXCLUSIONS)
def test_a_table_with_other_bytes_is_analysed_or_refused_by_its_name(name, read_table, tmp_path):
    assert fuzz(tmp_path / name, read_table, WITH_EXCLUSIONS[name], 20)


def test_damaged_rows_are_correlated_or_refused(read_table, tmp_path):
    def read(path):
        read_table(path)
        render(ratings.correlate(path, ["rouge_l"]))

    assert fuzz(tmp_path / "rows.jsonl", read, ROWS, 20)


def test_a_damaged_design_can_be_stored_or_is_refused(tmp_path):
    def read(path):
        design = ratings.load_design(path)
        assert ratings.Design.model_validate_json(design.model_dump_json()) == design

    assert fuzz(tmp_path / "design.yaml", read, DESIGN, 20)


def test_a_criterion_named_with_half_an_emoji_gets_its_report(jsonl, tmp_path):
    page = write_analysis(analyze(jsonl([{"id": 1, "ratings": {"flow \ud83e": [1, 2]}}])), tmp_path)
    assert "flow \\ud83e" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(("damage", "tries"), [(damaged, 8), (with_other_fields, 20)])
def test_whatever_is_posted_is_refused_or_can_be_exported_and_read(damage, tries, pictures, database, stored, tmp_path):
    def post(path):
        """The same bytes are sent as the link, the consent, a trial's answers and the closing ones."""
        content, name = path.read_bytes(), f"{'=/%é<'[len(rows := stored()) % 5]}simulated-{len(rows)}"
        replies = [client.post("/", params=content[:2000].decode("latin-1"), content=content)]
        trial = client.post("/", data={"participant": name, "consent": "yes"}).url
        replies.append(reply := client.post(trial, content=content))
        is_accepted = 'name="step" value="1"' not in reply.text
        assert len(stored()) == len(rows) + is_accepted
        replies += [client.post(trial, content=body) for body in (FORM, content + b"&step=closing")]
        assert {reply.status_code for reply in replies} <= {200, 403, 422}

    changes = {"trials": 1, "images": 2, "attention_checks": [], "data": pictures}
    ratings.prepare(pictures / "generated.jsonl", "concadia", database=database, **changes)
    with closing(Database(database)) as opened, TestClient(create_site(opened)) as client:
        fuzz(tmp_path / "form", post, FORM, tries, damage)
    assert all(0 <= value <= 1 for row in stored() if not row["unrelated"] for value in row["ratings"].values())
    export_ratings(database, tmp_path / "all.csv")
    first, second = ([trial.ratings for trial in read_ratings(one).trials] for one in (database, tmp_path / "all.csv"))
    assert first == second
