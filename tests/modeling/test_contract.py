"""What every model promises, from raw images and strings to texts."""

import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor, pipeline

import modeling_relation_transformer as ours
from tellmore.decoding import PAPER_DECODERS, Decoder

IMAGES = [Image.effect_mandelbrot((40, 30), (-2 + shift, -1, 1, 1), 20).convert("RGB") for shift in (0, 1, 1.5)]
BOXES = [[[0, 0, 1, 1], [0.5, 0, 1, 0.5], [0, 0.5, 0.4, 1]], [[0, 0, 0.5, 0.5]], [[0.2, 0.2, 1, 1], [0, 0, 0.1, 1]]]
CONTEXTS = ["a dog, Zürich", "", "cat"]
TARGETS = ["a dog", "the red cat.", "a"]
SEARCHES = {name: Decoder.named(name).settings for name in ("g", "b5", "db2")}
SEARCHES["groups of 3"] = {"num_beams": 6, "num_beam_groups": 2, "diversity_penalty": 1.0}
LENGTH = {"min_new_tokens": 3, "max_new_tokens": 6}
KINDS = {
    "relation transformer": {},
    "LSTM": {"copy": False},
    "LSTM with copying": {"copy": True},
    "OSCAR": {},
    "OSCAR with next tokens and copying": {"objective": "next_token", "copy_context": True},
}
# For each mask, the inputs whose second dimension it covers.
MASKED = {
    "region_mask": ("region_features", "boxes"),
    "context_mask": ("context_features", "context_ids"),
}


class Subject:
    def __init__(self, model, processor):
        self.model, self.processor = model.eval(), processor

    def inputs(self, rows=(0, 1, 2), targets=False):
        given = {"images": IMAGES}
        if not isinstance(self.processor, ours.ContextLSTMProcessor):
            given["boxes"] = BOXES
        if not isinstance(self.processor, ours.RelationTransformerProcessor):
            given["text"] = CONTEXTS
        if targets:
            given["text_target"] = TARGETS
        return self.processor(**{name: [values[row] for row in rows] for name, values in given.items()})

    def texts(self, inputs, **settings):
        torch.manual_seed(3)
        rows, end = self.model.generate(**inputs, **LENGTH, **settings).tolist(), self.model.config.eos_token_id
        return [row[: row.index(end) + 1] if end in row else row for row in rows]


@pytest.fixture(params=KINDS)
def subject(request, make_model, make_lstm, make_oscar, tiny_encoders):
    settings = KINDS[request.param]
    if "LSTM" in request.param:
        return Subject(*make_lstm(**settings))
    if "OSCAR" in request.param:
        return Subject(*make_oscar(**settings))
    regions = {"detector": None, "grid": 2, "backbone": tiny_encoders["backbone"], "backbone_size": 64}
    tokenizer = ours.train_word_tokenizer(["a dog runs by the red cat."])
    model = make_model(vocab_size=len(tokenizer), feature_size=96)
    made = Subject(model, ours.RelationTransformerProcessor(tokenizer, regions))
    # A random backbone makes nearly the same of every image. Without that common part, the texts differ.
    projection, common = model.encoder.projection, made.inputs()["region_features"][:, 0].mean(0)
    projection.weight.data *= 1000
    projection.bias.data = -projection.weight.data @ common
    return made


def test_the_contract_covers_every_model():
    assert sorted(name for name in ours.__all__ if name.endswith("ForConditionalGeneration")) == [
        f"{name}ForConditionalGeneration" for name in ("ContextLSTM", "Oscar", "RelationTransformer")
    ]


def test_cached_equals_uncached(subject):
    inputs = subject.inputs()
    for name in (*PAPER_DECODERS, "b5"):
        settings = Decoder.named(name).settings
        assert subject.texts(inputs, **settings) == subject.texts(inputs, **settings, use_cache=False), name


def test_a_beams_score_is_what_one_pass_over_its_text_gives(subject):
    inputs, length = subject.inputs(), {"min_new_tokens": 5, "max_new_tokens": 5}
    found = subject.model.generate(**inputs, **length, num_beams=3, return_dict_in_generate=True, output_scores=True)
    logits = subject.model(**{**inputs, "decoder_input_ids": found.sequences[:, :-1]}).logits
    scores = logits.log_softmax(-1).gather(2, found.sequences[:, 1:, None]).sum((1, 2))
    torch.testing.assert_close(found.sequences_scores, scores, atol=1e-4, rtol=1e-4)


def test_batched_equals_one_at_a_time(subject):
    together, alone = subject.inputs(), [subject.inputs([row]) for row in range(3)]
    for name, settings in SEARCHES.items():
        assert subject.texts(together, **settings) == [subject.texts(one, **settings)[0] for one in alone], name
    assert len({tuple(text) for text in subject.texts(together)}) > 1
    logits = subject.model(**subject.inputs(targets=True)).logits
    for row in range(3):
        (own,) = subject.model(**subject.inputs([row], targets=True)).logits
        torch.testing.assert_close(logits[row, : len(own)], own, atol=2e-3, rtol=2e-3)  # features are float16


def padded(inputs):
    """With two more places of padding, and junk in all of it."""
    inputs = dict(inputs)
    for mask, names in MASKED.items():
        if mask in inputs:
            inputs[mask] = F.pad(inputs[mask], (0, 2))
            for name in set(names) & set(inputs):
                inputs[name] = torch.cat([inputs[name], inputs[name][:, :2]], 1)
                inputs[name][inputs[mask] == 0] = 7
    return inputs | ({"labels": F.pad(inputs["labels"], (0, 2), value=-100)} if "labels" in inputs else {})


def test_padding_changes_nothing(subject):
    inputs, lesson = subject.inputs(), subject.inputs(targets=True)
    assert subject.texts(padded(inputs), num_beams=2) == subject.texts(inputs, num_beams=2)
    torch.testing.assert_close(subject.model(**padded(lesson)).loss, subject.model(**lesson).loss)


def test_save_then_load_changes_nothing(subject, tmp_path):
    subject.model.save_pretrained(tmp_path)
    subject.processor.save_pretrained(tmp_path)
    loaded = Subject(AutoModelForImageTextToText.from_pretrained(tmp_path), AutoProcessor.from_pretrained(tmp_path))
    assert (type(loaded.model), type(loaded.processor)) == (type(subject.model), type(subject.processor))
    before, after = (one.model(**one.inputs(targets=True)).logits for one in (subject, loaded))
    weights = subject.model.state_dict()
    assert all(torch.equal(weights[name], weight) for name, weight in loaded.model.state_dict().items())
    torch.testing.assert_close(before, after)
    # At the oldest versions, the models that copy differ by rounding, though their weights are equal.
    assert torch.equal(before, after) or torch.__version__ < "2.14"
    assert loaded.texts(loaded.inputs(), **SEARCHES["db2"]) == subject.texts(subject.inputs(), **SEARCHES["db2"])

    (tokens,) = subject.texts(subject.processor(images=IMAGES[:1], text=["a dog"]))
    (piped,) = pipeline("image-text-to-text", str(tmp_path))(
        IMAGES[0], text="a dog", return_tensors=True, generate_kwargs=dict(LENGTH)
    )
    assert piped["generated_token_ids"].tolist() == tokens


def test_training_reaches_every_weight(subject):
    subject.model.train()(**subject.inputs(targets=True)).loss.backward()
    gradients = {name: weight.grad for name, weight in subject.model.named_parameters() if weight.requires_grad}
    assert [name for name, gradient in gradients.items() if gradient is None or not gradient.isfinite().all()] == []
