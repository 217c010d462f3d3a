"""The metrics `faithfulness`, with the same values as `tellmore verify`, and `ref_faithfulness`."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tellmore.backends.endpoint import ModelLike
from tellmore.discourse.claim_overlap import ClaimF1
from tellmore.features.images import Picture, picture_at
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest, user_path
from tellmore.scoring.clip import first_rows, open_row_image
from tellmore.scoring.embeddings import DEFAULT_ENCODER, EmbeddingSimilarity, SentenceEncoder, as_encoder
from tellmore.scoring.measurement import Measurement, Statistics
from tellmore.scoring.texts import References, Texts
from tellmore.verification.verifier import Verifier

REFERENCE_WEIGHTS = {"faithfulness": 0.3, "claim_f1": 0.4, "embedding_similarity": 0.3}
"""They give the image about two fifths of the spread on benchmarks/other_captions.py, and were fitted to no rating."""


class Faithfulness:
    """The mean over the texts that claim anything. The others have no value, and a note names them.

    Given references, also `ref_faithfulness`, in which a text that claims nothing has a faithfulness of 0.
    """

    def __init__(
        self,
        images: Sequence[Any],
        judge: ModelLike | Verifier | None = None,
        references: References | None = None,
        sentence_model: str | SentenceEncoder = DEFAULT_ENCODER,
    ) -> None:
        self._images, self._scratch = images, TemporaryDirectory()
        self._judge = judge
        self._pictures: list[Picture] = []
        encoder = as_encoder(sentence_model)
        self._others = (
            [] if references is None else [kind(references, encoder) for kind in (ClaimF1, EmbeddingSimilarity)]
        )

    def __call__(self, predictions: Texts) -> Measurement:
        pictures = self._pictures or self._open(predictions)  # a bad image is refused before a model is loaded
        verifier = self._judge = self._judge if isinstance(self._judge, Verifier) else Verifier(self._judge)
        linked = verifier.link(predictions.given, [None] * len(pictures), pictures=pictures)
        verifier.judge.model.log_tokens()
        values = np.array([text.faithfulness for text in linked], np.float64)
        notes = list(verifier.notes)
        if len(silent := np.flatnonzero(np.isnan(values))):
            notes.append(f"Faithfulness leaves out {predictions.named(silent)}, where the text claims nothing.")
        settings = {"tok": "model", "judge": verifier.judge.name, "verifier": digest(verifier.record())[:8]}
        unsupported = [[claim.claim.statement for claim in text.claims or () if claim.is_fault] for text in linked]
        statistics = {"faithfulness": Statistics.mean(values)}
        if others := [measure(predictions) for measure in self._others]:
            parts = {key: part.rows for other in others for key, part in other.statistics.items()}
            parts["faithfulness"] = np.nan_to_num(values)
            combined = sum(weight * parts[key].clip(0, 1) for key, weight in REFERENCE_WEIGHTS.items())
            statistics["ref_faithfulness"] = Statistics.mean(combined)
            notes += [note for other in others for note in other.notes]
        own = {"ref_faithfulness": {"model": others[-1].settings["model"]}} if others else {}
        return Measurement(statistics, settings, tuple(notes), {"unsupported": unsupported}, own)

    def _open(self, predictions: Texts) -> list[Picture]:
        same_as = first_rows(self._images)
        distinct = {
            row: _picture(self._images[row], predictions.named([row]), Path(self._scratch.name, f"{row}.png"))
            for row in dict.fromkeys(same_as)
        }
        self._pictures = [distinct[row] for row in same_as]
        return self._pictures


def _picture(image: Any, row: str, spare: Path) -> Picture:
    """The models and their cache work on files, so an image in memory is saved as `spare`."""
    if not isinstance(image, str | PathLike):
        open_row_image(image, row).save(spare, compress_level=1)
        return picture_at(spare)
    try:
        return picture_at(user_path(image))
    except InputError as error:
        raise InputError(f"{row}: {error}") from error
