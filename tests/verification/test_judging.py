import pytest
import torch
from PIL import Image

from modeling_relation_transformer.kernels import FastLinear
from tellmore.backends import Question, Request, judging
from tellmore.backends.models import load_model
from tellmore.features.images import picture_at

QUESTIONS = [
    Question("Is there a dog?"),
    Question("Is there a dog on a <image> rug?"),
    Question("What color is the dog?", ("red", "white", "beige"), "The dog is"),
    Question("Are there two dogs?"),
    Question("Is there a dog?", ("no", "yes")),
]


@pytest.fixture
def picture(tmp_path):
    Image.effect_noise((40, 30), 60).save(tmp_path / "noise.png")
    return picture_at(tmp_path / "noise.png")


def from_generate(backend, picture, question):
    """The log-probability of the first answer, from the library's own generate()."""
    inputs = backend.inputs([Request(picture, question.text, question.opening)])
    output = backend.model.generate(**inputs, max_new_tokens=1, output_logits=True, return_dict_in_generate=True)
    word = question.answers[0]
    spellings = backend.tokenizer([word, f" {word}", word.title(), f" {word.title()}"], add_special_tokens=False)
    tokens = [ids[0] for ids in spellings["input_ids"] if len(ids) == 1]
    return output.logits[0][0].log_softmax(0)[tokens].logsumexp(0).item()


@pytest.mark.parametrize(("tokens_a_pass", "passes"), [(1024, 1), (1, 3)])
def test_packed_questions_get_the_answers_of_asking_one_by_one(tokens_a_pass, passes, chat, picture, monkeypatch):
    monkeypatch.setattr(judging, "_TOKENS_A_PASS", tokens_a_pass)
    backend = load_model(chat, precision="fp32", device="cpu").backend
    expected = [from_generate(backend, picture, question) for question in QUESTIONS]
    backend.judge(picture, QUESTIONS[:1])  # the first call checks the model
    calls = []
    backend.model.register_forward_hook(lambda *_: calls.append("text"))
    backend.model.model.vision_model.register_forward_hook(lambda *_: calls.append("image"))
    assert [answers[0] for answers in backend.judge(picture, QUESTIONS)] == pytest.approx(expected, abs=1e-3)
    assert calls.count("image") == 1
    assert calls.count("text") == 1 if passes == 1 else calls.count("text") >= passes
    assert max(expected) - min(expected) > 0.1


def test_a_model_that_ignores_the_positions_is_asked_one_by_one(chat, picture, caplog):
    backend = load_model(chat, precision="fp32", device="cpu").backend
    expected = [from_generate(backend, picture, question) for question in QUESTIONS]

    def own_positions(_, arguments, keywords):
        return arguments, keywords | {"position_ids": torch.arange(keywords["input_ids"].shape[1])[None]}

    backend.model.register_forward_pre_hook(own_positions, with_kwargs=True)
    assert [answers[0] for answers in backend.judge(picture, QUESTIONS)] == pytest.approx(expected, abs=1e-3)
    assert "asked one by one" in caplog.text


def test_fast_linear_layers_give_the_same_numbers_and_leave_other_precisions_alone():
    torch.manual_seed(0)
    model, inputs = (
        torch.nn.Sequential(torch.nn.Linear(40, 64), torch.nn.Linear(64, 3, bias=False)),
        torch.randn(2, 5, 40),
    )
    with torch.no_grad():
        expected = model(inputs)
        with FastLinear():
            torch.testing.assert_close(model(inputs), expected)
            assert model.double()(inputs.double()).dtype == torch.float64
