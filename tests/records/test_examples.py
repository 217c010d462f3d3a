import gzip
import json
from collections import Counter

import pytest

from tellmore import InputError
from tellmore.records import Columns, Data, ImageObject, Text, in_split, read_examples, write_examples

ROW = {
    "id": 17,
    "image": "pictures\\a.jpg",
    "split": "Val",
    "references": ["a café", ["or", "its sentences"]],
    "objects": [{"label": "couch", "attribute": "white", "box": [0.1, 0.4, 0.7, 1.01]}],
    "unknown": True,
}


def test_a_row_is_read_whole_and_written_back(jsonl, tmp_path):
    (example,) = read_examples(jsonl([ROW]))
    assert (example.id, example.split, example.image) == ("17", "validation", tmp_path / "pictures" / "a.jpg")
    assert example.references == (Text("a café"), Text.of(["or", "its sentences"]))
    assert example.objects == (ImageObject("couch", (0.1, 0.4, 0.7, 1.0), 1.0, "white"),)
    write_examples(tmp_path / "copy.jsonl", [example])
    assert read_examples(tmp_path / "copy.jsonl") == [example]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_and_line_ends_give_the_same_example(jsonl, tmp_path, encoding):
    (tmp_path / "other.jsonl").write_bytes(f"\r\n{json.dumps(ROW, ensure_ascii=False)}\r\n\r\n".encode(encoding))
    assert read_examples(tmp_path / "other.jsonl") == read_examples(jsonl([ROW]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("rows_before", [0, 1000])
@pytest.mark.parametrize("text", ["—", "€5 ÉCOLE", "„Fuß“"])
def test_one_accented_cell_is_read_right_wherever_it_stands(tmp_path, encoding, pack, rows_before, text):
    content = "id,text\n" + "".join(f"{number},a dog\n" for number in range(rows_before)) + f"last,{text}\n"
    (tmp_path / "a.csv").write_bytes(pack(content.encode(encoding)))
    assert read_examples(tmp_path / "a.csv")[-1].references == (Text(text),)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": 2,', "not valid JSON"),
        ("[1]", "expected a JSON object"),
        ('{"image": "a.jpg"}', "'id' is missing"),
        ('{"id": "17"}', "'17' is repeated"),
        ('{"id": 2, "references": "a text"}', "must be a list"),
        ('{"id": 2, "references": ["a", " "]}', r"'references\[1\]' is empty"),
        ('{"id": 2, "references": [7]}', "must be a string or a list of sentences"),
        ('{"id": 2, "references": ["\\ud83d"]}', "lone surrogate"),
        ('{"id": 2, "objects": [{"label": "a", "box": [0, 0, 90, 40]}]}', "Divide pixels"),
        ('{"id": 2, "objects": [{"label": "a", "box": [0.5, 0.5, 0.2, 0.2]}]}', "not width and height"),
        ('{"id": 2, "objects": [{"label": "a", "box": [0, 0, NaN, 1]}]}', "four numbers"),
        ('{"id": 2, "objects": [{"box": [0, 0, 1, 1]}]}', "'label' is missing"),
        ('{"id": 2, "objects": [{"label": "a", "score": 90, "box": [0, 0, 1, 1]}]}', "'score' must be"),
        pytest.param('{"id": ' + "[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_row_is_named_with_its_file_line_and_cause(tmp_path, line, cause):
    (tmp_path / "data.jsonl").write_text(f"{json.dumps(ROW)}\n{line}\n")
    with pytest.raises(InputError, match=rf"data\.jsonl, line 2.*{cause}"):
        read_examples(tmp_path / "data.jsonl")


def test_a_split_that_is_absent_is_an_error_that_lists_the_others(jsonl):
    examples = read_examples(jsonl([ROW]))
    assert in_split(examples, "dev", "data") == in_split(examples, "all", "data") == examples
    with pytest.raises(InputError, match=r"'test'. It has: validation \(1\)"):
        in_split(examples, "test", "data")


def test_a_name_without_its_folder_says_where_to_get_the_files(monkeypatch, tmp_path):
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match=r"(?s)offline.*sequences\.csv.*--data-dir"):
        read_examples("tell_me_more")
    with pytest.raises(InputError, match=r"needs --data-dir.*captions\.txt"):
        read_examples("flickr8k")


def test_tell_me_more_is_keyed_by_image_id_and_finds_images_in_any_layout(tmp_path):
    header = "\tseq_id\timage_id\timage_path\td1\td2\td3\td4\td5\n"
    rows = '0\t7\t9\ttraining/b/x.jpg\tone\t"a ""b"""\tNA\tfour. more\tfive\n1\t9\t7\ty.jpg\ta\tb\tc\td\te\n'
    (tmp_path / "sequences.csv").write_text(header + rows)
    (tmp_path / "splits.json").write_text('{"9": "test", "7": "val"}')
    (tmp_path / "ade" / "deep").mkdir(parents=True)
    (tmp_path / "ade" / "deep" / "x.jpg").touch()
    first, second = read_examples("tell_me_more", tmp_path)
    assert (first.id, first.split, first.image) == ("9", "test", tmp_path / "ade" / "deep" / "x.jpg")
    assert first.references[0].sentences == ["one", 'a "b"', "NA", "four. more", "five"]
    assert (second.split, second.image.exists()) == ("validation", False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("captions.txt", 'image,caption\na.jpg,"one , two"\nb.jpg,null\na.jpg,three\n'),
        ("captions.txt", "Flickr8k\n\n Image ;CAPTION\r\na.jpg;one , two\r\n;\r\nb.jpg;null\r\na.jpg;three\r\n"),
        ("Flickr8k.token.txt", "a.jpg#0\tone , two\nb.jpg#0\tnull\na.jpg#1\tthree\n"),
    ],
)
def test_flickr_captions_are_grouped_by_image(tmp_path, name, content):
    (tmp_path / name).write_text(content, newline="")
    (tmp_path / "Flickr_8k.devImages.txt").write_text("a.jpg\n")
    found = [(one.id, one.split, [text.string for text in one.references]) for one in read_examples(tmp_path)]
    assert found == [("a.jpg", "validation", ["one , two", "three"]), ("b.jpg", "extra", ["null"])]


@pytest.mark.parametrize(
    ("row", "cause"), [("a.jpg,one, two", "3 cells"), ('a.jpg,"open\nb.jpg,x', "unbalanced quotes")]
)
def test_a_table_row_that_could_be_misread_is_an_error(tmp_path, row, cause):
    (tmp_path / "captions.txt").write_text(f"image,caption\n{row}\n")
    with pytest.raises(InputError, match=rf"captions\.txt, line 2: {cause}"):
        read_examples(tmp_path)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("tell_me_more", {"train": 3527, "validation": 441, "test": 441, "extra": 1293}),
        ("flickr8k", {"train": 6000, "validation": 1000, "test": 1000, "extra": 91}),
    ],
)
def test_the_published_files_give_the_published_splits(real_data, name, sizes):
    assert Counter(example.split for example in read_examples(name, real_data(name))) == sizes


@pytest.mark.parametrize(
    "turns",
    [
        [{"from": "human", "value": "<image> Describe."}, {"from": "gpt", "value": "A cat."}, {"from": "gpt"}],
        [{"role": "user", "content": "Describe."}, {"role": "assistant", "content": [{"text": "A cat."}]}],
    ],
)
def test_a_conversation_is_pointed_out_and_on_request_gives_its_first_answer(turns, jsonl, caplog):
    path = jsonl([{"id": 1, "image": "a.jpg", "conversations": turns}])
    assert read_examples(path)[0].references == ()
    assert "--reference-column 'conversations'" in caplog.text
    assert read_examples(Data(path, Columns(reference="conversations")))[0].references == (Text("A cat."),)
