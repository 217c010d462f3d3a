"""Texts for many pictures and many decoders."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tellmore.decoding.journal import Journal
from tellmore.decoding.models import LoadedModel
from tellmore.decoding.presets import Run
from tellmore.decoding.steering import targets
from tellmore.features import Picture
from tellmore.progress import progress
from tellmore.records import ImageObject, Prediction, Text
from tellmore.storage import digest

_log = logging.getLogger(__name__)


def generate_texts(
    model: LoadedModel,
    pictures: Sequence[Picture],
    runs: Sequence[Run],
    work: Path,
    batch_size: int | None = None,
    objects: Sequence[Sequence[ImageObject]] | None = None,
) -> list[Prediction]:
    """One prediction for each run and picture. Texts that `work` holds from the same settings are not made again.

    `objects` are those of each picture, for the decoder `gr`.
    """
    writer, journal = model.writer, Journal(work, model.record)
    ids, seen = [picture.example.id for picture in pictures], writer.prepare(pictures)
    keys = {run.system: _keys(run, ids, seen, objects) for run in runs}
    total = len(runs) * len(pictures)
    lacking = sum(key not in journal.texts for row in keys.values() for key in row)
    _log.info("Writing %d texts%s", lacking, f"; {total - lacking} were finished earlier" if lacking < total else "")

    size = batch_size or writer.batch_size
    with progress("Writing texts", lacking) as advance:
        for start in range(0, len(pictures), size):
            batch, inputs = slice(start, start + size), None
            for run in runs:
                if new := sum(key not in journal.texts for key in keys[run.system][batch]):
                    inputs = inputs or writer.encode(pictures[batch])
                    texts = writer.write(inputs, run, ids[batch], objects and objects[batch])
                    journal.add(dict(zip(keys[run.system][batch], texts, strict=True)))
                    advance(new)
    return [
        Prediction(identity, Text(journal.texts[key].text), run.system, cut_off=journal.texts[key].cut_off)
        for run in runs
        for identity, key in zip(ids, keys[run.system], strict=True)
    ]


def _keys(
    run: Run, ids: Sequence[str], seen: Sequence[str], objects: Sequence[Sequence[ImageObject]] | None
) -> list[str]:
    """A name for each text, from all that shapes it apart from the model."""
    rows: list[list[object]] = [[run.decoder.name, run.seed, *row] for row in zip(ids, seen, strict=True)]
    if run.decoder.needs_objects:
        for row, some in zip(rows, targets(run.decoder, objects), strict=True):
            row += [dict(run.decoder.steering), [vars(one) for one in some]]
    return [digest(row) for row in rows]
