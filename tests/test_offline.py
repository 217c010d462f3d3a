"""Models and data sets that were fetched before, when the Hub is out of reach."""

import json
import logging
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import datasets
import pytest
from huggingface_hub import is_offline_mode
from transformers import AutoModel, AutoTokenizer

from tellmore import InputError, offline
from tellmore.pretrained import loading
from tellmore.records import Data
from tellmore.study.selection import read_selection
from tests.hub.conftest import hub  # noqa: F401

NAME, COMMIT = "someone/tiny", "0" * 40


@contextmanager
def unreachable(monkeypatch):
    """The Hub's address becomes a socket of our own that does not listen yet."""
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{own.getsockname()[1]}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(datasets.config, "HF_ENDPOINT", address)
        monkeypatch.setattr(offline, "_asked", {})
        yield own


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
    monkeypatch.setattr(logging.getLogger("tellmore.offline"), "info", told.append)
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


@pytest.mark.parametrize("limit", [None, 9])
@pytest.mark.parametrize("card", [{}, {"README.md": b"Two rooms."}], ids=["bare", "with a card"])
@pytest.mark.parametrize(
    ("suffix", "rows"),
    [("csv", b"id,text\n@1,A bed\n@2,NA\n"), ("jsonl", b'{"id":"@1","text":"A bed"}\n{"id":"@2","text":"NA"}\n')],
    ids=["csv", "jsonl"],
)
def test_a_data_set_that_was_read_is_read_the_same_with_no_retry(hub, monkeypatch, suffix, rows, card, limit):  # noqa: F811
    files = {f"{split}.{suffix}": rows.replace(b"@", split.encode()) for split in ("train", "test")}
    hub.add("you/rooms", files | card, "dataset")
    online = read_selection(Data("you/rooms"), None, None, limit)
    assert [one.references[0].string for one in online.examples] == ["A bed", "NA"]
    datasets.load_dataset("you/rooms")  # the user's own copy, in which a table's NA is no text
    with unreachable(monkeypatch):
        monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("a request was retried"))
        assert read_selection(Data("you/rooms"), None, None, limit) == online
    assert not is_offline_mode()


def test_a_command_takes_a_data_set_from_the_cache_with_no_librarys_warning(hub, monkeypatch, tmp_path):  # noqa: F811
    hub.add("you/rooms", {"test.csv": b"id,text\n1,A bed\n2,NA\n"}, "dataset")
    assert len(read_selection(Data("you/rooms"), None, None, None).examples) == 2
    (texts := tmp_path / "texts.jsonl").write_text('{"id": "1", "text": "A bed"}\n{"id": "2", "text": "NA"}\n')
    with unreachable(monkeypatch):
        monkeypatch.setenv("HF_ENDPOINT", datasets.config.HF_ENDPOINT)
        monkeypatch.setenv("HF_DATASETS_CACHE", str(datasets.config.HF_DATASETS_CACHE))
        arguments = ["score", texts, "--references", "you/rooms", "--metrics", "rouge_l", "--json"]
        done = subprocess.run([sys.executable, "-m", "tellmore", *arguments], capture_output=True, text=True)
    assert done.stderr.splitlines() == ["The Hub cannot be reached, so its cache is used"]
    assert json.loads(done.stdout)["systems"]["default"]["scores"] == {"rouge_l": 1}
