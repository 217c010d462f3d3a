"""One contract for every family, on tiny random models."""

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, GenerationConfig

from tellmore.backends import Capability, Question, Request, Run, live_rows
from tellmore.decoding import Decoder, generate_texts, load_model, plan_runs
from tellmore.features.images import picture_at
from tests.decoding.hub_families import ENDS, FAMILIES, smolvlm

LIMIT = {"max_new_tokens": 6}


@pytest.fixture(scope="module", params=FAMILIES, ids=lambda make: make.__name__)
def folder(request, tmp_path_factory):
    torch.manual_seed(0)
    config, processor = request.param()
    model, folder = AutoModelForImageTextToText.from_config(config), tmp_path_factory.mktemp(request.param.__name__)
    with torch.no_grad():  # as initialised, several families say the same whatever they see
        for weight in model.parameters():
            weight.normal_(std=0.5 if weight.ndim > 1 else 0.1).add_(weight.ndim == 1 and weight.mean().round())
    special = [token for token in range(len(processor.tokenizer)) if token not in range(4, 21)]
    model.generation_config = GenerationConfig(**ENDS, decoder_start_token_id=2, suppress_tokens=special)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder, noise = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    for name, size in {"wide.png": (120, 60), "tall.png": (60, 90), "phone.jpg": (4032, 3024)}.items():
        Image.fromarray(noise.integers(0, 255, (2, 2, 3), np.uint8)).resize(size).save(folder / name)
    return [picture_at(folder / name) for name in ("wide.png", "tall.png", "phone.jpg")]


def test_every_kind_of_decoder_runs_and_no_text_depends_on_its_batch(folder, pictures, tmp_path):
    loaded = load_model(folder, prompt="a b c", precision="fp32", keep_encodings=True, **LIMIT)
    runs = plan_runs(["g", "b2", "db2", "s25+n90+st50", "tb"], [0])
    together, alone = (generate_texts(loaded, pictures[:2], runs, tmp_path / str(size), size) for size in (2, 1))
    assert together == alone
    assert {len(row.text.string.split()) for row in together} == {6}


@pytest.mark.parametrize("name", ["g", "b2"])
def test_searches_give_the_texts_of_stock_generate(folder, pictures, name):
    backend, decoder = load_model(folder, precision="fp32", **LIMIT).backend, Decoder.named(name)
    requests, stock = (
        [Request(picture) for picture in pictures[:2]],
        AutoModelForImageTextToText.from_pretrained(folder),
    )
    saved = {key: getattr(stock.generation_config, key) for key in ("suppress_tokens", "decoder_start_token_id")}
    tokens = stock.generate(**backend.inputs(requests), **decoder.settings, **LIMIT, **saved)
    found = backend.generate(requests, Run(decoder, None, name, log_probabilities=True))
    assert [texts[0].text for texts in found] == backend.tokenizer.batch_decode(tokens[:, -6:])
    assert found[0][0].log_probability != pytest.approx(found[1][0].log_probability, abs=1e-4)  # it sees the image


def test_a_phones_photograph_costs_little(folder, pictures):
    def cost(**size):
        inputs = load_model(folder, device="cpu", **size).backend.inputs([Request(pictures[2])])
        return inputs["input_ids"].numel(), inputs["pixel_values"].numel()

    tokens, values = cost()
    assert tokens < 1100
    assert values < 5_000_000
    assert cost(max_image_size=224)[1] < 700_000


def test_a_chat_model_judges_as_it_would_one_question_at_a_time(folder, pictures):
    backend = load_model(folder, precision="fp32").backend
    assert backend.can(Capability.JUDGING) == bool(backend.processor.chat_template)
    if backend.can(Capability.JUDGING):
        logits = backend.model(**backend.inputs([Request(pictures[0], "a b")])).logits[0, -1].log_softmax(0)
        expected = logits[backend.tokenizer.convert_tokens_to_ids(["yes", "no"])].tolist()
        assert backend.judge(pictures[0], [Question("c"), Question("a b")])[1] == pytest.approx(expected, abs=1e-2)


@pytest.mark.parametrize("folder", [smolvlm], indirect=True)
def test_a_row_that_ends_early_leaves_the_others_as_stock_generate_has_them(folder, pictures, monkeypatch):
    monkeypatch.setattr(live_rows, "_ROOM", 2)  # so that the cache has to grow
    backend, stock = load_model(folder, precision="fp32").backend, AutoModelForImageTextToText.from_pretrained(folder)
    inputs = backend.inputs([Request(pictures[0], "a"), Request(pictures[1], "c b a"), Request(pictures[0], "b c")])
    written, early = stock.generate(**inputs, **LIMIT)[:, -6:], 0
    for end in written.unique().tolist():
        expected = stock.generate(**inputs, **LIMIT, eos_token_id=end)
        found = stock.generate(**inputs, **LIMIT, eos_token_id=end, custom_generate=live_rows.search_live_rows)
        assert found.tolist() == expected.tolist()
        early += len(set((expected[:, inputs["input_ids"].shape[1] :] != ENDS["pad_token_id"]).sum(1).tolist())) > 1
    assert early


def test_int8_changes_the_arithmetic_a_little(folder, pictures):
    def first_word(precision):
        backend = load_model(folder, precision=precision, device="cpu", max_new_tokens=1).backend
        run = Run(Decoder.named("g"), None, "g", log_probabilities=True)
        return backend.generate([Request(pictures[0])], run)[0][0].log_probability

    exact, rounded = first_word("fp32"), first_word("int8")
    assert rounded == pytest.approx(exact, abs=0.5)
    assert rounded != exact
