"""Models that were fetched before, when the Hub is out of reach."""

import importlib
import logging
import shutil
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import datasets
import pytest
from huggingface_hub import is_offline_mode
from transformers import AutoModel, AutoTokenizer

from tellmore import InputError
from tellmore.records.held_out import record_of
from tellmore.runtime import offline
from tellmore.runtime.pretrained import loading
from tests.hub.unreachable import unreachable

NAME, COMMIT = "someone/tiny", "0" * 40


@pytest.fixture
def port(monkeypatch, tmp_path, tiny_encoders, not_offline):
    """The Hub is out of reach, and its cache holds a tiny BERT."""
    model = tmp_path / "models--someone--tiny"
    shutil.copytree(tiny_encoders["context_encoder"], model / "snapshots" / COMMIT)
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text(COMMIT)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with unreachable(monkeypatch) as own:
        yield own


def test_a_cached_model_loads_with_no_retry_and_the_user_is_told_once(port, monkeypatch):
    told = []
    monkeypatch.setattr(logging.getLogger("tellmore.runtime.offline"), "info", told.append)
    monkeypatch.setattr(offline, "_SECONDS_REMEMBERED", -1)
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("a request was retried"))
    with loading(NAME):
        assert is_offline_mode()
        tokenizer = AutoTokenizer.from_pretrained(NAME)
    with loading(NAME):
        model = AutoModel.from_pretrained(NAME)
    assert model(**tokenizer("a", return_tensors="pt")).last_hidden_state.shape[-1] == model.config.hidden_size
    assert told == ["The Hub cannot be reached, so its cache is used"]
    assert not is_offline_mode()


def test_a_failed_load_leaves_the_users_program_online(port):
    with pytest.raises(InputError, match="damaged"), loading(NAME):
        raise ValueError("damaged")
    assert not is_offline_mode()


@pytest.mark.parametrize("name", ["someone/never-fetched", "not/a/name"])
def test_a_model_that_is_not_cached_is_left_to_the_libraries(port, name):
    with loading(name):
        assert not is_offline_mode()


def test_a_hub_that_answers_again_is_used_again_even_if_it_refuses(port, monkeypatch):
    with loading(NAME):
        assert is_offline_mode()
    with HTTPServer(port.getsockname(), BaseHTTPRequestHandler, bind_and_activate=False) as server:  # answers 501
        server.socket.close()
        server.socket = port
        port.listen()
        with loading(NAME):
            assert is_offline_mode()
        monkeypatch.setattr(offline, "_SECONDS_REMEMBERED", -1)
        threading.Thread(target=server.handle_request, daemon=True).start()
        with loading(NAME):
            assert not is_offline_mode()


def test_looking_for_a_models_record_of_splits_is_not_retried(port, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("a request was retried"))
    assert record_of(NAME) is None


def test_datasets_is_online_after_a_load_that_imported_it(port, monkeypatch):
    monkeypatch.delitem(sys.modules, "datasets.config")
    monkeypatch.setattr(datasets, "config", datasets.config)  # which the new import replaces
    with loading(NAME):
        config = importlib.import_module("datasets.config")
        assert config.HF_HUB_OFFLINE
    assert not config.HF_HUB_OFFLINE
