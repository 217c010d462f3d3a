import pytest
import torch
import transformers
from PIL import Image

from modeling_relation_transformer import RegionSettings
from tellmore import InputError
from tellmore.features import check_images, detect_objects, detector_scope, with_colours
from tellmore.lexicon import COCO_LABELS
from tellmore.records import Example, ImageObject

LABELS = ["lamp", "shower curtain", "bed"]
PAINTS = {
    "red": "#c81e1e",
    "brown": "#7a4a21",
    "orange": "#ff8c00",
    "yellow": "#f2d812",
    "green": "#2e8b3a",
    "blue": "#1b2f80",
    "purple": "#7b2fa0",
    "pink": "#f7a1b8",
    "black": "#101010",
    "white": "#f4f1ea",
}


@pytest.mark.parametrize("colour", PAINTS)
def test_an_object_gets_its_own_colour_and_not_the_backgrounds(colour, tmp_path):
    image = Image.new("RGB", (200, 100), "#808080")
    image.paste(PAINTS[colour], (85, 30, 115, 70))  # less than half of the box
    image.save(tmp_path / "a.png")
    (item,) = with_colours(tmp_path / "a.png", [ImageObject("chair", (0.375, 0.2, 0.625, 0.8))])
    assert item.attribute == colour


def test_two_colours_are_both_named_and_a_given_attribute_stays(tmp_path):
    image = Image.new("RGB", (100, 100), "white")
    image.paste("black", (0, 0, 52, 100))
    image.save(tmp_path / "a.png")
    objects = [ImageObject("dog", (0, 0, 1, 1), attribute=given) for given in (None, "furry")]
    found = with_colours(tmp_path / "a.png", [*objects, ImageObject("dot", (1, 1, 1, 1))])
    assert [item.attribute for item in found] == ["black and white", "furry", "white"]


def test_detr_does_not_know_the_classes_that_its_config_names_but_coco_never_marked():
    assert set(detector_scope("facebook/detr-resnet-50").vocabulary) == COCO_LABELS


def tiny_detector(kind, folder):
    """With random weights."""
    torch.manual_seed(0)
    size = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    words = ["[PAD]", *(f"[unused{at}]" for at in range(99)), "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    words += [*(f"[more{at}]" for at in range(1012 - len(words))), ".", *" ".join(LABELS).split()]  # BERT's own ids
    tokenizer = transformers.BertTokenizer(vocab={word: at for at, word in enumerate(words)})
    if kind == "owlv2":
        config = transformers.Owlv2Config(
            text_config=size | {"vocab_size": len(words)},
            vision_config=size | {"image_size": 32, "patch_size": 8},
            projection_dim=32,
        )
        processor = transformers.Owlv2Processor(
            transformers.Owlv2ImageProcessor(size={"height": 32, "width": 32}), tokenizer
        )
    else:
        swin = {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "window_size": 2, "out_indices": [1, 2]}
        config = transformers.GroundingDinoConfig(
            backbone_config=transformers.SwinConfig(**swin),
            text_config=size | {"model_type": "bert", "vocab_size": len(words)},
            **{"d_model": 32, "num_queries": 6, "num_feature_levels": 2, "encoder_layers": 1, "decoder_layers": 2},
            **{"encoder_ffn_dim": 32, "decoder_ffn_dim": 32},
        )
        processor = transformers.GroundingDinoProcessor(
            transformers.GroundingDinoImageProcessor(size={"shortest_edge": 32, "longest_edge": 64}), tokenizer
        )
    model = transformers.AutoModelForZeroShotObjectDetection.from_config(config).eval()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


@pytest.mark.parametrize("kind", ["owlv2", "grounding-dino"])
def test_a_zero_shot_detector_finds_what_the_library_finds(kind, tmp_path):
    model, processor = tiny_detector(kind, tmp_path / "model")
    image = Image.effect_mandelbrot((64, 32), (-2, -1, 1, 1), 50).convert("RGB")
    image.save(tmp_path / "a.png")
    pictures, _ = check_images([Example("a", tmp_path / "a.png")])
    (found,) = detect_objects(pictures, RegionSettings(str(tmp_path / "model")), vocabulary=LABELS)

    with torch.no_grad():
        output = model(**processor(images=image, text=[LABELS], return_tensors="pt", padding=True))
    if kind == "grounding-dino":  # only a label's own tokens count, and not the stops between them
        output.logits[..., [0, 2, 5, 7, 8]] = -torch.inf
    expected = processor.image_processor.post_process_object_detection(output, 0, [(32, 64)])[0]
    boxes = (expected["boxes"] / torch.tensor([64, 32, 64, 32])).clamp(0, 1)
    names = LABELS if kind == "owlv2" else {1: LABELS[0], 3: LABELS[1], 4: LABELS[1], 6: LABELS[2]}
    assert found
    for item in found:
        near = ((boxes - torch.tensor(item.box)).abs().sum(1) + (expected["scores"] - item.score).abs()) < 1e-3
        assert item.label in [names[label] for label in expected["labels"][near].tolist()]

    assert detector_scope(str(tmp_path / "model"), LABELS).vocabulary == tuple(LABELS)
    with pytest.raises(InputError, match="--vocabulary"):
        detector_scope(str(tmp_path / "model"))


def test_grounding_dino_reads_every_label_of_a_vocabulary_longer_than_its_prompt(tmp_path):
    tiny_detector("grounding-dino", tmp_path / "model")
    Image.effect_mandelbrot((64, 32), (-2, -1, 1, 1), 50).convert("RGB").save(tmp_path / "a.png")
    pictures, settings = check_images([Example("a", tmp_path / "a.png")])[0], RegionSettings(str(tmp_path / "model"))
    long = [" ".join([label] * 100) for label in LABELS]  # 403 tokens in all
    (found,) = detect_objects(pictures, settings, vocabulary=long)
    assert long[-1] in {item.label for item in found}
    with pytest.raises(InputError, match="has 301 tokens, and this detector reads 254"):
        detect_objects(pictures, settings, vocabulary=[" ".join([LABELS[0]] * 300)])
