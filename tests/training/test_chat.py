"""Fine-tuning pretrained models, on tiny random ones."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from peft import LoraConfig, PeftModel, PromptTuningConfig, get_peft_model
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import AutoModelForImageTextToText, GenerationConfig

from tellmore.backends import Capability, Request
from tellmore.decoding import generate_texts, load_model, plan_runs
from tellmore.describing import describe
from tellmore.errors import InputError
from tellmore.features import require_images
from tellmore.hub import publish
from tellmore.records import Example, Text, read_examples, write_examples
from tellmore.training import train
from tellmore.training.data import choose_splits
from tellmore.training.families.base import Step
from tellmore.training.optimization import Optimization
from tellmore.training.recipe import load_recipe
from tests.decoding.hub_families import ENDS, FAMILIES, smolvlm

TEXTS = {"a": "a b c", "b": "d e", "c": "f g h i"}
QUICK = ["mixed_precision=no", "model.prompt=o p", "model.max_text_length=6", "batch_size=3", "accumulation_steps=1"]


def save_random(make, folder):
    torch.manual_seed(0)
    config, processor = make()
    model = AutoModelForImageTextToText.from_config(config)
    with torch.no_grad():
        for weight in model.parameters():
            weight.normal_(std=0.3) if weight.ndim > 1 else None
    model.generation_config = GenerationConfig(**ENDS, decoder_start_token_id=2)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_random(smolvlm, tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Three images with contexts of different lengths, as both the train and the validation split."""
    folder, noise, rows = tmp_path_factory.mktemp("data"), np.random.default_rng(0), []
    for (name, text), context in zip(TEXTS.items(), ["j", "k l m", "n n"], strict=True):
        Image.fromarray(noise.integers(0, 255, (2, 2, 3), np.uint8)).resize((60, 60)).save(folder / f"{name}.png")
        row = Example(name, folder / f"{name}.png", "train", context, (Text(text),))
        rows += [row, replace(row, id=name.upper(), split="validation")]
    write_examples(folder / "rows.jsonl", rows)
    return folder / "rows.jsonl"


def tune(base, data, out, *overrides):
    return train("chat-lora-tiny", data, out, overrides=[f"start_from={base}", *QUICK, *overrides], device="cpu")


@pytest.fixture(scope="module")
def tuned(base, data, tmp_path_factory):
    overrides = ["epochs=25", "learning_rate=0.02", "validation_images=3"]
    return tune(base, data, tmp_path_factory.mktemp("tuned"), *overrides).checkpoint


def pictures_of(data):
    return require_images([row for row in read_examples(data) if row.split == "train"])[0]


def greedy(model, data, work):
    texts = generate_texts(load_model(model, precision="fp32"), pictures_of(data), plan_runs(["g"], [0]), work)
    return [row.text.string for row in texts]


@pytest.mark.parametrize("make", FAMILIES, ids=lambda make: make.__name__)
def test_the_loss_is_that_of_generating_the_answer(make, data, tmp_path):
    """In a padded batch, and for every family: so only the answer counts, and training asks as generation does."""
    recipe = load_recipe("chat-lora-tiny", [f"start_from={save_random(make, tmp_path)}", *QUICK])
    backend, batches = recipe.setup(choose_splits(read_examples(data), data, None))
    loss = batches.summed_loss(backend.model, [0, 1, 2], Step(0, [0, 1, 2]))
    expected = 0
    for picture, text in zip(pictures_of(data), TEXTS.values(), strict=True):
        tokens, seen = [*backend.tokenizer.convert_tokens_to_ids(text.split()), ENDS["eos_token_id"]], []

        def force(_, scores, tokens=tokens, seen=seen):
            seen.append(scores.log_softmax(1)[0, token := tokens[len(seen)]].item())
            return torch.full_like(scores, -torch.inf).index_fill(1, torch.tensor([token]), 0)

        backend.model.generate(
            **backend.inputs([Request(picture)]), logits_processor=[force], max_new_tokens=len(tokens)
        )
        expected -= sum(seen)
    assert loss.item() == pytest.approx(expected, rel=1e-3)
    loss.backward()
    trained = {name: weight for name, weight in backend.model.named_parameters() if weight.requires_grad}
    assert all("lora_" in name and "vis" not in name and weight.grad is not None for name, weight in trained.items())
    assert any(weight.grad.any() for weight in trained.values())


def test_the_result_is_a_peft_folder_that_remembers_its_prompt(tuned, base, data, tmp_path):
    assert greedy(tuned.parent, data, tmp_path) == list(TEXTS.values())
    backend = load_model(tuned, precision="fp32").backend
    assert backend.question(Request(pictures_of(data)[1])) == "Context: k l m\no p"
    stock = PeftModel.from_pretrained(AutoModelForImageTextToText.from_pretrained(base), tuned)
    tokens = stock.generate(**backend.inputs([Request(pictures_of(data)[1])]), max_new_tokens=2)
    assert backend.tokenizer.decode(tokens[0, -2:]) == "d e"
    assert not (tuned / "model.safetensors").exists()


def test_describe_asks_it_as_training_did(tuned, data):
    (described,) = describe(data.with_name("c.png"), context="n n", model=tuned, precision="fp32")
    assert (described.text, described.candidates[0].used_context) == ("f g h i", True)


def test_the_vision_tower_runs_once_for_an_image(base, data, tmp_path, monkeypatch):
    from transformers import Idefics3Model

    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / "cache"))
    seen, tower = [], Idefics3Model.get_image_features

    def counted(self, pixel_values, pixel_attention_mask=None, **more):
        seen.append(len(pixel_values))
        return tower(self, pixel_values, pixel_attention_mask, **more)

    monkeypatch.setattr(Idefics3Model, "get_image_features", counted)
    run = tune(base, data, tmp_path / "run", "epochs=2")
    load_model(run.checkpoint, precision="fp32", keep_encodings=True).backend.encode([Request(pictures_of(data)[0])])
    assert sum(seen) == len(TEXTS)


@pytest.mark.parametrize(("setting", "file"), [("model.dropout=0.2", "adapter_model"), ("model.full=true", "model")])
def test_an_interrupted_run_ends_as_an_unbroken_one(setting, file, base, data, tmp_path, monkeypatch):
    overrides, step = [setting, "epochs=2", "batch_size=1", "save_every=1"], Optimization.step
    tune(base, data, tmp_path / "whole", *overrides)

    def failing(self, taken, rate):
        if taken.number == 4:
            raise KeyboardInterrupt
        return step(self, taken, rate)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Optimization, "step", failing)
        tune(base, data, tmp_path / "broken", *overrides)
    tune(base, data, tmp_path / "broken", *overrides)
    whole, resumed = (load_file(tmp_path / name / "last" / f"{file}.safetensors") for name in ("whole", "broken"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_full_fine_tuning_changes_the_language_model_alone(base, data, tmp_path):
    run = tune(base, data, tmp_path, "model.full=true", "model.gradient_checkpointing=true", "use_context=false")
    before, after = (load_file(folder / "model.safetensors") for folder in (base, run.checkpoint))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if "text_model" in name or "lm_head" in name}
    loaded = load_model(run.checkpoint)
    assert (loaded.record["prompt"], loaded.backend.can(Capability.CONTEXTS)) == ("o p", False)


@pytest.mark.parametrize("full", [False, True])
def test_training_goes_on_from_an_adapter(full, tuned, data, tmp_path):
    run = tune(tuned, data, tmp_path / "run", f"model.full={full}", "learning_rate=1e-6", "validation_images=3")
    assert [epoch.epoch for epoch in run.history] == [0, 1]
    assert greedy(run.checkpoint, data, tmp_path) == list(TEXTS.values())


def foreign(base, folder, config):
    torch.manual_seed(1)
    model = get_peft_model(AutoModelForImageTextToText.from_pretrained(base), config)
    model.save_pretrained(folder)
    return model


def test_an_adapter_from_elsewhere_may_change_the_vision_tower(base, data, tmp_path):
    stock = foreign(base, tmp_path, LoraConfig(target_modules=["v_proj"], init_lora_weights=False, lora_alpha=64))
    request = [Request(pictures_of(data)[0])]
    plain, adapted = (load_model(name, precision="fp32", keep_encodings=True).backend for name in (base, tmp_path))
    unadapted = plain.model(**plain.encode(request)).logits  # which also fills the base model's cache
    found = adapted.model(**adapted.encode(request)).logits
    torch.testing.assert_close(found, stock(**plain.inputs(request)).logits, atol=1e-3, rtol=1e-3)
    assert not torch.allclose(found, unadapted, atol=0.01)
    assert adapted.can(Capability.INSTRUCTIONS)


def test_training_such_an_adapter_leaves_the_base_models_encodings_alone(base, data, tmp_path, monkeypatch):
    monkeypatch.setenv("TELLMORE_CACHE", str(tmp_path / "cache"))
    foreign(base, tmp_path / "start", LoraConfig(target_modules=["v_proj"], init_lora_weights=False, lora_alpha=64))
    first = tune(tmp_path / "start", data, tmp_path / "first", "model.context_heading=Seen", "model.max_image_size=40")
    second = tune(first.checkpoint, data, tmp_path / "second").checkpoint
    request = [Request(pictures_of(data)[0])]
    backend = load_model(base, precision="fp32", keep_encodings=True, max_image_size=40).backend
    cached, fresh = (backend.model(**inputs).logits for inputs in (backend.encode(request), backend.inputs(request)))
    torch.testing.assert_close(cached, fresh, atol=1e-4, rtol=1e-4)
    recorded = json.loads((second / "training.json").read_text())["recipe"]["model"]
    assert (recorded["alpha"], recorded["context_heading"], recorded["max_image_size"]) == (64, "Seen", 40)


@pytest.mark.filterwarnings("ignore:.*tie")
def test_an_adapter_of_a_tied_output_layer_leaves_the_embeddings_alone(data, tmp_path):
    def tied():
        config, processor = smolvlm()
        config.tie_word_embeddings = config.text_config.tie_word_embeddings = True
        return config, processor

    base = save_random(tied, tmp_path / "base")
    stock = foreign(base, tmp_path / "head", LoraConfig(target_modules=["lm_head"], init_lora_weights=False))
    publish(tmp_path / "head", "you/tuned", dry_run=tmp_path / "out")
    assert str(base) not in (tmp_path / "out" / "README.md").read_text()
    for name in ("head", "out"):
        backend = load_model(tmp_path / name, precision="fp32").backend
        inputs = backend.inputs([Request(pictures_of(data)[0])])
        torch.testing.assert_close(backend.model(**inputs).logits, stock(**inputs).logits, atol=1e-3, rtol=1e-3)


def test_half_precision_does_not_round_an_adapter(tuned, data, tmp_path):
    loaded = load_model(tuned, precision="bf16")
    assert {weight.dtype for name, weight in loaded.backend.model.named_parameters() if "lora" in name} == {
        torch.float32
    }
    texts = generate_texts(loaded, pictures_of(data), plan_runs(["g"], [0]), tmp_path)
    assert [row.text.string for row in texts] == list(TEXTS.values())


def test_vf_lets_a_tuned_model_end_without_a_stop(tuned, data, tmp_path, monkeypatch):
    monkeypatch.setattr("tellmore.verification.choosing.VerifiedWriter._best", lambda *arguments: arguments[-1][0])
    texts = generate_texts(load_model(tuned, precision="fp32"), pictures_of(data), plan_runs(["vf"], [0]), tmp_path)
    assert [row.text.string for row in texts] == list(TEXTS.values())


def test_an_adapter_that_cannot_be_used_is_refused(base, tuned, data, tmp_path):
    sizes = {"token_dim": 16, "num_layers": 1, "num_attention_heads": 2}
    foreign(base, tmp_path / "soft", PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2, **sizes))
    with pytest.raises(InputError, match="PROMPT_TUNING adapter cannot be merged"):
        load_model(tmp_path / "soft")
    weights = shutil.copytree(tuned, tmp_path / "other") / "adapter_model.safetensors"
    save_file({name.replace("text_model", "lm"): value for name, value in load_file(weights).items()}, weights)
    with pytest.raises(InputError, match="does not fit"):
        load_model(weights.parent)
    with pytest.raises(InputError, match="does not fit"):
        tune(weights.parent, data, tmp_path / "run")
    config = weights.with_name("adapter_config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": str(tmp_path / "gone")}))
    with pytest.raises(InputError, match="gone, which is gone"):
        load_model(weights.parent)


@pytest.mark.parametrize("change", [{"peft_type": "lora"}, {"r": "16"}])
def test_a_wrong_value_in_an_adapters_settings_names_that_file(change, tuned, data, tmp_path):
    config = shutil.copytree(tuned, tmp_path / "edited") / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match=r"a value in its adapter_config\.json"):
        load_model(config.parent)
    with pytest.raises(InputError, match=r"a value in its adapter_config\.json"):
        tune(config.parent, data, tmp_path / "run")


def test_an_adapter_of_a_local_model_is_published_merged(tuned, base, data, tmp_path):
    files = publish(tuned.parent, "you/tuned", dry_run=tmp_path / "out").files
    assert "model.safetensors" in files
    assert "adapter_config.json" not in files
    assert greedy(tmp_path / "out", data, tmp_path) == list(TEXTS.values())
    texts = "".join(path.read_text() for path in (tmp_path / "out").iterdir() if path.suffix in (".json", ".md"))
    assert str(base) not in texts
    assert "Validation scores" in texts


def test_an_adapter_of_a_hub_model_is_published_as_it_is(tuned, tmp_path):
    config = shutil.copytree(tuned, tmp_path / "adapter") / "adapter_config.json"
    name = "HuggingFaceTB/SmolVLM-256M-Instruct"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": name}))
    files = publish(config.parent, "you/tuned", dry_run=tmp_path / "out").files
    assert {"adapter_model.safetensors", "tellmore_prompt.json", "training.json"} <= set(files)
    card = (tmp_path / "out" / "README.md").read_text()
    assert f"base_model: {name}" in card
    assert "o p" in card


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.layers=[query]", "there is no 'query'. Choose from down_proj"),
        ("model.fsdp=true", "needs several processes"),
        ("self_critical.samples=2", "for tellmore's own models"),
    ],
)
def test_settings_that_cannot_work_are_refused(override, message, base, data, tmp_path):
    with pytest.raises(InputError, match=message):
        tune(base, data, tmp_path, override)


def test_a_control_token_in_a_reference_stays_text(chat):
    backend = load_model(chat).backend
    tokens = backend.answer_tokens("An <image> and <end_of_utterance> here.")
    assert backend.tokenizer.decode(tokens) == " An < image> and < end_of_utterance> here.<end_of_utterance>"
