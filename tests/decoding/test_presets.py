import pytest

from tellmore import InputError
from tellmore.decoding import Decoder, plan_runs


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("g", {"do_sample": False}),
        ("b5", {"do_sample": False, "num_beams": 5, "length_penalty": 0}),
        ("s25", {"do_sample": True, "top_k": 25}),
        ("pure", {"do_sample": True, "top_k": 0}),
        ("st50", {"do_sample": True, "top_k": 0, "temperature": 0.5}),
        ("n90", {"do_sample": True, "top_k": 0, "top_p": 0.9}),
        (
            "db4",
            {"do_sample": False, "num_beams": 4, "length_penalty": 0, "num_beam_groups": 4, "diversity_penalty": 0.5},
        ),
    ],
)
def test_a_name_spells_its_settings(name, settings):
    assert Decoder.named(name).settings == settings


@pytest.mark.parametrize("name", ["", "g2", "b", "b1", "db1", "n0", "n101", "n0.5", "s0", "st", "beam", "b9999"])
def test_other_names_are_errors(name):
    with pytest.raises(InputError, match="unknown decoder"):
        Decoder.named(name)


def test_only_sampling_runs_once_for_each_seed():
    assert [run.system for run in plan_runs(["g", "n50", "g"], [0, 3])] == ["g", "n50@0", "n50@3"]
    assert [(run.system, run.seed) for run in plan_runs(["n50"], [3])] == [("n50", 3)]
