from dataclasses import replace

import pytest

from tellmore.records import Text, read_examples, write_examples
from tellmore.training import train


@pytest.fixture(autouse=True)
def _no_plot(request, monkeypatch):
    """Drawing takes longer than these runs' training."""
    if "plot" not in request.node.name:
        monkeypatch.setattr("tellmore.training.run_folder.RunFolder.draw_curves", lambda *_: None)


@pytest.fixture(scope="session")
def few(rooms, tmp_path_factory):
    """Thirteen training images, so that the last batch has one, and five for validation. Their texts are short."""
    examples, path = read_examples(rooms), tmp_path_factory.mktemp("few") / "examples.jsonl"
    chosen = examples[:13] + [one for one in examples if one.split == "validation"][:5]
    texts = [("a dog runs.", "a red dog runs by the cat."), ("the red cat.",), ("a cat runs by.", "the cat.", "a cat.")]
    references = [tuple(map(Text, texts[place % 3])) for place in range(len(chosen))]
    write_examples(
        path, [replace(one, references=own, context="a dog") for one, own in zip(chosen, references, strict=True)]
    )
    return path


@pytest.fixture(scope="session")
def small(tiny_encoders):
    """Overrides that make two epochs of `relation-transformer-tiny` a matter of moments."""
    sizes = ["model.hidden_size=16", "model.intermediate_size=16", "model.decoder_layers=1", "model.max_text_length=12"]
    regions = [f"regions.backbone={tiny_encoders['backbone']}", "regions.backbone_size=64"]
    return [*sizes, *regions, "epochs=2", "batch_size=4", "warmup_steps=2", "mixed_precision=no"]


@pytest.fixture(scope="session")
def fit(few, small):
    """Trains a small relation transformer on the CPU, where runs repeat exactly."""

    def run(out, *overrides, data=few, device="cpu", **options):
        return train("relation-transformer-tiny", data, out, overrides=[*small, *overrides], device=device, **options)

    return run


@pytest.fixture(scope="session")
def begun(fit, tmp_path_factory):
    """The folder of a finished run that has learned a little."""
    return fit(tmp_path_factory.mktemp("begun"), "learning_rate=0.02").checkpoint.parent


@pytest.fixture(params=["relation_transformer", "context_lstm", "oscar"])
def start(request, begun, make_lstm, make_oscar, tmp_path):
    """A checkpoint of each family."""
    if request.param == "relation_transformer":
        return begun / "best"
    for part in make_lstm(copy=True) if request.param == "context_lstm" else make_oscar(max_text_length=8):
        part.save_pretrained(tmp_path / "start")
    return tmp_path / "start"
