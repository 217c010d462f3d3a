"""What tellmore's Python functions print while they work."""

import logging

import pytest
from transformers import BertForSequenceClassification

from tellmore import progress
from tellmore.pretrained import VERBOSITY_VARIABLES, loading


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
