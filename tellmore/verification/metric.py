"""`faithfulness` as a metric, with the same values as `tellmore verify`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tellmore.features.images import Picture, picture_at
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest, user_path
from tellmore.scoring.clip import first_rows, open_row_image
from tellmore.scoring.measurement import Measurement, Statistics
from tellmore.scoring.texts import Texts
from tellmore.verification.verifier import Verifier


class Faithfulness:
    """The mean over the texts that claim anything. The others have no value, and a note names them."""

    def __init__(self, images: Sequence[Any], judge: str | Path | None = None) -> None:
        self._images, self._judge = images, judge
        self._verifier: Verifier | None = None

    def __call__(self, predictions: Texts) -> Measurement:
        with TemporaryDirectory() as scratch:
            same_as = first_rows(self._images)
            pictures = {
                row: _picture(self._images[row], predictions.named([row]), Path(scratch, f"{row}.png"))
                for row in dict.fromkeys(same_as)
            }
            verifier = self._verifier = self._verifier or Verifier(self._judge)
            linked = verifier.link(predictions.given, [None] * len(same_as), pictures=[pictures[at] for at in same_as])
        values = np.array([text.faithfulness for text in linked], np.float64)
        notes = list(verifier.notes)
        if len(silent := np.flatnonzero(np.isnan(values))):
            notes.append(f"Faithfulness leaves out {predictions.named(silent)}, where the text claims nothing.")
        settings = {"tok": "model", "judge": verifier.judge.name, "verifier": digest(verifier.record())[:8]}
        unsupported = [[claim.claim.statement for claim in text.claims or () if claim.is_fault] for text in linked]
        return Measurement(
            {"faithfulness": Statistics.mean(values)}, settings, tuple(notes), {"unsupported": unsupported}
        )


def _picture(image: Any, row: str, spare: Path) -> Picture:
    """The models and their cache work on files, so an image in memory is saved as `spare`."""
    if not isinstance(image, str | PathLike):
        open_row_image(image, row).save(spare, compress_level=1)
        return picture_at(spare)
    try:
        return picture_at(user_path(image))
    except InputError as error:
        raise InputError(f"{row}: {error}") from error
