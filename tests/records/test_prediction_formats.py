import json

import pytest

from tellmore import InputError
from tellmore.records import read_predictions
from tellmore.records.joined import read_references


@pytest.fixture
def read(tmp_path):
    def read(name, text, encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding=encoding, newline="")
        return read_predictions(tmp_path / name)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lines_keep_their_places_and_only_line_ends_part_them(read, encoding):
    rows = read("p.txt", "[1] café, text\r\n\r\na\u2028b\x0cc\n", encoding)
    assert [(row.id, row.text.string) for row in rows] == [
        ("#1", "[1] café, text"),
        ("#2", ""),
        ("#3", "a\u2028b\x0cc"),
    ]


def test_rows_without_ids_are_numbered_within_each_system(read):
    rows = read("p.csv", "system;prediction\na;null\nb;NA\na;None\nb;nan\n")
    assert [(row.system, row.id, row.text.string) for row in rows] == [
        ("a", "#1", "null"),
        ("b", "#1", "NA"),
        ("a", "#2", "None"),
        ("b", "#2", "nan"),
    ]


@pytest.mark.parametrize("cell", ["""["it's", "\\ud83d\\ude00"]""", """["it's", '😀']""", """["it's"\n '😀']"""])
def test_a_cell_may_hold_a_list_from_json_pandas_or_numpy(read, cell):
    (row,) = read("p.csv", 'prediction,references\nx,"' + cell.replace('"', '""') + '"\n')
    assert [text.string for text in row.references] == ["it's", "😀"]


def test_a_reference_in_brackets_stays_text(read):
    assert read("p.csv", "prediction,reference\nx,[a dog]\n")[0].references[0].string == "[a dog]"


def test_unknown_json_keys_are_ignored(read):
    (row,) = read("p.jsonl", json.dumps({"id": 1, "text": "a", "prediction": 3, "gold": [{}], "target": 1, "img": {}}))
    assert (row.text.string, row.references, row.image) == ("a", (), None)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("p.txt", "", "no predictions"),
        ("p.csv", "id,prediction\n1,a\n,b\n", "line 3: 'id' is missing"),
        ("p.jsonl", '{"id": 1, "text": "a"}\n{"id": 2}', "line 2: 'text' is missing"),
        ("p.jsonl", '{"id": 1, "answer": "a"}', "--prediction-column. It has 'id', 'answer'"),
        ("p.jsonl", '{"id": 1, "text": null}', "must be a string"),
    ],
)
def test_a_bad_file_is_named(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


def test_real_coco_files(real_data):
    path = real_data("formats/coco_results_fakecap.json")
    expected = [(str(row["image_id"]), row["caption"]) for row in json.loads(path.read_text())]
    assert [(row.id, row.text.string) for row in read_predictions(path)] == expected
    path = real_data("formats/coco_mini_captions_val2017.json")
    found = [(int(row.id), text.string) for row in read_references(path) for text in row.references]
    assert sorted(found) == sorted(
        (row["image_id"], row["caption"]) for row in json.loads(path.read_text())["annotations"]
    )
