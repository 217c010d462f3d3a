"""What tellmore prints while it starts and works."""

import logging
import signal
import sys

import pytest
import torch
from transformers import BertForSequenceClassification

from tellmore import InputError
from tellmore.runtime import progress
from tellmore.runtime.pretrained import VERBOSITY_VARIABLES, loading


@pytest.fixture
def load(tiny_encoders, monkeypatch, capsys, caplog):
    """Loads a BERT that lacks its head, and tells whether a bar and a load report showed."""
    for variable in VERBOSITY_VARIABLES.values():
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr("transformers.utils.logging._tqdm_active", True)
    monkeypatch.setattr(logging.getLogger("transformers"), "propagate", True)
    caplog.set_level(logging.WARNING, "transformers")

    def run():
        caplog.clear()
        BertForSequenceClassification.from_pretrained(tiny_encoders["context_encoder"])
        return "Loading weights" in capsys.readouterr().err, "LOAD REPORT" in caplog.text

    return run


def test_our_loads_are_quiet_and_the_users_own_are_left_alone(load):
    with loading("bert"):
        assert load() == (False, False)
    assert load() == (True, True)


def test_a_chosen_verbosity_shows_the_load_report(load, monkeypatch):
    monkeypatch.setenv("TRANSFORMERS_VERBOSITY", "warning")
    with loading("bert"):
        assert load() == (False, True)


def test_long_work_shows_progress_in_a_program_that_has_set_up_no_logging(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_log", logging.Logger("without handlers"))
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    with progress.progress("Writing texts", 5) as advance:
        advance(2)
    assert capsys.readouterr() == ("", "Writing texts: 2 of 5\n")


def test_a_terminal_is_told_once_that_torch_is_starting(cli, monkeypatch):
    def start(*_):
        for name in ("numpy", "torch._C", "torch._C"):
            sys.meta_path[0].find_spec(name, None)
        return "done"

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    monkeypatch.setattr("tellmore.training.convert", start)
    assert cli("convert", __file__, "--out", "out").stderr == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert cli("convert", __file__, "--out", "out").stderr == "Starting PyTorch\n"


def test_ctrl_c_says_how_to_go_on(cli, monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores the signal
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    monkeypatch.setattr("tellmore.training.convert", lambda *_: signal.default_int_handler(signal.SIGINT, None))
    done = cli("convert", __file__, "--out", "out")
    assert (done.returncode, done.stderr.partition(".")[0]) == (130, "Stopped")


@pytest.mark.parametrize("command", ["train", "grid", "features"])
def test_a_recipe_key_given_as_an_option_is_shown_as_it_is_written(cli, command):
    done = cli(command, "--batch-size", "4")
    assert done.returncode == 2
    assert "No such option: --batch-size" in done.stderr
    assert "batch_size=VALUE" in done.stderr
    assert "VALUE instead" not in cli(command, "--recipe").stderr


def test_a_lack_of_memory_is_named_and_not_taken_for_a_damaged_model(cli, monkeypatch):
    with pytest.raises(InputError, match=r"out of memory\. It has no room for the model bert"), loading("bert"):
        torch.empty(2**60, dtype=torch.uint8)
    monkeypatch.setattr("tellmore.training.convert", lambda *_: bytearray(2**60))
    done = cli("convert", __file__, "--out", "out")
    assert (done.returncode, done.stderr.partition(".")[0]) == (2, "error: the device is out of memory")
