import pytest
import torch
from transformers import GenerationConfig

from modeling_relation_transformer import train_word_tokenizer


@pytest.mark.parametrize("through_config", [False, True])
def test_top_p_alone_keeps_the_whole_nucleus(make_model, regions, through_config):
    model = make_model(vocab_size=600)
    settings = dict(do_sample=True, top_p=0.5, max_new_tokens=1, return_dict_in_generate=True, output_scores=True)  # noqa: C408
    output = model.generate(
        **regions, **({"generation_config": GenerationConfig(**settings)} if through_config else settings)
    )
    probabilities = model(**regions, decoder_input_ids=torch.ones(3, 1, dtype=torch.long)).logits[:, 0].softmax(-1)
    nucleus = (probabilities.sort(descending=True).values.cumsum(-1) < 0.5).sum(-1) + 1
    assert nucleus.min() > 50
    assert torch.equal(output.scores[0].isfinite().sum(-1), nucleus)


def test_a_top_k_that_is_asked_for_applies(make_model, regions):
    output = make_model().generate(
        **regions, do_sample=True, top_k=3, max_new_tokens=1, return_dict_in_generate=True, output_scores=True
    )
    assert output.scores[0].isfinite().sum(-1).tolist() == [3, 3, 3]


def test_beams_are_ranked_by_summed_log_probability(make_model, regions):
    model = make_model()
    output = model.generate(
        **regions, num_beams=2, min_new_tokens=5, max_new_tokens=5, return_dict_in_generate=True, output_scores=True
    )
    log_probs = model(**regions, decoder_input_ids=output.sequences[:, :-1]).logits.log_softmax(-1)
    torch.testing.assert_close(output.sequences_scores, log_probs.gather(2, output.sequences[:, 1:, None]).sum((1, 2)))


def test_texts_may_be_as_long_as_the_config_says(make_model, regions):
    model = make_model(max_text_length=30)
    assert model.generate(**regions, suppress_tokens=[2]).shape == (3, 31)
    assert model.generate(**regions, suppress_tokens=[2], max_length=7).shape == (3, 7)


def test_generate_returns_attention_for_each_step(make_model, regions):
    output = make_model().generate(
        **regions, min_new_tokens=3, max_new_tokens=3, output_attentions=True, return_dict_in_generate=True
    )
    assert [step[-1].shape for step in output.cross_attentions] == [(3, 4, 1, 5)] * 3


@pytest.mark.parametrize(
    "search", [{}, {"num_beams": 2}, {"num_beams": 2, "num_beam_groups": 2, "diversity_penalty": 1.0}]
)
def test_stop_strings_work_with_a_vocabulary_of_words(make_model, regions, search):
    tokenizer = train_word_tokenizer(["a dog runs by the red cat."])
    story = tokenizer.encode("a dog runs by the red cat", add_special_tokens=False)
    forced = {"prefix_allowed_tokens_fn": lambda _, text: [story[len(text) - 1]], "max_new_tokens": len(story)}
    model = make_model(vocab_size=len(tokenizer))
    found = model.generate(**regions, **forced, **search, stop_strings=["runs by", "zebra"], tokenizer=tokenizer)
    assert tokenizer.batch_decode(found, skip_special_tokens=True) == ["a dog runs by"] * 3


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"stop_strings": "."}, "pass tokenizer=processor.tokenizer"), ({"guidance_scale": 2.0}, "nothing to contrast")],
)
def test_a_setting_that_cannot_work_says_why(make_model, regions, setting, message):
    with pytest.raises(ValueError, match=message):
        make_model().generate(**regions, **setting)
