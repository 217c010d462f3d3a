import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from modeling_relation_transformer import ContextLSTMProcessor, images, train_word_tokenizer
from modeling_relation_transformer.regions import Backbone, Detector, RegionSettings

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32, "patch_size": 16}
CONFIGS = {
    "vit": (SIZES | {"intermediate_size": 16}, 1),
    "dinov2_with_registers": (SIZES | {"num_register_tokens": 8}, 9),
    "resnet": ({"embedding_size": 8, "hidden_sizes": [8, 8, 16], "depths": [1, 1, 1]}, None),
}
MEAN, STD = [0.2, 0.4, 0.6], [0.5, 0.3, 0.2]


def noise(width, height, seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8))


def saved(kind, folder):
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **CONFIGS[kind][0])).eval()
    processor = transformers.ViTImageProcessor(do_resize=False, image_mean=MEAN, image_std=STD)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_backbone_of_transformers_gives_the_models_own_output_for_a_cell(kind, tmp_path):
    (model, processor), image, prefix = saved(kind, tmp_path), noise(64, 64), CONFIGS[kind][1]
    options = {"interpolate_pos_encoding": True} if kind == "vit" else {}
    states = model(**processor(image, return_tensors="pt"), **options).last_hidden_state[0]
    backbone = Backbone(RegionSettings(backbone=str(tmp_path), backbone_size=64))
    (features,) = backbone([backbone.pixels(image)], [[(0.5, 0.25, 0.75, 0.5)]])  # row 1, column 2 of 4 x 4
    expected = states[:, 1, 2] if prefix is None else states[prefix + 4 + 2]
    torch.testing.assert_close(features[0], expected.half(), atol=2e-3, rtol=2e-3)


def test_a_context_lstm_keeps_a_backbone_of_transformers(tmp_path):
    saved("vit", tmp_path / "vit")
    encoders = {"backbone": str(tmp_path / "vit"), "backbone_size": 32, "grid": 2}
    processor = ContextLSTMProcessor(train_word_tokenizer([]), encoders, reads_context=False)
    before = processor(images=[noise(40, 30)])["image_features"]
    processor.save_pretrained(tmp_path / "checkpoint")
    (tmp_path / "vit").rename(tmp_path / "gone")
    loaded = ContextLSTMProcessor.from_pretrained(tmp_path / "checkpoint")
    assert torch.equal(loaded(images=[noise(40, 30)])["image_features"], before)


def test_a_text_model_is_no_backbone(tiny_encoders):
    with pytest.raises(ValueError, match="bert model, and not an image encoder"):
        Backbone(RegionSettings(backbone=tiny_encoders["context_encoder"]))


def test_images_of_several_sizes_in_one_batch_get_the_detections_of_each_alone():
    detector = Detector(RegionSettings(detector_size=64, min_score=0, max_regions=1))
    pictures = [noise(90, 60), noise(60, 90), Image.linear_gradient("L").resize((90, 60)).convert("RGB")]
    together = detector.detect([detector.inputs(one) for one in pictures])
    assert len({found.box for (found,) in together}) == 3
    for (found,), (alone,) in zip(together, map(detector, pictures), strict=True):
        assert (found.label, found.box) == (alone.label, pytest.approx(alone.box, abs=2e-4))


def test_threads_decode_side_by_side_and_leave_pillow_as_it_was(tmp_path, monkeypatch):
    noise(8, 8).save(tmp_path / "a.png")
    before, both = (Image.MAX_IMAGE_PIXELS, list(warnings.filters)), threading.Barrier(2, timeout=10)
    monkeypatch.setattr(images, "as_viewed", lambda _: (both.wait(), Image.MAX_IMAGE_PIXELS)[1])
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(images.open_image, [tmp_path / "a.png"] * 2)) == [images.MOST_PIXELS] * 2
    assert (Image.MAX_IMAGE_PIXELS, warnings.filters) == before


def test_a_backbone_with_an_unused_head_loads_with_no_bar_and_no_report(tmp_path, capsys, caplog, monkeypatch):
    config = transformers.ResNetConfig(**CONFIGS["resnet"][0])
    transformers.ResNetForImageClassification(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessor().save_pretrained(tmp_path)
    monkeypatch.delenv("TRANSFORMERS_VERBOSITY", raising=False)
    monkeypatch.setattr(transformers.logging.get_logger(), "propagate", True)
    with caplog.at_level("WARNING", "transformers"):
        capsys.readouterr()
        Backbone(RegionSettings(backbone=str(tmp_path), backbone_size=32))
        assert (capsys.readouterr().err, caplog.text) == ("", "")
        transformers.AutoModel.from_pretrained(tmp_path)
        assert "LOAD REPORT" in caplog.text
