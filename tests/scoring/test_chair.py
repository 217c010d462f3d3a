import json
import subprocess
import sys

import evaluate
import pandas as pd
import pytest

from tellmore import InputError
from tellmore.ratings import correlate
from tellmore.records import read_examples, write_examples
from tellmore.scoring import Scorer, score_files
from tellmore.study import study


def chair(texts, labels, **options):
    return Scorer([()] * len(texts), ["chair"], labels=labels, **options).score(texts)


@pytest.mark.parametrize(
    ("text", "labels", "invented"),
    [
        ("Two women and a puppy.", ["person"], ["puppy"]),
        ("Three people. Another person.", ["person"], []),
        ("A hot dog beside wine glasses.", ["dog"], ["hot dog", "wine glasses"]),
        ("It is hot, dog weather.", ["dog"], []),
        ("A baby elephant by the train tracks.", ["elephant"], []),
        ("A group of zebras at a baseball game.", ["zebra"], []),
        ("A teddy-bear on a sofa.", ["Couch", "bear"], ["teddy-bear"]),
        ("A bus.", [], ["bus"]),
    ],
)
def test_the_words_for_absent_kinds_are_found(text, labels, invented):
    (found,) = chair([text], [labels]).details["invented"]
    assert [text[mention["start"] : mention["end"]] for mention in found] == invented


def test_every_mention_counts_and_the_corpus_is_their_sum():
    scores = chair(["A dog, a cat and that cat.", "A dog.", "Sky."], [["dog"]] * 3)
    assert scores.corpus == {"chair_s": pytest.approx(1 / 3), "chair_i": 0.5}


def test_the_authors_file_replaces_our_words_and_the_signature_says_so(tmp_path):
    (tmp_path / "words.txt").write_text("dog, woofer\r\nchair,  seat\r\n \r\ntoilet\r\n\r\n", encoding="utf-8-sig")
    texts, labels = ["Two woofers, a puppy and a seat.", "The seat of the toilet."], [["toilet"]] * 2
    scores = chair(texts, labels, synonyms=tmp_path / "words.txt")
    assert [[mention["kind"] for mention in row] for row in scores.details["invented"]] == [["dog", "chair"], []]
    assert "words:file@" in scores.signatures["chair_s"]
    assert "words:tellmore@" in chair(texts, labels).signatures["chair_s"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [("dog", "must be a list"), ([18], "name of a kind"), (["n02084071"], "knows none"), (None, "needs labels")],
)
def test_labels_that_would_accuse_every_word_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        chair(["A dog."], [labels])


def test_the_module_has_a_value_for_each_row_and_takes_no_text_for_its_letters():
    result = evaluate.load("chair").compute(predictions=["A cat, a dog.", "Sky."], labels=[["cat"], []], per_row=True)
    assert result["rows"]["chair"] == [0.5, 0]
    with pytest.raises(InputError, match="must be a list"):
        evaluate.load("chair").compute(predictions=["A cat."], labels=["cat"])


def test_cocos_instances_and_captions_together_are_the_truth(cli, tmp_path):
    images = [{"id": 7, "file_name": "7.jpg", "width": 9, "height": 9}]
    files = {
        "results": [{"image_id": 7, "caption": "A dog, a kite and a cat."}],
        "captions": {"images": images, "annotations": [{"id": 1, "image_id": 7, "caption": "Kites in the sky."}]},
        "instances": {
            "images": images,
            "categories": [{"id": 18, "name": "dog"}],
            "annotations": [{"id": 1, "image_id": 7, "category_id": 18, "bbox": [1, 1, 4, 4]}],
        },
    }
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    results, captions, instances = (tmp_path / f"{name}.json" for name in files)
    score_files(results, captions, metrics=["chair"], objects=instances, per_row=tmp_path / "rows.jsonl")
    assert [mention["text"] for mention in json.loads((tmp_path / "rows.jsonl").read_text())["invented"]] == ["cat"]
    done = study(captions, predictions=results, metrics=["chair"], objects=instances, out=tmp_path / "study")
    assert [system["scores"]["chair_i"] for system in done.results["systems"].values()] == [pytest.approx(1 / 3)]
    with pytest.raises(InputError, match="--objects"):
        score_files(results, captions, metrics=["chair"])


ROWS = [
    {"id": str(at), "text": text, "labels": ["dog"], "ratings": [rating]}
    for at, (text, rating) in enumerate([("A dog.", 5), ("A dog and a cat.", 3), ("A cat.", 1)])
]


def test_labels_come_from_rows_in_a_table_a_data_frame_and_ratings(jsonl, tmp_path):
    pd.DataFrame(ROWS).to_csv(tmp_path / "rows.csv", index=False)
    for given in (tmp_path / "rows.csv", pd.DataFrame(ROWS), pd.DataFrame(ROWS).set_index("id")):
        scored = score_files(given, metrics=["chair"])
        assert (scored.ids, scored.systems["default"].rows["chair_i"].tolist()) == (["0", "1", "2"], [0, 0.5, 1])
    (found,) = correlate(jsonl(ROWS), ["chair_i"]).correlations
    assert found.coefficients.pearson == pytest.approx(-1)


def test_labels_survive_a_rewrite_and_other_columns_of_that_name_are_passed_over(jsonl, tmp_path):
    rows = [{"id": at, "references": ["A dog."], "labels": labels} for at, labels in enumerate([["dog"], [3, 4], 2])]
    write_examples(tmp_path / "again.jsonl", read_examples(jsonl(rows)))
    assert [example.labels for example in read_examples(tmp_path / "again.jsonl")] == [("dog",), None, None]


def test_it_needs_no_torch(jsonl):
    code = "import sys; from tellmore.scoring import score_files as s; s(sys.argv[1], metrics=['chair'])"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'torch' not in sys.modules", jsonl(ROWS)], check=True)


def test_llavas_descriptions_have_their_published_chair_s(real_data):
    scored = score_files(
        real_data("chair/llava_greedy.jsonl"), metrics=["chair"], synonyms=real_data("chair/synonyms.txt")
    )
    assert scored.systems["default"].corpus["chair_s"] == pytest.approx(0.45, abs=0.005)
