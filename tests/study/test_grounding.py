from dataclasses import replace

import pytest

from tellmore import InputError
from tellmore.grounding.objects import ObjectFinder
from tellmore.records import read_examples, read_predictions, write_examples
from tellmore.study import Decoding, study


@pytest.fixture(scope="module")
def done(trained, rooms, tmp_path_factory):
    decoding, out = Decoding(decoders=["g", "tb", "gr"]), tmp_path_factory.mktemp("grounded")
    return study(rooms, model=trained.checkpoint, out=out, decoding=decoding, metrics=["cider"])


def test_true_descriptions_of_the_synthetic_rooms_are_grounded_well_above_chance(done):
    people = done.results["references"]
    assert people["grounding"]["hallucination_rate"] < 0.02 < 0.3 < people["grounding"]["chance"]["hallucination_rate"]
    assert people["grounding"]["relation_accuracy"] > 0.9 > people["grounding"]["chance"]["relation_accuracy"]
    assert people["structure"]["sentence_order"] > 0.9


def test_the_grounded_decoder_names_more_objects_and_the_report_says_who_judged_it(done):
    recall = {name: system["grounding"]["object_recall"] for name, system in done.results["systems"].items()}
    assert recall["gr"] > max(recall["g"], recall["tb"])
    page = done.report.read_text()
    assert "gr was steered by the same objects that judge it" in page
    assert all(title in page for title in ("Out of vocabulary", "… by chance", "Order of first mentions"))


def test_trigram_blocking_repeats_no_three_words(done):
    for row in read_predictions(done.report.with_name("predictions.jsonl")):
        words = row.text.string.replace(".", " .").split()
        trigrams = list(zip(words, words[1:], words[2:], strict=False))
        assert row.system != "tb" or len(set(trigrams)) == len(trigrams)


def test_other_objects_give_other_grounded_texts_in_the_same_folder(done, trained, rooms, tmp_path):
    examples = [one for one in read_examples(rooms) if one.split == "test"]
    clocks = [replace(one, objects=(replace(one.objects[0], label="clock"),)) for one in examples[:20]]
    write_examples(tmp_path / "objects.jsonl", clocks)
    before = read_predictions(done.report.with_name("predictions.jsonl"))
    options = {"decoding": Decoding(decoders=["gr"]), "metrics": ["cider"], "out": tmp_path / "out"}
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "work").symlink_to(done.report.with_name("work"))
    again = study(rooms, model=trained.checkpoint, objects=tmp_path / "objects.jsonl", **options)
    assert (again.results["images"]["objects_given"], again.results["images"]["objects_detected"]) == (20, 0)
    after = read_predictions(tmp_path / "out" / "predictions.jsonl")
    assert [row.text for row in after] != [row.text for row in before if row.system == "gr"]


def test_the_grounded_decoder_has_the_studys_threshold_and_its_objects_are_found_once(
    done, trained, rooms, tmp_path, monkeypatch
):
    calls, find = [], ObjectFinder.find
    monkeypatch.setattr(ObjectFinder, "find", lambda *arguments: calls.append(1) or find(*arguments))
    examples = [one for one in read_examples(rooms) if one.split == "test"][:4]
    faint = [replace(one, objects=tuple(replace(item, score=0.2) for item in one.objects)) for one in examples]
    write_examples(tmp_path / "faint.jsonl", faint)
    options = {"decoding": Decoding(decoders=["gr"]), "metrics": ["cider"], "out": tmp_path, "examples": 0}
    again = study(tmp_path / "faint.jsonl", model=trained.checkpoint, min_object_score=0.1, **options)
    assert (again.results["settings"]["decoders"]["gr"]["min_score"], len(calls)) == (0.1, 1)
    sure = [row.text for row in read_predictions(done.report.with_name("predictions.jsonl")) if row.system == "gr"]
    assert [row.text for row in read_predictions(tmp_path / "predictions.jsonl")] == sure[:4]


def test_sentence_order_is_never_fitted_on_the_rows_that_it_judges(rooms, jsonl, tmp_path):
    rows = [{"id": one.id, "text": "A room. A bed."} for one in read_examples(rooms) if one.split == "train"]
    done = study(rooms, predictions=jsonl(rows[:10]), out=tmp_path / "out", metrics=["cider"], examples=0)
    assert done.results["settings"]["order_paragraphs"] == 2 * (len(rows) - 10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"objects": "absent.json"}, "absent.json: no such file"),
        ({"vocabulary": [" "]}, "the vocabulary has no label"),
        ({"tokenizer": "spaces"}, "there is no tokenizer 'spaces'"),
        ({"word_vectors": "absent.vec"}, "absent.vec"),
        ({"min_object_score": 2}, "must lie in 0..1"),
        ({"order_corpus": ["A room. A bed."]}, "at least 50 paragraphs"),
    ],
)
def test_a_bad_request_fails_before_any_model_is_loaded(rooms, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        study(rooms, model=tmp_path / "no-model", out=tmp_path, **options)
