import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor, pipeline

from modeling_relation_transformer import RelationTransformerProcessor, train_word_tokenizer
from tellmore.records import read_examples

REGIONS = {"detector": None, "grid": 2, "backbone": "resnet18"}
IMAGE = Image.linear_gradient("L").convert("RGB")


@pytest.fixture
def processor():
    return RelationTransformerProcessor(train_word_tokenizer(["A dog runs.", "a cat"]), REGIONS, max_text_length=4)


def test_the_tokenizer_keeps_frequent_words_and_shows_the_unknown_ones():
    tokenizer = train_word_tokenizer(["A well-made café, isn't it?", "a well-made Café, isn't </s>?"], min_count=2)
    text = tokenizer.decode(tokenizer("A WELL-MADE café, isn't it? </s>")["input_ids"], skip_special_tokens=True)
    assert text == "a well-made café, isn't UNK? UNK UNK UNK UNK"


def test_the_processor_is_saved_with_its_tokenizer_and_extractor(processor, make_model, tmp_path):
    make_model().save_pretrained(tmp_path)
    before = processor(images=IMAGE, text="a dog")
    processor.save_pretrained(tmp_path)
    after = AutoProcessor.from_pretrained(tmp_path)(images=[IMAGE], text=["a dog"], return_tensors="pt")
    assert after["region_features"].shape == (1, 4, 512)
    assert all(torch.equal(before[name], after[name]) for name in before)


def test_paths_arrays_and_images_are_alike(processor, tmp_path):
    IMAGE.save(tmp_path / "image.png")
    pixels = np.array(IMAGE)
    arrays = [pixels, pixels.astype(np.float32), pixels / 255, torch.from_numpy(pixels).permute(2, 0, 1).float()]
    features = processor(images=[IMAGE, tmp_path / "image.png", *arrays])["region_features"]
    torch.testing.assert_close(features, features[:1].expand(6, -1, -1))


def test_given_boxes_are_used_as_they_are_and_padded(processor):
    inputs = processor(images=[IMAGE] * 3, boxes=[[[0.25, 0.5, 0.75, 1]], None, []])
    assert inputs["region_mask"].tolist() == [[1, 0, 0, 0], [1, 1, 1, 1], [1, 0, 0, 0]]
    assert inputs["boxes"][[0, 2], 0].tolist() == [[0.25, 0.5, 0.75, 1], [0, 0, 1, 1]]


def test_a_label_ends_with_the_end_token_unless_it_is_cut(processor):
    labels = processor(images=[IMAGE] * 2, text_target=["a cat", "a dog runs. a cat"])["labels"]
    assert processor.tokenizer.convert_ids_to_tokens(labels[0, :3]) == ["a", "cat", "</s>"]
    assert labels[0, 3] == -100
    assert processor.decode(labels[1]) == "a dog runs."


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "pass either images"),
        ({"images": [IMAGE], "text": ["a", "b"]}, "2 entries for 1 images"),
        ({"images": [IMAGE], "boxes": [[[0, 0, 30, 40]]]}, "not pixels"),
        ({"images": [IMAGE], "boxes": [[[0.6, 0.6, 0.2, 0.2]]]}, "ends before it starts"),
        ({"images": [np.full((4, 4, 3), -1.0)]}, "before any normalisation"),
        ({"region_features": [np.zeros((2, 512))]}, "need their boxes"),
        ({"region_features": [np.zeros((2, 512))], "boxes": [[[0, 0, 1, 1]]]}, "and 1 boxes"),
    ],
)
def test_bad_arguments_are_named(processor, arguments, message):
    with pytest.raises(ValueError, match=message):
        processor(**arguments)


def test_a_trained_checkpoint_continues_beginnings_and_runs_in_the_pipeline(trained, rooms):
    model, processor = (
        kind.from_pretrained(trained.checkpoint) for kind in (AutoModelForImageTextToText, AutoProcessor)
    )
    image = str(read_examples(rooms)[0].image)

    def write(*beginnings):
        inputs = processor(images=[image] * len(beginnings), text=list(beginnings), return_tensors="pt")
        return processor.batch_decode(model.generate(**inputs), skip_special_tokens=True)

    assert write("", "The picture shows") == write("") + write("The picture shows")
    assert write("The picture shows")[0].startswith("the picture shows a")
    (piped,) = pipeline("image-text-to-text", str(trained.checkpoint))(image, text="", max_new_tokens=100)
    assert [piped["generated_text"]] == write("")


def test_a_context_with_a_byte_that_was_no_utf8_is_read(make_lstm, make_oscar):
    image = Image.new("RGB", (8, 8))
    for (_, processor), name in ((make_lstm(copy=True), "copy_ids"), (make_oscar(), "context_ids")):
        assert processor(image, "a\udce9 dog")[name].tolist() == processor(image, "a? dog")[name].tolist()


def test_the_card_of_a_model_that_reads_contexts_passes_one(make_lstm, make_oscar, tmp_path):
    for name, (_, processor) in {"lstm": make_lstm(), "oscar": make_oscar()}.items():
        card = processor.stage_for_hub(tmp_path / name).card.render("you/model", "")
        assert 'processor(images=["photo.jpg"], text=["The text' in card
        assert "return_full_text=False" in card
