from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from modeling_relation_transformer import RegionSettings, RelationTransformerProcessor, train_word_tokenizer
from modeling_relation_transformer.regions import Backbone, Detector
from tellmore import InputError
from tellmore.features import check_images, detect_objects, extract_regions, require_images
from tellmore.records import Example, read_examples

SETTINGS = RegionSettings(detector=None, grid=2, backbone="timm/resnet18.a1_in1k", backbone_size=64)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def pictures(rooms):
    return check_images(read_examples(rooms), 20)[0]


@pytest.fixture
def pooled(monkeypatch):
    """The size of each batch that reaches the backbone."""
    sizes, original = [], Backbone.__call__
    monkeypatch.setattr(
        Backbone, "__call__", lambda *arguments: sizes.append(len(arguments[1])) or original(*arguments)
    )
    return sizes


def test_the_cache_holds_what_the_processor_makes_of_the_raw_image(pictures):
    settings = replace(SETTINGS, detector="facebook/detr-resnet-50", detector_size=128)
    boxed, bare = pictures[0], replace(pictures[1], example=replace(pictures[1].example, objects=None))
    given = [item.box for item in boxed.example.objects]
    inputs = RelationTransformerProcessor(train_word_tokenizer([]), settings)(
        [boxed.path, bare.path], boxes=[given, None]
    )
    regions = extract_regions([boxed, bare], settings)
    assert regions[0].boxes == given
    for row, one in enumerate(regions):
        kept = inputs["region_mask"][row].bool()
        assert isinstance(one.features, np.memmap)
        np.testing.assert_allclose(inputs["boxes"][row, kept], one.boxes, atol=1e-6)
        np.testing.assert_allclose(inputs["region_features"][row, kept], one.features, rtol=2e-3, atol=1e-4)


def test_an_interrupted_extraction_goes_on_where_it_stopped(pictures, pooled, monkeypatch):
    counting = Backbone.__call__

    def interrupted(*arguments):
        if pooled:
            raise KeyboardInterrupt
        return counting(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Backbone, "__call__", interrupted)
        extract_regions(pictures, SETTINGS)
    assert 0 < sum(pooled) < 20
    assert all(one.features.shape == (len(one.boxes), 512) for one in extract_regions(pictures, SETTINGS))
    assert sum(pooled) == 20


def test_detections_are_made_once(pictures, monkeypatch):
    settings = RegionSettings(detector_size=128, min_score=0.01)
    first = detect_objects(pictures[:1], settings)
    monkeypatch.setattr(Detector, "__init__", lambda *_: pytest.fail("the detector was loaded again"))
    assert first[0]
    assert detect_objects(pictures[:1], settings) == first


def test_another_image_or_setting_or_a_damaged_entry_is_computed_again(pooled, tmp_path):
    def extract(settings=SETTINGS):
        return extract_regions(check_images([Example("1", tmp_path / "a.png")])[0], settings)[0]

    Image.new("RGB", (9, 9), "red").save(tmp_path / "a.png")
    red = np.array(extract().features)
    (entry,) = extract().cache.folder.rglob("*.npy")
    assert len(pooled) == 1
    entry.write_bytes(entry.read_bytes()[:200])
    assert np.array_equal(extract().features, red)
    extract(replace(SETTINGS, backbone_size=96))
    Image.new("RGB", (9, 9), "blue").save(tmp_path / "a.png")
    assert not np.array_equal(extract().features, red)
    assert len(pooled) == 4


def test_missing_and_unreadable_images_are_told_apart(pictures, tmp_path):
    (tmp_path / "bad.jpg").write_text("not a picture")
    bad = [Example("a", tmp_path / "gone.jpg"), Example("b", tmp_path / "bad.jpg"), Example("c")]
    usable, skipped = check_images([*bad, pictures[0].example, pictures[1].example], limit=1)
    assert usable == pictures[:1]
    assert [(row.id, row.reason) for row in skipped] == [("a", "missing"), ("b", "unreadable"), ("c", "missing")]
    with pytest.raises(InputError, match=r"none of the 3 rows.*gone\.jpg"):
        require_images(bad)


def test_the_command_fills_the_cache(cli, rooms, pooled):
    arguments = ["features", "--data", rooms, "--limit", 3, "--recipe", "relation-transformer-tiny"]
    assert cli(*arguments, "regions.given_boxes=false").stdout.startswith("3 images with 27 regions are cached")
    assert cli(*arguments, "regions.given_boxes=false").returncode == 0
    assert pooled == [3]


def test_an_image_is_decoded_to_check_it_only_until_it_has_opened_once(tmp_path, monkeypatch):
    Image.new("RGB", (9, 9), "red").save(tmp_path / "a.png")
    examples = [Example("1", tmp_path / "a.png")]
    first = check_images(examples)
    with monkeypatch.context() as patch:
        patch.setattr("tellmore.features.images.open_image", lambda _: pytest.fail("it was decoded again"))
        assert check_images(examples) == first
    (tmp_path / "a.png").write_bytes((tmp_path / "a.png").read_bytes()[:45])
    assert [row.reason for row in check_images(examples)[1]] == ["unreadable"]
