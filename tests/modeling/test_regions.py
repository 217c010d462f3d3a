import json

import pytest
import timm
import torch
from PIL import Image
from timm.models._hub import save_for_hf
from torchvision.ops import box_iou
from transformers import YolosConfig, YolosForObjectDetection, YolosImageProcessor

from modeling_relation_transformer.backbones import WHOLE_IMAGE, Backbone, RegionSettings, pool_boxes
from modeling_relation_transformer.regions import Detector

GIVEN, FOUND = [(0.1, 0.1, 0.2, 0.2)], [(0.5, 0.5, 0.9, 0.9)]
CELLS = [(0, 0, 0.5, 0.5), (0.5, 0, 1, 0.5), (0, 0.5, 0.5, 1), (0.5, 0.5, 1, 1)]


@pytest.mark.parametrize(
    ("box", "mean"),
    [
        ((0, 0, 1, 1), 3.75),
        ((0.5, 0, 1, 0.5), 2),
        ((0.25, 0.5, 1, 1), (4 + 2 * 8) / 3),
        ((0.2, 0.7, 0.2, 0.7), 4),
        ((1, 1, 1, 1), 8),
    ],
)
def test_pooling_weights_cells_by_their_area_in_the_box(box, mean):
    assert pool_boxes(torch.tensor([[[1.0, 2], [4, 8]]]), torch.tensor([box])).item() == pytest.approx(mean)


@pytest.mark.parametrize(
    ("settings", "given", "found", "boxes"),
    [
        ({}, None, FOUND, FOUND),
        ({}, None, [], [WHOLE_IMAGE]),
        ({}, GIVEN, FOUND, GIVEN),
        ({}, [], FOUND, [WHOLE_IMAGE]),
        ({"detector": None, "grid": 2}, None, [], CELLS),
        ({"detector": None, "grid": 2}, GIVEN, [], GIVEN),
        ({"detector": None, "grid": 2, "given_boxes": False}, GIVEN, [], CELLS),
    ],
)
def test_boxes_come_from_the_data_or_else_the_detector_or_grid(settings, given, found, boxes):
    assert RegionSettings(**settings).choose_boxes(given, found) == boxes


def test_another_detector_gives_its_36_best_boxes_inside_the_image(tmp_path):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = YolosConfig(**sizes, image_size=[64, 64], num_detection_tokens=50, id2label={0: "cat", 1: "mat"})
    model = YolosForObjectDetection(config)
    torch.nn.init.normal_(model.vit.embeddings.detection_tokens)
    model.save_pretrained(tmp_path)
    YolosImageProcessor().save_pretrained(tmp_path)
    detector = Detector(RegionSettings(detector=str(tmp_path), detector_size=128))
    for size in ((90, 60), (900, 1)):
        found = detector(Image.new("RGB", size, "red"))
        assert len(found) == 36
        assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)
        assert all(one.label in ("cat", "mat") and 0 <= min(one.box) <= max(one.box) <= 1 for one in found)


def test_the_default_detector_finds_a_boy_where_people_marked_him(real_data):
    with real_data("flickr8k/linking_dev.jsonl").open() as rows:
        row = next(row for row in map(json.loads, rows) if row["gold"][0]["phrase"] == "A young boy")
    image = Image.open(real_data("flickr8k/images") / row["id"].partition("#")[0])
    people = [one.box for one in Detector(RegionSettings())(image) if one.label == "person" and one.score > 0.9]
    assert box_iou(torch.tensor(people), torch.tensor(row["gold"][0]["boxes"])).max() > 0.8


@pytest.mark.parametrize("architecture", ["test_resnet", "test_vit", "swin_tiny_patch4_window7_224"])
def test_backbones_of_every_layout_give_one_vector_a_box(tmp_path, architecture):
    model = timm.create_model(architecture)
    save_for_hf(model, tmp_path, safe_serialization=True)
    backbone = Backbone(RegionSettings(backbone=str(tmp_path)))
    (features,) = backbone([backbone.pixels(Image.effect_noise((50, 30), 60).convert("RGB"))], [CELLS])
    assert features.shape == (4, model.num_features)
    assert not torch.equal(features[0], features[3])
