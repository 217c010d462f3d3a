import pytest
import torch
from transformers import AutoTokenizer

from modeling_relation_transformer import (
    GroundedLogitsProcessor,
    GroundedObject,
    TrigramBlockingLogitsProcessor,
    train_word_tokenizer,
)


@pytest.fixture(scope="module", params=["words", "subwords"])
def tokenizer(request):
    if request.param == "words":
        return train_word_tokenizer(
            ["say a the bed beds bedroom couch sofa teddy bear is on and of red . person man men an oven"]
        )
    return AutoTokenizer.from_pretrained("distilbert/distilgpt2")


def changes(processor, tokenizer, texts, prompt="say a bed"):
    """Runs the processor along each text, as `generate()` would, and names the tokens whose last score changed."""
    start = len(tokenizer.encode(prompt, add_special_tokens=False))
    tokens = torch.tensor([tokenizer.encode(f"{prompt} {text}", add_special_tokens=False) for text in texts])
    for length in range(start, tokens.shape[1] + 1):
        scores = processor(tokens[:, :length], torch.zeros(len(texts), len(tokenizer)))
    return [{tokenizer.decode(at).strip(): row[at].item() for at in row.nonzero().flatten()} for row in scores]


def test_an_object_is_favoured_until_any_of_its_names_is_said(tokenizer):
    processor = GroundedLogitsProcessor(tokenizer, [["bed", ["couch", "sofa"]]], bonus=2)
    assert changes(processor, tokenizer, ["a bedroom and a"]) == [{"bed": 2, "couch": 2, "sofa": 2}]
    assert changes(processor, tokenizer, ["a sofa. the"]) == [{"bed": 2}]
    assert changes(processor, tokenizer, ["a sofa is"]) == [{}]
    assert changes(processor, tokenizer, ["a couch and beds and a"]) == [{}]


def test_only_names_that_fit_the_article_are_favoured_and_narrower_ones_only_count(tokenizer):
    objects = [[GroundedObject(["person"], ["man"]), "oven"]]
    processor = GroundedLogitsProcessor(tokenizer, objects, bonus=2)
    assert [changes(processor, tokenizer, [text]) for text in ("a", "an")] == [[{"person": 2}], [{"oven": 2}]]
    assert changes(processor, tokenizer, ["men and the"]) == [{"oven": 2}]


def test_a_long_name_is_finished_once_begun(tokenizer):
    processor = GroundedLogitsProcessor(tokenizer, [["teddy bear", "bed"]], bonus=2)
    assert changes(processor, tokenizer, ["a teddy"]) == [{"bear": 2}]


def test_each_images_beams_get_its_own_objects(tokenizer):
    processor = GroundedLogitsProcessor(tokenizer, [["bed"], ["sofa"]], bonus=1)
    assert changes(processor, tokenizer, [f"a {word} on a" for word in ("bed", "red", "bed", "sofa")]) == [
        {},
        {"bed": 1},
        {"sofa": 1},
        {},
    ]
    with pytest.raises(ValueError, match="objects for 2 images, but the batch has 3 rows"):
        changes(processor, tokenizer, ["a"] * 3)


def test_a_repeat_costs_more_the_longer_it_runs(tokenizer):
    processor = GroundedLogitsProcessor(tokenizer, [[]], repeat_penalty=1.5, free_repeat=2)
    assert changes(processor, tokenizer, ["the bed is on a couch and the bed"]) == [{"is": -1.5}]
    assert changes(processor, tokenizer, ["the bed is on a couch and the bed is"]) == [{"on": -3}]


def test_trigrams_are_blocked_in_the_text_but_not_from_the_prompt(tokenizer):
    processor = TrigramBlockingLogitsProcessor()
    assert changes(processor, tokenizer, ["the bed is on the bed"]) == [{"is": -torch.inf}]
    assert changes(processor, tokenizer, ["the red"], prompt="say the red bed") == [{}]


def test_a_name_that_the_model_cannot_say_is_left_alone():
    tokenizer = train_word_tokenizer(["say a bed"])
    assert changes(GroundedLogitsProcessor(tokenizer, [["zebra"]]), tokenizer, ["a"]) == [{}]


@pytest.mark.parametrize("objects", [["bed"], [], [[""]]])
def test_objects_are_a_list_of_names_for_each_image(objects):
    with pytest.raises(ValueError, match="name"):
        GroundedLogitsProcessor(train_word_tokenizer(["a"]), objects)
