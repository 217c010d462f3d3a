"""Which copy of a data set is read: after an edit, beside the user's own, and when the Hub fails."""

import json
import shutil
import subprocess
import sys
import time

import datasets
import pytest
from huggingface_hub import is_offline_mode

from tellmore import InputError
from tellmore.records import Data
from tellmore.study.selection import read_selection
from tests.hub.loopback import Reply
from tests.hub.unreachable import unreachable

CARD = b"""---
configs:
- {config_name: en, default: true, data_files: [{split: test, path: en.csv}]}
- {config_name: fr, data_files: [{split: test, path: fr.csv}]}
---
"""
LANGUAGES = {"README.md": CARD, "en.csv": b"id,text\n1,A bed\n2,NA\n", "fr.csv": b"id,text\n1,Un lit\n"}


def texts(name="you/rooms", config=None, limit=None):
    examples = read_selection(Data(name, config=config), None, limit).examples
    return [text.string for one in examples for text in one.references]


def split_files(text):
    return {f"{split}.jsonl": json.dumps({"id": split, "text": text}).encode() for split in ("train", "test")}


@pytest.mark.parametrize("limit", [None, 9])
@pytest.mark.parametrize("card", [{}, {"README.md": b"Two rooms."}], ids=["bare", "with a card"])
@pytest.mark.parametrize(
    ("suffix", "rows"),
    [("csv", b"id,text\n@1,A bed\n@2,NA\n"), ("jsonl", b'{"id":"@1","text":"A bed"}\n{"id":"@2","text":"NA"}\n')],
    ids=["csv", "jsonl"],
)
def test_a_data_set_that_was_read_is_read_the_same_with_no_retry(hub, monkeypatch, suffix, rows, card, limit):
    files = {f"{split}.{suffix}": rows.replace(b"@", split.encode()) for split in ("train", "test")}
    hub.add("you/rooms", files | card, "dataset")
    online = read_selection(Data("you/rooms"), None, limit)
    assert [one.references[0].string for one in online.examples] == ["A bed", "NA"]
    assert datasets.load_dataset("you/rooms")["test"][1]["text"] == {"csv": None, "jsonl": "NA"}[suffix]
    with unreachable(monkeypatch):
        monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("a request was retried"))
        assert read_selection(Data("you/rooms"), None, limit) == online
    assert not is_offline_mode()


def test_a_command_takes_a_data_set_from_the_cache_with_no_librarys_warning(hub, monkeypatch, tmp_path):
    hub.add("you/rooms", {"test.csv": b"id,text\n1,A bed\n2,NA\n"}, "dataset")
    assert len(read_selection(Data("you/rooms"), None, None).examples) == 2
    (texts := tmp_path / "texts.jsonl").write_text('{"id": "1", "text": "A bed"}\n{"id": "2", "text": "NA"}\n')
    with unreachable(monkeypatch):
        monkeypatch.setenv("HF_ENDPOINT", datasets.config.HF_ENDPOINT)
        monkeypatch.setenv("HF_DATASETS_CACHE", str(datasets.config.HF_DATASETS_CACHE))
        arguments = ["score", texts, "--references", "you/rooms", "--metrics", "rouge_l", "--json"]
        done = subprocess.run([sys.executable, "-m", "tellmore", *arguments], capture_output=True, text=True)
    assert done.stderr.splitlines() == ["The Hub cannot be reached, so its cache is used"]
    assert json.loads(done.stdout)["systems"]["default"]["scores"] == {"rouge_l": 1}


def test_offline_each_configuration_gets_its_own_rows(hub, monkeypatch):
    hub.add("you/rooms", LANGUAGES, "dataset")
    assert texts() == ["A bed", "NA"]
    hub.repos["dataset", "you/rooms"].commit(LANGUAGES | {"README.md": CARD + b"Rooms."})
    assert texts(config="fr") == ["Un lit"]
    datasets.load_dataset("you/rooms", "fr")
    with unreachable(monkeypatch):
        assert [texts(config=name) for name in (None, "en", "fr")] == [["A bed", "NA"], ["A bed", "NA"], ["Un lit"]]


@pytest.mark.parametrize("old", [{"test.csv": b"id,text\n1,Old\n"}, split_files("Old")], ids=["csv", "jsonl"])
def test_offline_the_version_that_was_read_last_counts(hub, monkeypatch, old):
    hub.add("you/rooms", old, "dataset")
    assert texts(limit=9) == ["Old"]
    hub.repos["dataset", "you/rooms"].commit(split_files("New"))
    assert texts() == ["New"]
    with unreachable(monkeypatch):
        assert texts() == texts(limit=9) == ["New"]


def test_a_copy_is_found_in_a_cache_that_has_moved_and_not_once_it_is_removed(hub, monkeypatch, tmp_path):
    hub.add("you/rooms", LANGUAGES, "dataset")
    texts()
    moved = shutil.move(datasets.config.HF_DATASETS_CACHE, tmp_path / "moved")
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", moved)
    with unreachable(monkeypatch):
        assert texts() == ["A bed", "NA"]
        shutil.rmtree(moved / "na-as-text")
        with pytest.raises(InputError, match="the cache has no copy"):
            texts()


def test_the_users_own_table_serves_offline_with_a_word_on_what_it_lacks(hub, monkeypatch, caplog):
    hub.add("you/rooms", LANGUAGES, "dataset")
    datasets.load_dataset("you/rooms")
    with unreachable(monkeypatch):
        assert texts() == ["A bed"]
    assert "its cached configuration 'en' is used. Cells such as NA are empty" in caplog.text
    assert texts() == ["A bed", "NA"]


@pytest.mark.parametrize("limit", [None, 9])
def test_a_failing_hub_gives_an_error_or_the_last_copy_with_a_warning(hub, monkeypatch, caplog, limit):
    hub.add("you/rooms", split_files("A bed"), "dataset")
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with monkeypatch.context() as failing:
        failing.setattr(hub, "interfere", lambda _: Reply({"error": "Busy"}, 503))
        with pytest.raises(InputError, match="cannot load it"):
            texts(limit=limit)
    assert (texts(limit=limit), "cannot be fetched" in caplog.text) == (["A bed"], False)
    hub.interfere = lambda _: Reply({"error": "Busy"}, 503)
    assert (texts(limit=limit), "the copy that was read last is used" in caplog.text) == (["A bed"], True)


@pytest.mark.parametrize("limit", [None, 9])
def test_offline_a_name_that_was_never_fetched_fails_at_once(hub, monkeypatch, limit):
    monkeypatch.setattr(time, "sleep", lambda _: pytest.fail("a request was retried"))
    with unreachable(monkeypatch), pytest.raises(InputError, match="out of reach, and the cache has no copy"):
        texts(limit=limit)


def test_a_folder_with_a_card_is_read_anew_after_an_edit_and_is_not_taken_for_its_namesake(hub, tmp_path):
    for place, text in (("a", "A bed"), ("a", "Two dogs"), ("b", "A lamp")):
        (folder := tmp_path / place / "rooms").mkdir(parents=True, exist_ok=True)
        for name, content in (LANGUAGES | {"en.csv": f"id,text\n1,{text}\n2,NA\n".encode()}).items():
            (folder / name).write_bytes(content)
        assert texts(folder) == [text, "NA"]
