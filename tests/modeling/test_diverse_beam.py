from collections import Counter

import pytest
import torch
from transformers import BartConfig, BartForConditionalGeneration, GPT2Config, GPT2LMHeadModel

from modeling_relation_transformer import DiverseBeamLogitsProcessor, diverse_beam_search

END, STEPS = 2, 7
SHAPES = [(2, 1), (4, 1), (2, 2), (3, 2), (2, 3)]  # groups, beams in each


def brute_force(next_log_probs, groups, width, penalty, ends=(END,)):
    """Every group's texts with their plain log-probability, best first. Plain lists; no cache and no batch."""
    beams = [[(0.0, 0.0, ())] for _ in range(groups)]  # penalised score, plain score, tokens
    finished = [[] for _ in range(groups)]
    for step in range(STEPS):
        chosen = Counter()
        for group in range(groups):
            candidates = [
                (score + log_prob - penalty * chosen[token], plain + log_prob, (*tokens, token))
                for score, plain, tokens in beams[group]
                for token, log_prob in enumerate(next_log_probs(tokens))
            ]
            candidates.sort(reverse=True)
            chosen.update(tokens[-1] for _, _, tokens in candidates[:width])
            closing = [one for one in candidates[:width] if one[2][-1] in ends or step == STEPS - 1]
            finished[group] = sorted(finished[group] + closing, reverse=True)[:width]
            beams[group] = [one for one in candidates if one[2][-1] not in ends][:width]
            if len(finished[group]) == width and beams[group] and beams[group][0][0] <= finished[group][-1][0]:
                beams[group] = []
    return sorted(((plain, tokens) for group in finished for _, plain, tokens in group), reverse=True)


def assert_equal_to_brute_force(output, prompt_length, expected_by_input, ends=(END,)):
    expected = [text for texts in expected_by_input for text in texts]
    found = [row[prompt_length:] for row in output.sequences.tolist()]
    found = [tuple(row[: next((at + 1 for at, token in enumerate(row) if token in ends), None)]) for row in found]
    assert found == [tokens for _, tokens in expected]
    assert output.sequences_scores.tolist() == pytest.approx([plain for plain, _ in expected], abs=1e-4)


def settings(groups, width, penalty):
    beams = {"num_beams": groups * width, "num_beam_groups": groups, "num_return_sequences": groups * width}
    return beams | {"diversity_penalty": penalty, "max_new_tokens": STEPS, "return_dict_in_generate": True}


def last_log_probs(output):
    return output.logits[0, -1].log_softmax(-1).tolist()


@pytest.fixture
def gpt2():
    torch.manual_seed(1)
    sizes = {"vocab_size": 9, "n_embd": 16, "n_layer": 1, "n_head": 2, "initializer_range": 0.35}
    return GPT2LMHeadModel(
        GPT2Config(**sizes, bos_token_id=1, eos_token_id=END, pad_token_id=0, tie_word_embeddings=False)
    ).eval()


@pytest.mark.parametrize(("groups", "width"), SHAPES)
@pytest.mark.parametrize(("seed", "penalty"), [(0, 0.5), (1, 2.0), (2, 0.2)])
@torch.no_grad()
def test_our_model_equals_a_brute_force_search(make_model, regions, groups, width, seed, penalty):
    model = make_model(seed)
    model.lm_head.weight *= 2
    model.lm_head.bias[END] += 0.7

    def of_image(image):
        one = {name: value[image : image + 1] for name, value in regions.items()}
        return lambda tokens: last_log_probs(model(**one, decoder_input_ids=torch.tensor([[1, *tokens]])))

    expected = [brute_force(of_image(image), groups, width, penalty) for image in range(3)]
    assert_equal_to_brute_force(model.generate(**regions, **settings(groups, width, penalty)), 1, expected)


@pytest.mark.parametrize(("groups", "width"), SHAPES)
@pytest.mark.parametrize("ends", [(END,), (END, 7)])
@torch.no_grad()
def test_a_stock_decoder_only_model_with_padded_prompts_equals_a_brute_force_search(gpt2, groups, width, ends):
    prompts, padded = [[1, 3, 4], [5], [6, 8]], torch.tensor([[1, 3, 4], [0, 0, 5], [0, 6, 8]])
    output = gpt2.generate(
        padded,
        attention_mask=(padded != 0).long(),
        eos_token_id=list(ends),
        custom_generate=diverse_beam_search,
        **settings(groups, width, 0.8),
    )

    def after(prompt):
        return lambda tokens: last_log_probs(gpt2(torch.tensor([[*prompt, *tokens]])))

    expected = [brute_force(after(prompt), groups, width, 0.8, ends) for prompt in prompts]
    assert len({len(tokens) for texts in expected for _, tokens in texts}) > 1  # some texts end before others
    assert_equal_to_brute_force(output, 3, expected, ends)


@torch.no_grad()
def test_a_stock_encoder_decoder_model_equals_a_brute_force_search():
    torch.manual_seed(0)
    sizes = {
        f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in (("layers", 1), ("ffn_dim", 8))
    }
    config = BartConfig(vocab_size=9, d_model=16, init_std=0.4, forced_eos_token_id=None, **sizes)
    model, source = BartForConditionalGeneration(config).eval(), torch.tensor([[0, 4, 5, 2]])
    expected = brute_force(
        lambda tokens: last_log_probs(model(source, decoder_input_ids=torch.tensor([[2, *tokens]]))), 2, 2, 0.5
    )
    output = model.generate(source, custom_generate=diverse_beam_search, **settings(2, 2, 0.5))
    assert_equal_to_brute_force(output, 1, [expected])


@pytest.mark.parametrize("width", [1, 2])
@torch.no_grad()
def test_the_processor_works_in_a_plain_generate_call_and_can_be_used_again(gpt2, width):
    diverse = DiverseBeamLogitsProcessor(3 * width, 3, 0.8, eos_token_id=END)
    beams = {"num_beams": width, "num_return_sequences": width, "length_penalty": 0.0} if width > 1 else {}
    for prompt in ([1, 3], [5, 6]):
        sequences = gpt2.generate(torch.tensor([prompt] * 3), logits_processor=[diverse], max_new_tokens=STEPS, **beams)
        expected = brute_force(
            lambda tokens, prompt=prompt: last_log_probs(gpt2(torch.tensor([[*prompt, *tokens]]))), 3, width, 0.8
        )
        found = sorted(diverse.log_probabilities(sequences).tolist(), reverse=True)
        assert found == pytest.approx([plain for plain, _ in expected], abs=1e-4)


def test_fewer_returned_texts_are_the_best_ones(make_model, regions):
    model, asked = make_model(), settings(3, 2, 0.5) | {"min_new_tokens": STEPS}
    everything, best = (
        model.generate(**regions, **asked),
        model.generate(**regions, **asked | {"num_return_sequences": 2}),
    )
    assert torch.equal(best.sequences.view(3, 2, -1), everything.sequences.view(3, 6, -1)[:, :2])


@pytest.mark.parametrize("penalty", [1e3, 1e9, float("inf")])
def test_a_huge_penalty_gives_different_texts_of_which_one_is_greedy(make_model, regions, penalty):
    model, asked = make_model(), settings(3, 1, penalty) | {"min_new_tokens": STEPS}
    texts = model.generate(**regions, **asked).sequences.view(3, 3, -1).tolist()
    greedy = model.generate(**regions, min_new_tokens=STEPS, max_new_tokens=STEPS).tolist()
    for group_texts, plain in zip(texts, greedy, strict=True):
        assert len({text[1] for text in group_texts}) == 3
        assert plain in group_texts


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"num_beams": 2, "num_beam_groups": 2}, "diversity_penalty must be above 0"),
        ({"num_beams": 2, "num_beam_groups": 2, "diversity_penalty": 0.0}, "diversity_penalty must be above 0"),
        ({"num_beams": 3, "num_beam_groups": 2, "diversity_penalty": 0.5}, "divisible"),
        ({"num_beam_groups": 2, "diversity_penalty": 0.5}, "divisible"),
        ({"num_beams": 2, "diversity_penalty": 0.5}, "num_beam_groups of 2 or more"),
        ({"num_beams": 2, "num_beam_groups": 2, "diversity_penalty": 0.5, "do_sample": True}, "does not sample"),
        ({"num_beams": 2, "num_beam_groups": 2, "diversity_penalty": 0.5, "num_return_sequences": 3}, "num_return_seq"),
    ],
)
def test_settings_that_make_no_diverse_search_are_errors(make_model, regions, asked, message):
    with pytest.raises(ValueError, match=message):
        make_model().generate(**regions, **asked)


@pytest.mark.parametrize("width", [1, 2])
def test_a_banned_token_does_not_raise_the_log_probabilities_that_rank_the_texts(make_model, regions, width):
    model, one = make_model(), {name: value[:1] for name, value in regions.items()}
    output = model.generate(**one, **settings(2, width, 0.5), min_new_tokens=STEPS)
    index = torch.zeros(2 * width, dtype=torch.long)
    log_probs = model(**one, decoder_input_ids=output.sequences[:, :-1], image_index=index).logits.log_softmax(-1)
    torch.testing.assert_close(output.sequences_scores, log_probs.gather(2, output.sequences[:, 1:, None]).sum((1, 2)))


def test_the_processor_refuses_a_search_that_mixes_its_groups(gpt2):
    diverse = DiverseBeamLogitsProcessor(2, 2, 0.5, eos_token_id=END)
    with pytest.raises(ValueError, match="mixed the groups"):
        gpt2.generate(
            torch.tensor([[1, 3]]), num_beams=2, logits_processor=[diverse], min_new_tokens=12, max_new_tokens=12
        )
