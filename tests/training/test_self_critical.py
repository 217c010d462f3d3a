import numpy as np
import pytest
import torch
from pycocoevalcap.cider.cider import Cider

from tellmore.backends.logits_processors import SeededDraw
from tellmore.training import train
from tellmore.training.objectives import Reward, SelfCritical
from tests.training.runs import assert_same_weights, stop_before, weights

REFERENCES = [
    ["a dog plays with a ball", "a dog plays"],
    ["a child runs with a kite", "a child runs on grass"],
    ["two cats sleep"],
    ["the man rides the bike"],
]


@pytest.fixture
def reinforce(few, tmp_path):
    def run(start, *overrides, out="run"):
        overrides = [f"start_from={start}", "mixed_precision=no", "epochs=1", "batch_size=7", *overrides]
        return train("self-critical", few, tmp_path / out, overrides=overrides, device="cpu")

    return run


def test_the_reward_is_cocos_cider_with_an_end_word_and_the_whole_corpuss_weights():
    texts, ended = ["a dog plays", "a child runs with a", "cats sleep", ""], [True, False, True, True]
    truth = {row: [f"{text} END" for text in some] for row, some in enumerate(REFERENCES)}
    _, expected = Cider().compute_score(truth, {row: [text + " END" * ended[row]] for row, text in enumerate(texts)})
    reward = Reward(REFERENCES, "ptb")
    assert reward(range(4), texts, ended) == pytest.approx(expected)
    assert reward([2, 0, 2], ["Cats sleep.", "A dog plays!", "cats sleep"], [True] * 3) == pytest.approx(
        expected[[2, 0, 2]]
    )


def test_a_text_gains_nothing_by_ending_in_with_a():
    reward, texts = Reward(REFERENCES, "ptb"), ["a child runs", "a child runs with a", "a child runs with a kite"]
    ended, cut_off = reward([1] * 3, texts, [True] * 3), reward([1] * 3, texts, [False] * 3)
    assert ended[1] < cut_off[1]
    assert ended[2] > cut_off[2]


@pytest.mark.parametrize(("baseline", "blocking"), [("mean", False), ("greedy", True)])
def test_the_loss_is_each_samples_advantage_times_the_likelihood_it_was_drawn_with(
    start, reinforce, monkeypatch, baseline, blocking
):
    draws, rewards, checked = [], [], []
    draw, sums = SeededDraw.__call__, SelfCritical.sums

    def noted_draw(processor, tokens, scores):
        chosen = draw(processor, tokens, scores)
        draws.append((chosen.argmax(1), scores.log_softmax(1).gather(1, chosen.argmax(1, keepdim=True))[:, 0]))
        return chosen

    def any_reward(_, images, texts, ended):
        rewards.append((np.random.default_rng(len(rewards)).random(len(texts)), ended))
        return rewards[-1][0]

    def checked_sums(objective, forward, images, step):
        loss, total = sums(objective, forward, images, step)
        tokens, likelihoods = (torch.stack(part, 1).tolist() for part in zip(*draws, strict=True))
        (own, ended), end, expected = rewards[0], objective.model.config.eos_token_id, 0.0
        for row, (text, values) in enumerate(zip(tokens, likelihoods, strict=True)):
            image, length = row // 3, text.index(end) + 1 if end in text else len(text)
            others = [own[other] for other in range(3 * image, 3 * image + 3) if other != row]
            expected -= (own[row] - (np.mean(others) if baseline == "mean" else rewards[1][0][image])) * sum(
                values[:length]
            )
            trigrams = [tuple(text[place : place + 3]) for place in range(length - 2)]
            assert ended[row] == (end in text)
            assert not blocking or len(set(trigrams)) == len(trigrams)
        assert (loss.item(), total.item()) == pytest.approx((expected, own.sum()), abs=2e-3)
        checked.append(len(tokens))
        return loss, total

    monkeypatch.setattr(SeededDraw, "__call__", noted_draw)
    monkeypatch.setattr(Reward, "__call__", any_reward)
    monkeypatch.setattr(SelfCritical, "sums", checked_sums)
    settings = f"self_critical={{samples: 3, baseline: {baseline}, block_trigrams: {blocking}}}"
    run = reinforce(start, settings, f"suppress_unknown={blocking}", "batch_size=13")
    assert checked == [39]
    assert (run.history[1].loss, run.history[1].reward) == (None, pytest.approx(rewards[0][0].mean()))


def test_the_reward_rises(begun, reinforce):
    history = reinforce(begun, "epochs=4", "batch_size=2", "learning_rate=0.01", "patience=null").history
    assert history[-1].reward > 1.3 * history[1].reward


def test_samples_follow_from_the_seed_the_step_and_the_image(begun, reinforce, tmp_path, monkeypatch):
    steady = ["batch_size=5", "save_every=1", "learning_rate=0.01", "adam_epsilon=1e-3"]
    whole = reinforce(begun, *steady, out="whole")
    stop_before(2, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        reinforce(begun, *steady, out="broken")
    assert reinforce(begun, *steady, out="broken").history == whole.history
    assert_same_weights(tmp_path / "broken", tmp_path / "whole")
    reinforce(begun, *steady, "accumulation_steps=2", out="parts")
    assert_same_weights(tmp_path / "parts", tmp_path / "whole", 1e-4)
    assert (weights(tmp_path / "whole")["lm_head.bias"] - weights(begun, "best")["lm_head.bias"]).abs().max() > 1e-3
