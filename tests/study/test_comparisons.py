import csv
import json
import shutil

import pandas as pd
import pytest
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from tellmore import InputError
from tellmore.decoding import Decoder
from tellmore.records import read_examples
from tellmore.study import Decoding, study
from tellmore.study.systems import short_names

QUICK = {"metrics": ["cider"], "limit": 4, "examples": 1}
ODD = "=a_b|50% <i>&"


def test_each_model_prompt_and_decoder_is_a_system_that_writes_as_it_would_alone(cli, chat, rooms, tmp_path):
    first, second = (shutil.copytree(chat, tmp_path / name / "best") for name in "ab")
    common = ["--data", rooms, "--limit", 3, "--decoders", "g,n50", "--seeds", "0,1", "--max-new-tokens", 5]
    several = ["--model", first, "--model", second, "--prompt", "Look.", "--prompt", "Say more."]
    done = cli("study", *common, *several, "--metrics", "cider", "--out", tmp_path / "all")
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "all" / "results.json").read_text())
    assert list(results["systems"]) == [f"{m}/{p}/{d}" for m in "ab" for p in ("p1", "p2") for d in ("g", "n50")]
    assert len(results["comparisons"]) == 8 * 7 // 2
    assert results["settings"]["systems"]["b/p2/n50"] == {"model": "b", "prompt": "Say more.", "decoder": "n50"}
    assert "p2: “Say more.”" in done.stdout

    cli("generate", *common, "--model", second, "--prompt", "Say more.", "--out", tmp_path / "one")
    one, every = (pd.read_json(tmp_path / name / "predictions.jsonl", lines=True) for name in ("one", "all"))
    texts = every.groupby("system").text.agg(list)
    assert one.groupby("system").text.agg(list).to_dict() == {
        name: texts[f"b/p2/{name}"] for name in ("g", "n50@0", "n50@1")
    }
    assert texts["b/p1/g"] != texts["b/p2/g"]


def test_a_misspelt_second_model_fails_before_the_first_writes(chat, rooms, tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        study(rooms, model=[chat, tmp_path / "nothing"], out=tmp_path / "out")
    assert not list((tmp_path / "out").rglob("texts-*"))


@pytest.mark.parametrize(
    ("names", "short"),
    [
        (["org/small", "org/large"], ["small", "large"]),
        (["ours/model", "theirs/model"], ["ours", "theirs"]),
        (["a/x", "a/y", "b/x"], ["a/x", "a/y", "b/x"]),
        (["same", "same"], ["same-1", "same-2"]),
    ],
)
def test_short_names_tell_systems_apart(names, short):
    assert short_names(names) == short


def test_a_loaded_model_is_studied_as_it_is_now_and_left_unchanged(chat, rooms, tmp_path):
    model, processor = AutoModelForImageTextToText.from_pretrained(chat).train(), AutoProcessor.from_pretrained(chat)
    model.generation_config.repetition_penalty = 1.3
    options = QUICK | {"out": tmp_path, "decoding": Decoding(decoders=["g"], max_new_tokens=5, precision="fp32")}
    loaded = study(rooms, model=model, processor=processor, **options).by_text.text.tolist()
    assert loaded == study(rooms, model=chat, **options).by_text.text.tolist()
    assert model.training
    assert (model.generation_config.repetition_penalty, processor.image_processor.do_image_splitting) == (1.3, True)
    with torch.no_grad():
        model.lm_head.weight.neg_()
    assert study(rooms, model=(model, processor), **options).by_text.text.tolist() != loaded
    with pytest.raises(InputError, match="needs its processor"):
        study(rooms, model=model, **options)


def test_a_loaded_model_of_our_own_writes_as_its_checkpoint_does(trained, rooms, tmp_path):
    pair = [kind.from_pretrained(trained.checkpoint) for kind in (AutoModelForImageTextToText, AutoProcessor)]
    done = study(
        rooms, model=[tuple(pair), trained.checkpoint], decoding=Decoding(decoders=["g"]), out=tmp_path, **QUICK
    )
    first, second = done.by_text.groupby("system").text.agg(list)
    assert first == second


@pytest.fixture(scope="module")
def frame(rooms):
    examples = [example for example in read_examples(rooms) if example.split == "test"][:8]
    texts = {"people": lambda example: example.references[0].string, ODD: lambda _: "A bed. There is a red chair."}
    return pd.DataFrame(
        [{"id": e.id, "system": name, "text": text(e)} for name, text in texts.items() for e in examples]
    )


@pytest.fixture(scope="module")
def done(frame, rooms, tmp_path_factory):
    return study(rooms, predictions=frame, metrics=["cider", "rouge_l"], out=tmp_path_factory.mktemp("study"))


def test_a_study_of_a_data_frame_gives_data_frames(done, frame):
    assert done.by_text[["id", "system", "text"]].to_dict("list") == frame.to_dict("list")
    by_system = done.by_system
    assert by_system.rouge_l.to_dict() == pytest.approx(done.by_text.groupby("system").rouge_l.mean().to_dict())
    assert by_system.loc["people", "rouge_l"] == pytest.approx(1)
    assert by_system.loc[ODD, "hallucination_rate_low"] <= by_system.loc[ODD, "hallucination_rate"]


def test_the_papers_files_hold_the_results_and_keep_a_name_as_text(done):
    paper = done.report.parent / "paper"
    rows = list(csv.DictReader((paper / "scores.csv").open()))
    cell = next(row for row in rows if (row["system"], row["measure"]) == (f"'{ODD}", "CIDEr"))
    system = done.results["systems"][ODD]
    expected = [system["scores"]["cider"], *system["intervals"]["cider"]]
    assert [float(cell[key]) for key in ("value", "low", "high")] == pytest.approx(expected, abs=5e-4)
    assert "Hallucination rate, by chance" in " ".join((paper / "grounding.csv").read_text().split())
    assert r"=a\_b\textbar{}50\% \textless{}i\textgreater{}\&" in (paper / "grounding.tex").read_text()
    assert r"=a\_b\|50% \<i\>\&" in (paper / "scores.md").read_text()
    assert all((paper / f"{name}.pdf").read_bytes().startswith(b"%PDF") for name in ("heatmaps", "noun_phrases"))
    assert "8 synthetic images" in done.methods
    assert done.results["signatures"]["cider"] in done.methods


def test_a_later_study_removes_its_own_stale_files_and_no_edited_one(done, frame, tmp_path):
    paper = shutil.copytree(done.report.parent, tmp_path / "again") / "paper"
    (paper / "noun_phrases.tex").write_text("edited")
    shutil.copy(paper / "dice.csv", paper / "mine.csv")
    study(predictions=frame.assign(text="A bed."), out=paper.parent)
    assert not (paper / "noun_phrases.pdf").exists()
    assert ((paper / "noun_phrases.kept-1.tex").read_text(), (paper / "mine.csv").exists()) == ("edited", True)


def test_several_files_are_told_apart_by_their_names(cli, frame, rooms, tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        frame.to_json(tmp_path / name / "predictions.jsonl", orient="records", lines=True)
    files = [part for name in ("old", "new") for part in ("--predictions", tmp_path / name / "predictions.jsonl")]
    cli("study", "--data", rooms, *files, "--metrics", "cider", "--out", tmp_path / "out")
    systems = json.loads((tmp_path / "out" / "results.json").read_text())["systems"]
    assert list(systems) == ["old/people", f"old/{ODD}", "new/people", f"new/{ODD}"]


def test_without_references_the_report_leads_with_what_was_measured(cli, jsonl, tmp_path):
    rows = [{"id": 1, "text": "A dog sits. A cat lies.", "objects": [{"label": "dog", "box": [0, 0, 1, 1]}]}]
    done = cli("study", "--predictions", jsonl(rows), "--out", tmp_path / "out")
    assert done.stdout.split()[:2] == ["Words", "Sentences"]
    page = (tmp_path / "out" / "report.html").read_text()
    assert page.index("measured without references") < page.index("There are no references")


def test_decoders_combine_and_take_a_name():
    warm = Decoder.named("warm = st70 + n90 + mp5 + rp110")
    expected = {
        "do_sample": True,
        "top_k": 0,
        "temperature": 0.7,
        "top_p": 0.9,
        "min_p": 0.05,
        "repetition_penalty": 1.1,
    }
    assert (warm.name, warm.settings) == ("warm", expected)
    assert Decoder.named("s25+st70").settings["top_k"] == 25
    assert Decoder.named("mine=gr+b2").needs_objects
    assert warm.fingerprint(()) != Decoder.named("warm=st80").fingerprint(())


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["b2+n90"], "both search and sample"),
        (["n50+n90"], "sets top_p twice"),
        (["n50=n90"], "no other decoder has"),
        (["st70+"], "unknown decoder"),
        (["a=n50", "a=n90"], "two decoders are named a"),
    ],
)
def test_a_contradictory_decoder_is_refused(names, message):
    with pytest.raises(InputError, match=message):
        Decoding(decoders=names).runs()


def test_files_are_never_runs_of_one_system_and_silence_wins_no_ranking(tmp_path):
    objects = [{"label": "dog", "box": [0, 0, 1, 1]}]
    texts = {"step@1": ["A dog."] + [""] * 11, "step@2": ["A dog and a cat."] * 12}
    for name, own in texts.items():
        rows = pd.DataFrame([{"id": at, "text": text, "objects": objects} for at, text in enumerate(own)])
        rows.to_json(tmp_path / f"{name}.jsonl", orient="records", lines=True)
    done = study(predictions=[tmp_path / f"{name}.jsonl" for name in texts], out=tmp_path / "out")
    ranking = list(csv.DictReader((tmp_path / "out/paper/ranking.csv").open()))
    assert list(dict.fromkeys(row["system"] for row in ranking)) == ["step-2", "step-1"]
    assert "Refused or empty texts: 11 of 12 for step-1" in done.methods
