import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from tellmore import InputError
from tellmore.backends import Request
from tellmore.backends.local import LocalBackend
from tellmore.decoding import generate_texts, load_model, plan_runs
from tellmore.features import check_images
from tellmore.records import in_split, read_examples

RUNS = plan_runs(["g", "b2", "db2", "pure"], [0, 1])


@pytest.fixture(scope="module")
def pictures(rooms):
    return check_images(in_split(read_examples(rooms), "test", rooms), 6)[0]


@pytest.fixture(scope="module")
def model(trained):
    return load_model(trained.checkpoint)


@pytest.fixture
def written(monkeypatch):
    """The run of each batch of texts that a model writes."""
    batches, original = [], LocalBackend.generate_all

    def counting(*arguments):
        for run, texts in original(*arguments):
            batches.append(run)
            yield run, texts

    monkeypatch.setattr(LocalBackend, "generate_all", counting)
    return batches


def by_key(predictions):
    return {(row.system, row.id): row.text.string for row in predictions}


def test_searches_give_what_the_models_own_generate_gives(model, pictures, tmp_path):
    texts, processor = by_key(generate_texts(model, pictures, RUNS, tmp_path)), model.writer.processor
    boxes = [[item.box for item in picture.example.objects] for picture in pictures]
    inputs = processor(images=[picture.path for picture in pictures], boxes=boxes)
    for run in RUNS[:3]:
        sequences = model.writer.model.generate(**inputs, **run.decoder.settings)
        expected = processor.batch_decode(sequences, skip_special_tokens=True)
        assert [texts[run.system, picture.example.id] for picture in pictures] == expected


def test_a_text_depends_on_its_seed_but_not_on_its_batch(model, pictures, tmp_path):
    together = by_key(generate_texts(model, pictures, RUNS, tmp_path / "together"))
    assert by_key(generate_texts(model, pictures[::-1], RUNS, tmp_path / "apart", batch_size=2)) == together
    assert all(together["pure@0", picture.example.id] != together["pure@1", picture.example.id] for picture in pictures)


def test_an_interrupted_job_keeps_its_texts_and_ends_with_the_same_ones(
    model, pictures, tmp_path, written, monkeypatch
):
    counting = LocalBackend.generate_all

    def interrupted(*arguments):
        for texts in counting(*arguments):
            yield texts
            if len(written) == 7:
                raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LocalBackend, "generate_all", interrupted)
        generate_texts(model, pictures, RUNS, tmp_path / "broken", batch_size=3)
    resumed = generate_texts(model, pictures, RUNS, tmp_path / "broken", batch_size=3)
    assert len(written) == 2 * len(RUNS)
    assert resumed == generate_texts(model, pictures, RUNS, tmp_path / "whole", batch_size=3)


def test_texts_made_with_other_settings_or_weights_are_not_reused(trained, pictures, tmp_path, written):
    checkpoint = shutil.copytree(trained.checkpoint, tmp_path / "checkpoint")

    def generate(**settings):
        return generate_texts(load_model(checkpoint, **settings), pictures, RUNS[:1], tmp_path / "work")

    assert not any(row.cut_off for row in generate())
    assert all(row.cut_off and len(row.text.string.split()) == 3 for row in generate(max_new_tokens=3))
    generate()
    assert len(written) == 2
    weights = load_file(trained.checkpoint / "model.safetensors")
    save_file(weights | {"lm_head.bias": torch.zeros_like(weights["lm_head.bias"])}, checkpoint / "model.safetensors")
    generate()
    assert len(written) == 3


def test_a_beam_that_never_ends_gives_its_best_text_marked_as_cut_off(trained, pictures, tmp_path):
    model = load_model(trained.checkpoint, max_new_tokens=4)
    rows = generate_texts(model, pictures, RUNS[1:3], tmp_path)
    assert all(row.cut_off and len(row.text.string.split()) == 4 for row in rows)
    requests = [Request(picture) for picture in pictures]
    runs = [replace(run, count=2, log_probabilities=True) for run in RUNS[1:3]]
    beams = [texts for run in runs for texts in model.backend.generate(requests, run)]
    assert all(len(set(texts)) == 2 for texts in beams[: len(pictures)])
    assert [row.text.string for row in rows] == [max(texts, key=lambda t: t.log_probability).text for texts in beams]


def test_a_damaged_checkpoint_is_an_input_error(trained, tmp_path):
    weights = shutil.copytree(trained.checkpoint, tmp_path / "checkpoint") / "model.safetensors"
    save_file(
        {name: value for name, value in load_file(trained.checkpoint / weights.name).items() if "lm_head" not in name},
        weights,
    )
    with pytest.raises(InputError, match=r"lacks the weights 'lm_head\.bias'"):
        load_model(weights.parent)
    weights.write_bytes(weights.read_bytes()[:1000])
    with pytest.raises(InputError, match="cannot load this model"):
        load_model(weights.parent)


def test_a_device_that_is_out_of_memory_is_an_input_error(model, pictures, tmp_path, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(model.writer, "encode", exhausted)
    with pytest.raises(InputError, match=r"out of memory\. Choose a --batch-size below 6"):
        generate_texts(model, pictures, RUNS, tmp_path)


def test_a_limit_of_no_images_is_an_input_error(pictures):
    with pytest.raises(InputError, match="limit must be at least 1"):
        check_images([picture.example for picture in pictures], 0)
