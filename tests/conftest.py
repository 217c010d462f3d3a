import atexit
import json
import logging
import os
import pickle
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest
from filelock import FileLock

pytest_plugins = ["tests.sites"]
ROOT = Path(__file__).resolve().parents[1]
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
os.environ.setdefault("TELLMORE_CACHE", str(ROOT / ".pytest_cache" / "tellmore"))  # not the user's own
_NO_SERVER = socket.socket()  # bound but not listening, so that no test can download a data set by accident
_NO_SERVER.bind(("127.0.0.1", 0))
atexit.register(_NO_SERVER.close)
os.environ["TELLMORE_DATA_MIRROR"] = f"http://127.0.0.1:{_NO_SERVER.getsockname()[1]}"
_IS_WORKER = "PYTEST_XDIST_WORKER" in os.environ
if _IS_WORKER:  # each has one core, and so have the processes that it starts
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"))
_MOST_WORKERS = 4  # more would gain little, since each imports the libraries and loads the models anew
_BYTES_A_WORKER = 3 << 30
_SLOW_FILES = ("test_verify", "test_study", "test_comparisons", "test_transformers_serve", "test_choosing")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """The whole suite runs on several cores, and a part of it in this process. `-n` overrides this."""
    named = {(config.invocation_params.dir / argument).resolve() for argument in config.args}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, psutil.virtual_memory().available // _BYTES_A_WORKER, _MOST_WORKERS)
    return workers if workers > 1 and named & {ROOT, ROOT / "tests"} else 0


def pytest_collection_modifyitems(items):
    """The files that take longest go first, so that no worker is left with one at the end."""
    slow = {item.path for item in items if "launch" in item.fixturenames or item.path.stem in _SLOW_FILES}
    items.sort(key=lambda item: item.path not in slow)


def _made_once(name, tmp_path_factory, make):
    """`make(folder)`, from whichever worker asks first. All share the folder, so no test may change it."""
    base = tmp_path_factory.getbasetemp()
    kept = (base.parent if _IS_WORKER else base) / f"{name}.pickle"
    with FileLock(kept.with_suffix(".lock")):
        if not kept.exists():
            kept.write_bytes(pickle.dumps(make(tmp_path_factory.mktemp(name))))
        return pickle.loads(kept.read_bytes())


@pytest.fixture(autouse=True)
def _seeded():
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


@pytest.fixture
def caplog(caplog, monkeypatch):
    """Also after a command in this process has taken over tellmore's messages."""
    monkeypatch.setattr(logging.getLogger("tellmore"), "propagate", True)
    return caplog


@pytest.fixture
def not_offline(monkeypatch):
    """For tests that ask only servers of their own, where the suite runs with `HF_HUB_OFFLINE=1`."""
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    for settings in ("huggingface_hub.constants", "datasets.config"):
        monkeypatch.setattr(f"{settings}.HF_HUB_OFFLINE", False)


@pytest.fixture(scope="session")
def real_data():
    """Finds a path in the public data sets, which are not part of the project, or skips the test."""
    root = Path(os.environ.get("TELLMORE_TEST_DATA", ROOT.parent / "shared" / "data"))

    def find(name):
        if not (root / name).exists():
            pytest.skip(f"the public data is absent: set TELLMORE_TEST_DATA to a folder that holds {name}")
        return root / name

    return find


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs `tellmore ARGUMENTS` in this process, and returns its status and output."""
    from tellmore.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tellmore", *map(str, arguments)])
        capsys.readouterr()
        with patch.dict(os.environ), pytest.raises(SystemExit) as stop:  # later subprocesses must not inherit its own
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def rooms(tmp_path_factory):
    """The examples file of a small synthetic sample."""
    from tellmore.sample import write_sample

    sizes = {"train": 160, "validation": 9, "test": 24}
    return _made_once("rooms", tmp_path_factory, lambda folder: write_sample(folder, sizes))


@pytest.fixture(scope="session")
def trained(rooms, tmp_path_factory):
    """A tiny relation transformer, trained on those rooms."""
    from tellmore.training import train

    recipe = "relation-transformer-tiny"
    return _made_once("run", tmp_path_factory, lambda folder: train(recipe, rooms, folder, overrides=["epochs=10"]))


@pytest.fixture
def jsonl(tmp_path):
    """Writes rows to a JSON Lines file."""

    def write(rows, name="rows.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def tiny_encoders(tmp_path_factory):
    """The `encoders` of a context LSTM: a timm backbone and a BERT with random weights, in local folders."""
    import timm
    import torch
    from timm.models._hub import save_for_hf
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("encoders")
    torch.manual_seed(0)
    save_for_hf(timm.create_model("test_resnet").eval(), folder / "backbone", safe_serialization=True)
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "dog", "zurich", ",", *letters, *("##" + c for c in letters)]
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(folder / "bert")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder / "bert")
    paths = {"backbone": str(folder / "backbone"), "context_encoder": str(folder / "bert")}
    return paths | {"backbone_size": 64, "grid": 2, "max_context_length": 8}


@pytest.fixture
def make_lstm(tiny_encoders):
    """Makes a tiny context LSTM with random weights, and its processor."""
    import torch

    import modeling_relation_transformer as ours

    def make(copy=False):
        tokenizer = (ours.train_piece_tokenizer if copy else ours.train_word_tokenizer)(["a dog runs by the red cat."])
        sizes = {"feature_size": 96, "context_size": 8, "hidden_size": 16, "embedding_size": 8, "attention_size": 8}
        config = ours.ContextLSTMConfig(
            vocab_size=len(tokenizer), attention_grid=3, copy_context=copy, max_text_length=8, **sizes
        )
        torch.manual_seed(0)
        model = ours.ContextLSTMForConditionalGeneration(config).eval()
        with torch.no_grad():
            for weight in model.parameters():
                weight *= 4  # so that the texts differ from image to image
        return model, ours.ContextLSTMProcessor(tokenizer, tiny_encoders, 8, copy_context=copy)

    return make


@pytest.fixture(scope="session")
def chat(tmp_path_factory):
    """SmolVLM's processor around a tiny random model."""
    import torch
    from transformers import AutoProcessor, Idefics3Config, Idefics3ForConditionalGeneration

    from tellmore.decoding import DEFAULT_MODEL

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    folder, edge = tmp_path_factory.mktemp("chat"), {"longest_edge": 32}
    processor = AutoProcessor.from_pretrained(DEFAULT_MODEL, size=edge, max_image_size=edge, image_seq_len=1)
    tokens = processor.tokenizer
    ends = {"eos_token_id": tokens.convert_tokens_to_ids("<end_of_utterance>"), "pad_token_id": tokens.pad_token_id}
    config = Idefics3Config(
        text_config=sizes | ends | {"model_type": "llama", "vocab_size": len(tokens), "initializer_range": 0.5},
        vision_config=sizes | {"image_size": 32, "patch_size": 16},
        image_token_id=tokens.convert_tokens_to_ids("<image>"),
        pad_token_id=tokens.pad_token_id,
    )
    torch.manual_seed(0)
    Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


@pytest.fixture
def make_oscar(tiny_encoders):
    """Makes a tiny OSCAR with random weights, and its processor."""
    import torch
    from transformers import AutoTokenizer

    import modeling_relation_transformer as ours

    def make(**settings):
        tokenizer = AutoTokenizer.from_pretrained(tiny_encoders["context_encoder"])
        sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 4}
        config = ours.OscarConfig(vocab_size=len(tokenizer), feature_size=96, initializer_range=0.5, **sizes | settings)
        regions = {"detector": None, "grid": 2, "backbone": tiny_encoders["backbone"], "backbone_size": 64}
        torch.manual_seed(0)
        return ours.OscarForConditionalGeneration(config).eval(), ours.OscarProcessor(tokenizer, regions)

    return make


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    names = (os.environ.get("TELLMORE_CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    path = next((found for name in names if name and (found := shutil.which(name))), None)
    if path is None:
        pytest.skip("Chromium is absent: put it on PATH, or set TELLMORE_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="session")
def tiny_owl(tmp_path_factory):
    """An open-vocabulary detector with random weights."""
    from tests.stored.inputs import write_phrase_detector

    write_phrase_detector(folder := tmp_path_factory.mktemp("owl"))
    return str(folder)
