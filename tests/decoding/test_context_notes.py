from pathlib import Path

from tellmore.backends.own_models import context_notes
from tellmore.features import Picture
from tellmore.records import Example


def test_a_cut_context_is_told_with_its_split_and_the_setting_that_raises_the_limit():
    def notes(*splits):
        pictures = [Picture(Example(str(at), split=split, context="x"), Path(), "") for at, split in enumerate(splits)]
        return context_notes(pictures, [False, True], 52, True, "model.limit")

    cut = "1 of 2 contexts are cut at 52 tokens: ids '1'. Train with a higher model.limit to read more."
    assert notes("validation", "validation") == [f"Validation split: {cut}"]
    assert notes("train", "test") == notes(None, None) == [cut]
