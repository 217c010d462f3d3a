import json
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tellmore.report.findings import findings
from tellmore.study import study
from tellmore.verification import verify, verify_text

MARKUP = '<img src=x onerror="document.title=1">\x1b[2J'


def flags(oracle):
    return [word for name, value in oracle.items() for word in (f"--{name}", value)]


def test_each_claim_gets_a_verdict_a_span_and_boxes(oracle, tmp_path):
    text = "## Bath\nA **red** towel hangs by a candle. There are five sinks."
    (row,) = verify_text(tmp_path / "red.png", text, **oracle).rows
    found = {claim["statement"]: claim for claim in row["claims"]}
    assert {statement: claim["verdict"] for statement, claim in found.items()} == {
        "The towel is red.": "unsupported",
        "There is a towel.": "supported",
        "The towel is by the candle.": "unsupported",
        "There is a candle.": "unsupported",
        "There are five sinks.": "unsupported",
        "There are sinks.": "supported",
    }
    assert all(text[claim["start"] : claim["end"]] == claim["text"] for claim in row["claims"])
    assert found["The towel is red."]["boxes"] == found["There is a towel."]["boxes"] != []
    assert found["There is a candle."]["boxes"] == []
    assert found["There are sinks."]["sentence"] == 1
    own = sum(claim["support"] for claim in row["claims"]) / 6
    first, second = row["sentence_support"]
    details = own**0.75 * (first**4 * second**2) ** (0.25 / 6)
    assert row["faithfulness"] == pytest.approx(details**0.6 * row["gist"] ** 0.4, abs=1e-5)


def test_the_terminal_marks_the_wrong_words_and_not_those_that_only_depend_on_them(oracle, cli, tmp_path):
    done = cli("verify", tmp_path / "red.png", "--text", f"A red towel hangs by a candle. {MARKUP}", *flags(oracle))
    assert done.returncode == 0
    assert "A [[red]] towel hangs by a [[candle]]." in done.stdout
    assert "\x1b" not in done.stdout
    assert "calibrated for a local HuggingFaceTB/SmolVLM-500M-Instruct" in done.stderr


def test_rows_keep_their_order_and_an_image_is_asked_each_question_once(oracle, asked, cli, jsonl):
    texts = [("red", "A towel."), ("blue", "A towel."), ("red", "A towel and a dog."), ("red", "Certainly!")]
    file = jsonl([{"image": f"{image}.png", "text": text} for image, text in texts])
    first = cli("verify", file, "--json", *flags(oracle)).stdout
    rows = [json.loads(line) for line in first.splitlines()]
    verdicts = [[claim["verdict"] for claim in row["claims"]] for row in rows]
    assert verdicts == [["supported"], ["unsupported"], ["supported", "unsupported"], []]
    assert rows[3] == {
        "format": 1,
        "id": "red.png",
        "system": "default",
        "faithfulness": None,
        "claims": [],
        "sentence_support": [],
        "gist": None,
    }
    assert [(image, len(questions)) for image, questions in asked] == [("red", 4), ("blue", 2)]  # with the sentences
    assert cli("verify", file, "--json", *flags(oracle)).stdout == first
    assert len(asked) == 2


def test_an_action_and_an_attribute_with_one_question_keep_their_own_evidence(oracle, jsonl):
    rows = [{"image": "blue.png", "text": text} for text in ("A dog is sleeping.", "A sleeping dog.")]
    together, reverse = (verify(jsonl(order), **oracle).rows for order in (rows, rows[::-1]))
    assert together == reverse[::-1]


def test_rows_find_their_images_in_the_data(oracle, jsonl):
    data = jsonl([{"id": 1, "image": "red.png"}, {"id": 2, "image": "blue.png"}], "data.jsonl")
    rows = verify(jsonl([{"id": 2, "text": "A dog."}, {"id": 1, "text": "A dog."}]), data, **oracle).rows
    assert [(row["id"], row["claims"][0]["verdict"]) for row in rows] == [("2", "supported"), ("1", "unsupported")]


@pytest.mark.parametrize(
    ("row", "more", "cause"),
    [
        ({}, [], "line 1: there is no image for the ids '1'"),
        ({"image": "gone.png"}, [], "gone.png"),
        ({"image": "rows.jsonl"}, [], "unreadable"),
        ({"image": "red.png"}, ["--text", "A dog."], "rows.jsonl"),
        ({"image": "red.png"}, ["--detector", "facebook/detr-resnet-50"], "cannot be asked for any phrase"),
    ],
)
def test_bad_input_is_refused_before_any_question(row, more, cause, oracle, asked, cli, jsonl):
    done = cli("verify", jsonl([{"id": 1, "text": "A dog.", **row}]), "--judge", "oracle:one", *more)
    assert (done.returncode, done.stdout, asked) == (2, "", [])
    assert cause in done.stderr


def test_a_model_that_cannot_answer_questions_is_no_judge(oracle, cli, trained, tmp_path):
    done = cli("verify", tmp_path / "red.png", "--text", "A dog.", *flags(oracle | {"judge": trained.checkpoint}))
    assert done.returncode == 2
    assert "cannot answer questions" in done.stderr


@pytest.fixture
def two_systems(oracle, jsonl, tmp_path):
    """Twelve different pictures, of which `careless` invents a candle in all."""
    rows = []
    for number in range(12):
        colour, thing = [("red", "towel"), ("blue", "dog")][number % 2]
        (tmp_path / str(number)).mkdir()
        Image.new("RGB", (64 + number, 48), colour).save(tmp_path / str(number) / f"{colour}.png")
        shared = {"id": number, "image": f"{number}/{colour}.png", "references": [f"A white {thing}."]}
        rows += [{"system": "careless", "text": f"A {thing} and a candle. " + "It is white. " * 6, **shared}]
        rows += [{"system": MARKUP, "text": f"A white {thing}.", **shared}]
    return jsonl(rows)


def test_a_study_ranks_tests_and_stores_the_verdicts(two_systems, oracle, tmp_path):
    results = study(predictions=two_systems, verify=True, metrics=["bleu"], out=tmp_path / "out", **oracle).results
    careless, careful = (results["systems"][name] for name in ("careless", MARKUP))
    assert (careless["invented"], careful["invented"]) == ({"candle": 12}, {})
    assert (careless["verdicts"]["accused_texts"], careful["verdicts"]["accused_texts"]) == (1, 0)
    assert careless["grounding"]["hallucination_rate"] == 0.5
    low, high = careful["verdicts"]["intervals"]["faithfulness"]
    assert careful["verdicts"]["chance"]["faithfulness"] < low <= careful["verdicts"]["faithfulness"] <= high
    assert results["references"]["verdicts"]["faithfulness"] == pytest.approx(careful["verdicts"]["faithfulness"])
    assert all(test["significant"] for test in results["verdict_comparisons"][:2])
    lead = findings(results)[0]
    assert lead.headline.startswith(f"{MARKUP} has the highest faithfulness")
    assert lead.detail == "It is significantly ahead of careless."
    unproven = [test | {"significant": False} for test in results["verdict_comparisons"]]
    assert "within chance" in findings(results | {"verdict_comparisons": unproven})[0].detail
    assert len(careless["sentences"]["noun_phrases"]) == len(careful["sentences"]["dice"]) == 7
    for name in ("claims.jsonl", "phrases.jsonl"):
        rows = [json.loads(line) for line in (tmp_path / "out" / name).read_text().splitlines()]
        assert [row["system"] for row in rows] == ["careless"] * 12 + [MARKUP] * 12 + ["references"] * 12


def test_the_report_ranks_the_systems_and_its_filter_reaches_every_text(two_systems, oracle, browser, tmp_path):
    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)
    page.goto(verify(two_systems, out=tmp_path / "out", **oracle).report.as_uri())
    assert page.locator("#who tbody th").all_text_contents()[:2] == [MARKUP, "careless"]
    expect(page.locator("#who tbody tr").first).to_contain_text("careless")
    assert page.locator("[onerror]").count() == 0
    texts = page.locator(".listed .texts > div:visible")
    expect(page.locator("output")).to_have_text("12 texts about 12 images. The first 10 images are shown.")
    page.get_by_role("button", name="Show more images").click()
    expect(texts).to_have_count(12)
    page.get_by_label("Only texts with unsupported words").uncheck()
    page.get_by_label("Words or id").fill("WHITE dog")
    expect(texts).to_have_count(6)
    page.get_by_label("Invented thing").select_option("candle")
    expect(page.locator("output")).to_have_text("0 texts about 0 images.")
    page.get_by_label("Words or id").fill("")
    texts.first.locator(".unsupported").click()
    expect(page.locator(".note").first).to_contain_text("There is a candle. Unsupported")
    assert not errors
    page.close()


def test_with_no_file_it_checks_photographs_that_come_with_its_libraries(cli, oracle, monkeypatch):
    monkeypatch.setattr("tellmore.verification.judge.Judge.ask", _denies_giraffes)
    done = cli("verify", "--judge", oracle["judge"], "--detector", oracle["detector"])
    assert done.returncode == 0, done.stderr
    assert re.findall(r"\[\[(.*?)\]\]", done.stdout) == ["giraffe"]
    assert "Planted in china.jpg (by danielbuechele, CC BY 2.0)" in done.stdout
    assert cli("verify", "--text", "A dog.").returncode == 2


def _denies_giraffes(judge, picture, questions):
    return {
        one: {word: -20 * (word == ("yes" if "giraffe" in one.text else "no")) for word in one.answers}
        for one in questions
    }


def test_real_models_find_the_wrong_words_in_a_photograph(real_data, jsonl):
    """The kitchen has a white stove, and no piano."""
    image = real_data("coco50/images/000000037777.jpg")
    texts = ("A white stove.", "A blue stove and a piano.")
    true, false = verify(jsonl([{"id": text, "image": str(image), "text": text} for text in texts])).rows
    assert [claim["support"] > 0.7 for claim in true["claims"]] == [True, True]
    accused = [claim["statement"] for claim in false["claims"] if claim["verdict"] == "unsupported"]
    assert accused == ["The stove is blue.", "There is a piano."]
