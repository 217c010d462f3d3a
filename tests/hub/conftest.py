import json
import os
import subprocess
import sys

import pytest

from tests.hub.loopback import TOKEN, LoopbackHub, serving

_WITHOUT_TELLMORE = """
import json, sys
sys.modules["tellmore"] = sys.modules["modeling_relation_transformer"] = sys.modules["datasets_scripts"] = None
"""


@pytest.fixture
def hub(monkeypatch, tmp_path, not_offline):
    """An empty Hub on a loopback port. The libraries in this process, and in its children, talk to no other."""
    import datasets
    import evaluate
    import huggingface_hub.hf_api
    import transformers.utils.hub
    from huggingface_hub import constants

    server, home = LoopbackHub(), tmp_path / "hf-home"
    with serving(server) as server.url:
        url = server.url
        environment = {"HF_ENDPOINT": url, "HF_TOKEN": TOKEN, "HF_HOME": str(home), "HF_HUB_DISABLE_XET": "1"}
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        for owner, name, value in (
            (constants, "ENDPOINT", url),
            (constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"),
            (constants, "HF_HUB_CACHE", str(home / "hub")),
            (constants, "HF_HUB_DISABLE_XET", True),
            (huggingface_hub.hf_api.api, "endpoint", url),
            (transformers.utils.hub, "_hf_api", None),
            (datasets.config, "HF_ENDPOINT", url),
            (datasets.config, "HF_DATASETS_CACHE", home / "datasets"),
            (datasets.config, "USE_PARQUET_EXPORT", False),  # it would ask a second host
            (evaluate.config, "HF_ENDPOINT", url),
            (evaluate.config, "HUB_EVALUATE_URL", url + "/spaces/{path}/resolve/{revision}/{name}"),
            (evaluate.config, "HF_EVALUATE_CACHE", home / "evaluate"),
        ):
            monkeypatch.setattr(owner, name, value, raising=name != "_hf_api")
        yield server


@pytest.fixture
def without_tellmore(hub, tmp_path):
    """Runs code in a process that can import none of our packages, and returns the JSON of its last line."""

    def run(code):
        command = [sys.executable, "-c", _WITHOUT_TELLMORE + code]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ, stdin=subprocess.DEVNULL, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout.splitlines()[-1])

    return run


@pytest.fixture
def run(tiny_encoders, tmp_path):
    """The folder of a training run, with random weights and invented scores."""
    import torch

    from modeling_relation_transformer import (
        RelationTransformerConfig,
        RelationTransformerForConditionalGeneration,
        RelationTransformerProcessor,
        train_word_tokenizer,
    )

    regions = {"detector": None, "grid": 2, "backbone": tiny_encoders["backbone"], "backbone_size": 64}
    tokenizer = train_word_tokenizer(["a red sofa stands by the window, under two lamps."])
    sizes = {"hidden_size": 16, "intermediate_size": 16, "encoder_layers": 1, "decoder_layers": 1}
    torch.manual_seed(1)
    config = RelationTransformerConfig(vocab_size=len(tokenizer), feature_size=96, max_text_length=8, **sizes)
    model = RelationTransformerForConditionalGeneration(config)
    model.generation_config.update(no_repeat_ngram_size=1, min_new_tokens=4)
    model.save_pretrained(tmp_path / "run" / "best")
    RelationTransformerProcessor(tokenizer, regions).save_pretrained(tmp_path / "run" / "best")
    summary = {
        "format": 1,
        "recipe": {"learning_rate": 0.002, "regions": regions},
        "dataset": {"name": "<b>rooms", "synthetic": True, "train_images": 160, "validation_images": 9},
        "best_epoch": 2,
        "history": [{"epoch": n, "loss": 1 / n, "scores": {"cider": s}} for n, s in enumerate((0.11, 0.73, 0.52), 1)],
    }
    (tmp_path / "run" / "training.json").write_text(json.dumps(summary))
    held_out = {"format": 1, "seed": 0, "splits": {"test": {f"{regions['backbone']}/me.jpg": "0123456789abcdef"}}}
    (tmp_path / "run" / "best" / "splits.json").write_text(json.dumps(held_out))
    return tmp_path / "run"
