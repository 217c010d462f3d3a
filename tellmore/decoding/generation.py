"""Texts for many pictures and many decoders."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tellmore.backends.models import DEFAULT_MODEL as DEFAULT_MODEL
from tellmore.backends.models import LoadedModel
from tellmore.backends.models import load_model as load_model
from tellmore.decoding.journal import Journal
from tellmore.decoding.presets import Decoder, Run
from tellmore.decoding.steering import targets
from tellmore.features import Picture
from tellmore.records import ImageObject, Prediction, Text
from tellmore.runtime.memory import enough_memory
from tellmore.runtime.processes import share_out
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import digest, user_path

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

    `objects` are those of each picture, for the decoder `gr`. Under a launcher the processes share out the batches,
    which are those of one process, and each returns all predictions.
    """
    writer, journal = model.writer, Journal(user_path(work), model.record)
    ids, seen = [picture.example.id for picture in pictures], writer.prepare(pictures)
    keys = {run.system: _keys(run, ids, seen, objects) for run in runs}
    size, total = batch_size or writer.batch_size, len(runs) * len(pictures)
    slices = [slice(start, start + size) for start in range(0, len(pictures), size)]

    def lacking(run: Run, batch: slice) -> int:
        return sum(key not in journal.texts for key in keys[run.system][batch])

    batches = {digest([row[batch] for row in keys.values()]): batch for batch in slices}
    at_first = {name: sum(lacking(run, batch) for run in runs) for name, batch in batches.items()}
    new = sum(at_first.values())
    _log.info("Writing %d texts%s", new, f"; {total - new} were finished earlier" if new < total else "")

    def write(names: Sequence[str]) -> None:
        journal.refresh()
        for name in names:
            batch = batches[name]
            advance(at_first[name] - sum(lacking(run, batch) for run in runs))  # another process wrote those
            if wanted := [run for run in runs if lacking(run, batch)]:
                inputs = writer.encode(pictures[batch])
                for run, texts in writer.write_all(inputs, wanted, ids[batch], objects and objects[batch]):
                    advance(lacking(run, batch))
                    journal.add(dict(zip(keys[run.system][batch], texts, strict=True)))

    advice = f"Choose a --batch-size below {min(size, len(pictures))}. The texts that are finished are kept"
    with progress("Writing texts", new) as advance, enough_memory(advice):
        share_out(list(batches), write, journal.folder)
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
        # The threshold acts through the targets alone, so two that leave the same objects share their texts.
        settings = {**run.decoder.steering, "min_score": Decoder.named(run.decoder.name).steering["min_score"]}
        for row, some in zip(rows, targets(run.decoder, objects), strict=True):
            row += [settings, [vars(one) for one in some]]
    return [digest(row) for row in rows]
