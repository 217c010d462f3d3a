import json
import tracemalloc

import numpy as np
import pytest

from tellmore import InputError
from tellmore.features import require_inputs, stored_regions
from tellmore.records import Data, read_examples
from tests.packing import packed

BOXES = np.array([[0, 0, 100, 50], [50, 25, 200, 100]])  # in an image 200 wide and 100 high
UNIT = np.array([[0, 0, 0.5, 0.5], [0.25, 0.25, 1, 1]])


def features(key, width=8):
    return np.arange(2 * width).reshape(2, width) + key


def with_geometry(key):
    return packed(np.hstack([features(key), UNIT, UNIT[:, 2:] - UNIT[:, :2]]))


def bottom_up(key, width=8):
    return [key, 200, 100, 2, packed(BOXES), packed(features(key, width))]


def predictions(key):
    found = [
        {"rect": box.tolist(), "class": "bed", "feature": packed(one)}
        for box, one in zip(BOXES, features(key), strict=True)
    ]
    return json.dumps({"image_w": 200, "image_h": 100, "objects": found})


ROWS = {
    "bottom-up": bottom_up,
    "python 3": lambda key: [*bottom_up(key)[:4], *(f"b'{cell}'" for cell in bottom_up(key)[4:])],
    "quoted": lambda key: [f'"{cell}"' for cell in bottom_up(key)] + [""],
    "LXMERT": lambda key: [
        f"COCO_val2014_{key:012}",
        100,
        200,
        *[packed([0, 0], "<i8"), packed([1, 1])] * 2,
        *bottom_up(key)[3:],
    ],
    "VinVL features": lambda key: [key, 2, with_geometry(key)],
    "Oscar": lambda key: [key, json.dumps({"features": with_geometry(key), "num_boxes": 2})],
    "VinVL predictions": lambda key: [f"{key}.jpg", predictions(key)],
    "through pandas": lambda key: [f"{key}.0", '"' + predictions(key).replace('"', '""') + '"'],
}


@pytest.fixture
def read(tmp_path, jsonl, monkeypatch):
    """The regions of the examples 17 and 18, from a file of rows."""
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / "cache"))

    def regions(rows, top="", end="\n", encoding="utf-8", mark="\t", width=None):
        text = top + "".join(mark.join(map(str, row)) + end for row in rows)
        (tmp_path / "regions.tsv").write_bytes(text.encode(encoding))
        examples = read_examples(Data(jsonl([{"id": 17}, {"id": 18}]), regions=tmp_path / "regions.tsv"))
        return stored_regions(require_inputs(examples)[0], width)

    return regions


def check(found):
    assert [one.features.tolist() for one in found] == [features(key).tolist() for key in (17, 18)]
    assert [one.boxes.tolist() for one in found] == [UNIT.tolist()] * 2


@pytest.mark.parametrize("name", ROWS)
def test_every_format_gives_the_same_boxes_and_features(read, name):
    check(read(map(ROWS[name], (19, 18, 17))))


@pytest.mark.parametrize(
    "form",
    [
        {"encoding": "utf-8-sig", "end": "\r\n\r\n"},
        {"encoding": "utf-16"},
        {"top": "Features of May\n\n"},
        {"top": "Image ID;image_w;image_h;num_boxes;boxes;features\n", "mark": ";"},
        {"mark": ","},
    ],
)
def test_the_way_in_which_the_file_was_saved_changes_nothing(read, form):
    check(read(map(bottom_up, (17, 18)), **form))


def test_an_image_without_a_region_is_one_whole_region(read):
    empty, _ = read([[17, 200, 100, 0, "", ""], bottom_up(18)])
    assert (empty.boxes.tolist(), empty.features.tolist()) == ([[0, 0, 1, 1]], [[0] * 8])


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (bottom_up(18)[:5], "5 cells"),
        ([*bottom_up(18)[:5], bottom_up(18)[5][:-3]], "the row is cut off"),
        ([*bottom_up(18)[:5], bottom_up(18)[5][:-8]], "'features' has 60 bytes"),
        (bottom_up(18, width=4), "4 features, but .*line 1 has 8"),
        ([*bottom_up(18)[:5], packed(features(18) * np.nan)], "not a finite number"),
        ([18, 100, 200, *bottom_up(18)[3:]], "may be swapped"),
        ([17, *bottom_up(18)[1:]], "other regions at .*line 1"),
    ],
)
def test_a_bad_row_is_named(read, second, cause):
    with pytest.raises(InputError, match=rf"regions\.tsv, line 2: .*{cause}"):
        read([bottom_up(17), second])


def test_features_of_another_width_than_the_checkpoints_are_refused(read):
    with pytest.raises(InputError, match="8 features, but the checkpoint was trained on 2,048"):
        read([bottom_up(17)], width=2048)


def test_a_file_is_streamed_and_can_be_the_data_by_itself(tmp_path):
    rest = "\t".join(map(str, bottom_up(0, width=36_000)[1:]))
    with (tmp_path / "big.tsv").open("w") as file:
        file.writelines(f"{key}\t{rest}\n" for key in range(80))  # 30 MB
    tracemalloc.start()
    found = stored_regions(require_inputs(read_examples(tmp_path / "big.tsv"))[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(found), found[-1].features.shape) == (80, (2, 36_000))
    assert peak < 8e6


def test_the_published_vinvl_sample(real_data):
    (found,) = stored_regions(require_inputs(read_examples(real_data("formats/vinvl_predictions.tsv")))[0])
    assert (found.features.shape, found.boxes.max()) == ((10, 2048), 1)
