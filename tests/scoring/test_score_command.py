import json
import os
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from tellmore.scoring import METRICS, Scorer
from tests.packing import json_lines

PREDICTIONS = ["a dog runs, fast", "NA", "", "a red bus"]
REFERENCES = [["a dog runs", "a fast dog"], ["NA", "null"], ["two cats"], ["a red bus in town"]]
ROWS = list(zip([17, 2, 30, 4], PREDICTIONS, REFERENCES, strict=True))
QUICK = "--metrics", "bleu,rouge_l,cider"


ANNOTATIONS = {
    "images": [{"id": number, "file_name": f"{number}.jpg"} for number, _, _ in ROWS],
    "annotations": [{"id": 9, "image_id": n, "caption": text} for n, _, texts in ROWS[::-1] for text in texts],
}
FILES = {
    "own.jsonl": json_lines({"id": n, "text": text, "references": texts} for n, text, texts in ROWS),
    "no_ids.jsonl": json_lines({"prediction": text, "references": texts} for _, text, texts in ROWS),
    "texts.jsonl": json_lines({"id": n, "text": text} for n, text, _ in ROWS),
    "examples.jsonl": json_lines({"id": str(n), "references": texts} for n, _, texts in ROWS[::-1]),
    "results.json": json.dumps([{"image_id": n, "caption": text, "id": 1} for n, text, _ in ROWS]),
    "annotations.json": json.dumps(ANNOTATIONS),
    "indented.json": json.dumps(ANNOTATIONS, indent=2),
    "wide.csv": 'Prediction,Reference 1,Reference 2\n"a dog runs, fast",a dog runs,a fast dog\nNA,NA,null\n'
    ",two cats,\na red bus,a red bus in town,\n",
    "lists.tsv": "id\tprediction\treferences\n" + "".join(f"{n}\t{text}\t{texts}\n" for n, text, texts in ROWS),
    "long.txt": "image_id,caption\n" + "".join(f"{n},{text}\n" for n, _, texts in ROWS for text in texts),
    "lines.txt": "\n".join(PREDICTIONS) + "\n\n",
    "first.txt": "\r\n".join(texts[0] for texts in REFERENCES),
    "second.txt": "a fast dog\nnull\n\n\n\n",
}


@pytest.fixture
def score(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(arguments, *more, **files):
        for name, text in (FILES | {name.replace("_", "."): text for name, text in files.items()}).items():
            (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return cli("score", *arguments.split(), *more)

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        "own.jsonl",
        "no_ids.jsonl",
        "wide.csv",
        "lists.tsv",
        "texts.jsonl --references examples.jsonl",
        "texts.jsonl --references long.txt",
        "results.json --references annotations.json",
        "results.json --references indented.json",
        "lines.txt --references first.txt --references second.txt",
        "lines.txt --references own.jsonl",
    ],
)
def test_every_format_gives_the_same_scores(score, arguments):
    done = score(arguments, *QUICK, "--json")
    result, expected = json.loads(done.stdout), Scorer(REFERENCES, ["bleu", "rouge_l", "cider"]).score(PREDICTIONS)
    assert (result["format"], result["signatures"]) == (1, expected.signatures)
    assert result["systems"]["default"]["scores"] == pytest.approx(expected.corpus)
    assert "prediction is empty" in done.stderr


def test_the_order_of_rows_changes_nothing_even_in_the_intervals(score):
    turned = "".join(FILES["own.jsonl"].splitlines(keepends=True)[::-1])
    assert score("own.jsonl --json").stdout == score("turned.jsonl --json", turned_jsonl=turned).stdout


def test_the_default_table(score):
    lines = score("own.jsonl").stdout.split("\n\n")[0].splitlines()
    assert [line.split()[0] for line in lines[1:]] == "BLEU-1 BLEU-2 BLEU-3 BLEU-4 METEOR ROUGE-L CIDEr".split()
    assert lines[-1].split()[1] == f"{Scorer(REFERENCES).score(PREDICTIONS).corpus['cider']:.4f}"


def test_the_help_names_every_metric(score):
    assert set(METRICS) <= set(score("--help").stdout.replace(",", " ").replace(".", " ").split())


def test_the_table_of_metrics_imports_no_numerical_library():
    code = "import sys, tellmore.scoring.catalogue; print(sorted({'numpy', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_rows_are_written_under_their_ids(score, tmp_path):
    score("own.jsonl --metrics rouge_l --per-row out/rows.jsonl")
    rows = {
        row["id"]: row["rouge_l"] for row in map(json.loads, (tmp_path / "out/rows.jsonl").read_text().splitlines())
    }
    assert (rows["2"], rows["30"], len(rows)) == (pytest.approx(1), 0, 4)


def test_files_and_columns_can_be_systems(score):
    files = json.loads(score("texts.jsonl results.json --references annotations.json --json", *QUICK).stdout)
    assert list(files["systems"]) == ["texts", "results"]
    assert {pair["p"] for pair in files["comparisons"]} == {1}
    options = "--prediction-column a --prediction-column b --reference-column truth --context-column b"
    done = score(f"t.csv {options} --metrics copied --json", t_csv="a,b,truth\nred bus,a bus,x\n")
    scores = {name: system["scores"]["copied"] for name, system in json.loads(done.stdout)["systems"].items()}
    assert scores == {"a": 0.5, "b": 1}


def test_one_image_takes_frequencies_from_a_file_and_the_rest_are_named(score):
    arguments = "one.jsonl --references annotations.json --document-frequencies annotations.json --metrics cider --json"
    done = score(arguments, one_jsonl='{"id": 4, "text": "a red bus in town"}')
    assert json.loads(done.stdout)["systems"]["default"]["scores"]["cider"] == pytest.approx(10)
    assert "no prediction: the ids '30', '2', '17'" in done.stderr


class TestNamesStayText:
    NAME = "a|b_*c* <i>&\\input{x}$%\n\x1b[31m"

    @pytest.fixture
    def output(self, score):
        systems = (self.NAME, "a dog"), ("worse", "a cat")
        rows = [
            {"id": n, "system": name, "text": text, "references": ["a dog"]} for n in range(9) for name, text in systems
        ]
        return lambda format: score(f"s.jsonl --metrics rouge_l --format {format}", s_jsonl=json_lines(rows)).stdout

    def test_terminal(self, output):
        line = output("table").splitlines()[1]
        assert "$%\\n\\x1b[31m" in line
        assert line.endswith("1.0000  [1.0000, 1.0000]  worse")

    def test_markdown(self, output):
        html = MarkdownIt().enable("table").render(output("markdown"))
        assert "<td>(1) a|b_*c* &lt;i&gt;&amp;\\input{x}$%\\n\\x1b[31m</td>" in html
        assert "1.0000<sup>2</sup>" in html

    def test_latex(self, output):
        assert output("latex").splitlines()[4] == (
            r"(1) a\textbar{}b\_{*}c{*} \textless{}i\textgreater{}\&\textbackslash{}input\{x\}\$\%"
            r"\textbackslash{}n\textbackslash{}x1b{[}31m & 1.0000$^{2}$ [1.0000, 1.0000] \\"
        )


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ("gone.csv", "", "gone.csv: no such file"),
        ("texts.jsonl", "", "Give --references FILE"),
        ("own.jsonl --metrics spice", "", "no metric 'spice'"),
        ("own.jsonl --metrics object_recall", "", "`tellmore ratings correlate`"),
        ("own.jsonl --metrics text_purpose", "", "needs --classifier"),
        ("own.jsonl --json --format table", "", "contradict each other"),
        ("own.jsonl --metrics copied", "", "--context-column"),
        ("own.jsonl --per-row ./own.jsonl", "", "would replace this input"),
        ("results.json --references x.json", '{"annotations": [{"image_id": 1, "caption": null}]}', "'1' is empty"),
        ("x.csv", "id,image_id,prediction\n1,7,a\n2,7,b\n", "The ids come from 'image_id'"),
        ("own.jsonl own.jsonl", "", "in an earlier file too"),
        ("wide.csv --reference-column truth", "", "no column is named 'truth'. It has 'prediction'"),
        ("x.csv", "prediction,reference\na,b\nc,\n", "x.csv, line 3: 'references' is empty or missing"),
        ("x.csv", "pred,output,reference\na,b,c\n", "several columns could be the predictions"),
        ("x.txt --references first.txt", "a\nb\n", "end after 2 rows, and first.txt has 4"),
        ("lines.txt --references x.txt", "a\n\nb\nc\n", "x.txt, line 2: 'references' is empty"),
        ("lines.txt --references first.txt --references x.txt", "a\n", "x.txt: it has 1 rows"),
        ("texts.jsonl --references x.csv", "id,caption\n17,a\n17,\n", "line 3: the reference for the id '17' is empty"),
        ("x.jsonl --references examples.jsonl", '{"id": 5, "text": "a"}', "no references for the ids '5'"),
        ("x.jsonl", '{"id": 5, "text": "a", "references": "a dog"}', "line 1: 'references' must be a list"),
        ("x.jsonl", '{"id": 17, "text": "a"}\n{"id": "17", "text": "b"}', "line 2: the id '17' is repeated"),
        ("texts.jsonl --references x.jsonl", '{"id": 2, "references": ["a"]}\n' * 2, "line 2: the id '2' is repeated"),
        ("own.jsonl x.jsonl", '{"id": 17, "text": "a"}', "'x' lacks '2', '4', '30'"),
        ("own.jsonl x.jsonl", FILES["own.jsonl"].replace("two cats", "a hen"), "the id '30' has other references"),
        ("results.json --references x.json", '{"annotations": [{"image_id": 1, "bbox": []}]}', "captions_*.json"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(score, arguments, text, message):
    done = score(arguments, **{f"x_{suffix}": text for suffix in ("csv", "txt", "jsonl", "json")})
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_neither_java_nor_torch_is_used(tmp_path):
    (tmp_path / "own.jsonl").write_text(FILES["own.jsonl"])
    (tmp_path / "vectors.txt").write_text("dog 1 0\nbus 0 1\n")
    metrics = "bleu,meteor,rouge_l,cider,wmd,length_ratio,distinct,self_bleu,repeated_sentences"
    command = [sys.executable, "-X", "importtime", "-m", "tellmore", "score", "own.jsonl", "--metrics", metrics]
    done = subprocess.run(
        [*command, "--word-vectors", "vectors.txt"], cwd=tmp_path, env=os.environ | {"PATH": ""}, capture_output=True
    )
    imported = {line.rpartition(b"|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert b"ot" in imported
    assert b"torch" not in imported


@pytest.mark.parametrize("format", ["table", "markdown", "json"])
def test_too_few_rows_for_a_test_are_said_to_be(format, cli, jsonl):
    rows = [{"id": n, "system": name, "text": text, "references": texts} for n, text, texts in ROWS for name in "ab"]
    printed = cli("score", jsonl(rows), *QUICK, "--format", format).stdout
    assert "4 rows are too few for any test to reach significance: 2 systems need at least 6." in printed
    assert "significantly" not in printed.lower()


def test_many_rows_show_progress_within_a_system(cli, jsonl, monkeypatch):
    monkeypatch.setattr("tellmore.runtime.progress._SECONDS_BETWEEN_LINES", 0)
    rows = [{"id": number, "text": "a dog", "references": ["a dog"]} for number in range(1025)]
    shown = cli("score", jsonl(rows), "--metrics", "meteor").stderr.splitlines()
    assert {"METEOR: 500 of 1025", "Scoring systems: 1 of 1", "Resampling: 1000 of 1000"} <= set(shown)
