import json
import re
import shutil
from dataclasses import replace
from statistics import fmean

import pytest

from tellmore.decoding import PAPER_DECODERS
from tellmore.grounding.spacy_model import english
from tellmore.records import ImageObject, read_examples, read_predictions, write_examples
from tellmore.runtime.storage import only_writer
from tellmore.study import Decoding, generate, link_file, study

QUICK = ("--metrics", "bleu,cider")


@pytest.fixture(scope="module")
def done(trained, rooms, tmp_path_factory):
    return study(rooms, model=trained.checkpoint, out=tmp_path_factory.mktemp("study"))


def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_a_study_gives_every_table_for_all_11_decoders(done):
    stored = results(done.report.parent)
    assert (stored["format"], tuple(stored["systems"])) == (1, PAPER_DECODERS)
    longest = max(len(row.text.spans) for row in read_predictions(done.report.parent / "predictions.jsonl"))
    for system in stored["systems"].values():
        assert {"bleu_1", "bleu_2", "bleu_3", "bleu_4", "meteor", "rouge_l", "cider", "wmd"} <= set(system["scores"])
        assert set(system["scores"]) == set(system["intervals"]) == set(stored["signatures"])
        lengths = {key: len(values) for key, values in system["sentences"].items()}
        paper = ("noun_phrases", "over", "under", "dice", "linked", "heatmap_r")
        assert lengths == dict.fromkeys((*paper, "new_mentions", "repeated_mentions", "attention_shift"), longest)
    assert len(read_predictions(done.report.parent / "predictions.jsonl")) == 11 * 24


def test_the_model_really_learns_from_the_images(done):
    greedy = done.results["systems"]["g"]
    assert greedy["scores"]["cider"] >= 2 * greedy["shuffled_images"]["cider"] > 0


def test_the_report_says_that_the_sample_is_synthetic(done):
    assert "This data is synthetic" in done.report.read_text()


def test_a_studys_predictions_in_any_order_give_the_same_figures(done, rooms, tmp_path):
    rows = (done.report.parent / "predictions.jsonl").read_text().splitlines()
    (tmp_path / "reversed.jsonl").write_text("\n".join(reversed(rows)))
    again = study(rooms, predictions=tmp_path / "reversed.jsonl", out=tmp_path / "out")
    assert again.results["systems"] == done.results["systems"]


def test_with_no_arguments_it_draws_rooms_trains_and_reports(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tellmore.study.sample_run._SIZES", {"train": 16, "validation": 2, "test": 2})
    monkeypatch.setattr("tellmore.study.sample_run._OVERRIDES", ("epochs=1", "model.max_text_length=8"))
    run = cli("study")
    assert run.returncode == 0
    assert re.search(r"synthetic.*Report: tellmore-study.report\.html", run.stdout, re.DOTALL)
    assert len(results(tmp_path / "tellmore-study")["systems"]) == 11


def test_several_seeds_are_averaged_and_a_later_study_reuses_the_texts(cli, trained, rooms, tmp_path):
    shared = ("--data", rooms, "--model", trained.checkpoint, "--limit", 6, "--out", tmp_path, "--decoders", "g,pure")
    assert cli("generate", *shared).returncode == 0
    assert "Writing 6 texts; 12 were finished earlier" in cli("study", *shared, "--seeds", "0,1", *QUICK).stderr
    systems = results(tmp_path)["systems"]
    runs = [scores["cider"] for scores in systems["pure"]["runs"].values()]
    assert list(systems) == ["g", "pure"]
    assert systems["pure"]["scores"]["cider"] == pytest.approx(fmean(runs))
    assert systems["pure"]["deviation"]["cider"] == pytest.approx(abs(runs[0] - runs[1]) / 2**0.5)
    assert systems["pure"]["deviation"]["cider"] > 0


def test_rows_without_a_usable_image_are_counted_and_reported(cli, trained, rooms, tmp_path):
    examples = read_examples(rooms)[-5:]
    (tmp_path / "bad.png").write_bytes(examples[0].image.read_bytes()[:300])
    broken = [replace(examples[0], image=tmp_path / "gone.png"), replace(examples[1], image=tmp_path / "bad.png")]
    write_examples(tmp_path / "data.jsonl", broken + examples[2:])
    run = cli(
        "study",
        "--data",
        tmp_path / "data.jsonl",
        "--model",
        trained.checkpoint,
        "--decoders",
        "g",
        "--out",
        tmp_path,
        *QUICK,
    )
    assert re.search(r"unreadable image: .*data\.jsonl, line 2: .*bad\.png", run.stderr)
    assert [results(tmp_path)["images"][key] for key in ("rows", "studied", "missing", "unreadable")] == [5, 3, 1, 1]
    assert "1 missing and 1 unreadable" in (tmp_path / "report.html").read_text()


def test_a_folder_names_the_text_file_that_it_lacks(cli, rooms, tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for name in "ab":
        shutil.copy(read_examples(rooms)[0].image, folder / f"{name}.png")
    (folder / "a.txt").write_text("a bed")
    run = cli("study", "--data", folder, "--out", tmp_path / "out")
    assert run.returncode == 2
    assert f"{folder / 'b.txt'} is missing or empty" in run.stderr


def test_the_detector_finds_the_objects_that_the_data_lacks(trained, rooms, tmp_path, monkeypatch):
    english()  # from the usual cache
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / "cache"))  # an earlier run's detections would prove nothing
    first, second = read_examples(rooms)[-2:]
    write_examples(tmp_path / "data.jsonl", [first, replace(second, objects=None)])
    asked = {"model": trained.checkpoint, "out": tmp_path, "decoding": Decoding(decoders=["g"]), "metrics": ["cider"]}
    found = study(tmp_path / "data.jsonl", **asked).results
    assert (found["images"]["objects_given"], found["images"]["objects_detected"]) == (1, 1)
    assert found["settings"]["detector"]["name"] == "facebook/detr-resnet-50"
    assert study(tmp_path / "data.jsonl", **asked, detector="none").results["images"]["objects_detected"] == 0


def test_texts_without_references_get_the_measures_that_need_none(jsonl, tmp_path):
    rows = [{"id": 1, "text": "There is a bed and a giraffe.", "objects": [{"label": "bed", "box": [0, 0, 1, 0.5]}]}]
    system = study(predictions=jsonl(rows), out=tmp_path / "out").results["systems"]["default"]
    assert system["scores"] == {"repeated_sentences": 0}
    assert [system["sentences"][key][0] for key in ("noun_phrases", "linked", "dice")] == [2, 50, None]


def test_objects_that_replace_those_of_the_data_are_noted(jsonl, tmp_path):
    bed, dog = ([{"label": label, "box": [0, 0, 1, 1]}] for label in ("bed", "dog"))
    data = jsonl([{"id": name, "references": ["a bed"], "objects": bed} for name in "ab"], "data.jsonl")
    texts = jsonl([{"id": "a", "text": "a bed", "objects": bed}, {"id": "b", "text": "a bed", "objects": dog}])
    notes = study(data, predictions=texts, out=tmp_path / "out", metrics=["cider"]).results["notes"]
    assert notes == ["The predictions' own objects take the place of the data's for the ids 'b'."]


def test_a_predictions_file_in_the_output_folder_is_not_rewritten(cli, jsonl, tmp_path):
    path = jsonl([{"id": 1, "text": "", "references": ["a bed"]}], "predictions.jsonl")
    before = path.read_text()
    assert cli("study", "--predictions", path, "--out", tmp_path, *QUICK).returncode == 0
    assert path.read_text() == before
    assert results(tmp_path)["systems"]["default"]["scores"]["bleu_1"] == pytest.approx(0)


A, B = ({"id": name, "text": "a bed", "references": ["a bed"]} for name in "ab")


@pytest.mark.parametrize(
    ("rows", "more", "message"),
    [
        ([A, A], [], r"rows\.jsonl, line 2: the id 'a' is repeated"),
        ([A, B, A | {"system": "x"}], [], r"rows\.jsonl, line 2: .* but 'x' lacks 'b'"),
        ([A, {"id": "b", "text": "x"}], [], r"rows\.jsonl, line 2: 'references' is missing"),
        ([A, A | {"system": "x", "references": ["no"]}], [], r"rows\.jsonl, line 2: 'references' differs"),
        ([A], ["--data", "ROOMS"], r"rows\.jsonl, line 1: .* has no example with the id 'a'"),
        ([A], ["--model", "x"], "not both"),
        ([A], ["--decoders", "g"], "need a model"),
        ([A], ["--linker", "best"], "unknown linker 'best'"),
        ([A], ["--metrics", "spice"], "no metric 'spice'"),
        (None, ["--decoders", "g,x9"], "unknown decoder 'x9'"),
        (None, ["--seeds", "0,one"], "--seeds takes whole numbers"),
        (None, ["--data", "absent.jsonl"], r"absent\.jsonl: no such file"),
        (None, ["--data", "ROOMS", "--split", "tset"], "no example is in the split 'tset'"),
        (None, ["--data", "ROOMS", "--model", "./absent"], "absent: no such folder"),
        (None, ["--data", "ROOMS", "--device", "abacus"], "the device 'abacus' cannot be used"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(cli, jsonl, rooms, tmp_path, rows, more, message):
    arguments = [*(["--predictions", jsonl(rows)] if rows else []), *(rooms if one == "ROOMS" else one for one in more)]
    run = cli("study", *arguments, "--out", tmp_path / "out")
    assert (run.returncode, run.stdout) == (2, "")
    assert re.search(message, run.stderr)


def test_files_of_the_users_in_the_output_folder_are_kept(cli, jsonl, tmp_path):
    own = jsonl([B], "predictions.jsonl").read_text()
    for row in (A, A | {"text": "a lamp"}):
        assert cli("study", "--predictions", jsonl([row]), "--out", tmp_path, *QUICK).returncode == 0
    assert [path.read_text() for path in tmp_path.glob("*.kept-*")] == [own]
    assert "is an input" in cli("generate", "--data", tmp_path / "predictions.jsonl", "--out", tmp_path).stderr
    (tmp_path / "sample").mkdir()
    jsonl([B], "sample/examples.jsonl")
    assert "holds other data" in cli("study", "--out", tmp_path).stderr


def test_texts_without_ids_follow_the_order_of_the_split(rooms, tmp_path):
    texts = [example.references[0].string for example in read_examples(rooms) if example.split == "test"]
    (tmp_path / "lines.txt").write_text("\n".join(texts))
    found = study(rooms, predictions=tmp_path / "lines.txt", out=tmp_path, metrics=["rouge_l"]).results
    assert found["systems"]["default"]["scores"]["rouge_l"] == 1


def test_rows_without_a_split_are_reported(trained, rooms, tmp_path):
    first, second = read_examples(rooms)[-2:]
    write_examples(tmp_path / "data.jsonl", [first, replace(second, split=None)])
    done = study(tmp_path / "data.jsonl", model=trained.checkpoint, out=tmp_path, decoding=Decoding(decoders=["g"]))
    assert "1 rows have no split" in done.report.read_text()


def test_a_study_scores_as_score_does_with_another_tokenizer_and_word_vectors(cli, jsonl, tmp_path):
    (tmp_path / "words.txt").write_text("cat 1 0\nCat 1 1\ndog 0 1\n")
    texts = jsonl([{"id": key, "text": "A Cat, a dog", "references": [f"a cat, a {key}"]} for key in ("dog", "cat")])
    options = ("--metrics", "rouge_l,wmd", "--tokenizer", "none", "--word-vectors", tmp_path / "words.txt")
    assert cli("study", "--predictions", texts, "--out", tmp_path / "out", *options).returncode == 0
    scored, studied = json.loads(cli("score", texts, "--json", *options).stdout), results(tmp_path / "out")
    assert studied["signatures"] == scored["signatures"]
    assert studied["systems"]["default"]["scores"] == scored["systems"]["default"]["scores"]


def test_the_validation_score_of_a_checkpoint_is_that_of_the_texts_it_writes(trained, rooms, tmp_path):
    greedy = Decoding(decoders=["g"], precision="fp32")
    found = study(rooms, model=trained.checkpoint, split="validation", out=tmp_path, decoding=greedy, metrics=["cider"])
    assert found.results["systems"]["g"]["scores"]["cider"] == pytest.approx(trained.best.scores["cider"])


def test_an_image_without_a_box_is_one_whole_region_and_an_empty_box_still_gives_a_text(trained, rooms, tmp_path):
    boxes = {"none": [], "whole": [(0, 0, 1, 1)], "empty": [(0.5, 0.5, 0.5, 0.5)]}
    room = read_examples(rooms)[-1]
    data = [replace(room, id=key, objects=tuple(ImageObject("bed", box) for box in boxes[key])) for key in boxes]
    written = generate(data, tmp_path, model=trained.checkpoint, decoding=Decoding(decoders=["g"]))
    texts = {row.id: row.text for row in read_predictions(written)}
    assert texts["none"] == texts["whole"]
    assert all(len(set(text.string.split())) > 5 for text in texts.values())


def test_a_second_study_of_one_folder_is_refused_and_the_next_clears_up_after_a_killed_one(cli, jsonl, tmp_path):
    arguments = ("study", "--predictions", jsonl([A]), "--out", tmp_path, *QUICK)
    with only_writer(tmp_path):
        assert "another command is writing there" in cli(*arguments).stderr
    (draft := tmp_path / ".results.json.0123abcd.tmp").touch()
    assert cli(*arguments).returncode == 0
    assert not draft.exists()


def test_sentences_that_differ_only_in_case_may_have_other_phrases(jsonl):
    rows = link_file(
        jsonl([{"id": 1, "text": ["Sink.", "sink"], "objects": []}, {"id": 2, "text": "a. a", "objects": []}])
    )
    assert [row["id"] for row in rows] == ["1", "2"]
    assert [phrase["text"].lower() for phrase in rows[0]["phrases"]] == ["sink"]


def test_plain_scores_and_links_a_text_without_its_markup_and_stores_it_as_written(jsonl, tmp_path):
    text = "<think>Is that a dog?</think>**There is a red couch here.**"
    rows = jsonl([{"id": 1, "text": text, "references": ["There is a red couch here."], "objects": []}])
    system = study(predictions=rows, out=tmp_path / "out", metrics=["rouge_l"], plain=True).results["systems"][
        "default"
    ]
    assert system["scores"]["rouge_l"] == pytest.approx(1)
    assert system["grounding"]["statuses"]["unsupported"] == 1
    assert json.loads((tmp_path / "out" / "predictions.jsonl").read_text())["text"] == text
