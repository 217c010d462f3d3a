"""The resumable generation loop, and texts for many pictures and many decoders."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from tellmore.backends.interface import Completion, LoadedModel, Objects, Request
from tellmore.backends.models import DEFAULT_MODEL as DEFAULT_MODEL
from tellmore.backends.models import load_model as load_model
from tellmore.decoding.decoders import DecoderRun, Writers
from tellmore.records import Prediction, Text
from tellmore.records.files.text_files import read_json
from tellmore.runtime.errors import InputError
from tellmore.runtime.memory import enough_memory
from tellmore.runtime.processes import share_out
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import digest, user_path, write_json
from tellmore.runtime.threads import side_by_side

if TYPE_CHECKING:
    from tellmore.features import Picture

_log = logging.getLogger(__name__)
FORMAT = 1


class Journal:
    """Keeps one small file for each batch. The folder is named by `settings`, so that other settings reuse nothing."""

    def __init__(self, root: Path, settings: Mapping[str, object]) -> None:
        description = {"format": FORMAT, "settings": dict(settings)}
        self.folder = root / digest(description)
        write_json(self.folder / "settings.json", description)
        self.texts: dict[str, Completion] = {}
        self._read: set[Path] = set()

    def missing(self, keys: Iterable[str]) -> set[str]:
        """Reads what any process has added, and gives the keys that still have no text."""
        for part in sorted(set(self.folder.glob("texts-*.json")) - self._read):
            try:
                self.texts |= {key: Completion(**value) for key, value in read_json(part).items()}
                self._read.add(part)
            except (InputError, TypeError, AttributeError):
                _log.warning("%s is damaged, so its texts are written again", part)
                part.unlink(missing_ok=True)
        return set(keys) - self.texts.keys()

    def add(self, texts: Mapping[str, Completion]) -> None:
        """Stores new texts under their keys."""
        part = self.folder / f"texts-{digest(sorted(texts))}.json"
        write_json(part, {key: _stated(item) for key, item in texts.items()})
        self.texts |= texts
        self._read.add(part)


def _stated(completion: Completion) -> dict[str, Any]:
    return {name: value for name, value in vars(completion).items() if value is not None}


class Store(Protocol):
    """Where the loop keeps finished work, under keys that cover all that shaped it."""

    folder: Path

    def missing(self, keys: Iterable[str]) -> set[str]: ...

    def add(self, texts: Mapping[str, Any]) -> None: ...


def generate_missing(
    store: Store,
    batches: Sequence[Sequence[str]],
    write: Callable[[int, set[str]], Iterable[Mapping[str, Any]]],
    size: int,
    label: str = "Writing texts",
    concurrency: int = 1,
) -> None:
    """Generates what the store lacks, batch by batch. Under a launcher the processes share out the batches.

    Args:
        batches: The keys of each batch, which has at most `size` images.
        write: Takes a batch's index and its missing keys, and yields results by key. Each is stored at once.
        label: The title of the progress bar.
        concurrency: How many batches may be under way at once.
    """
    indices = {digest(keys): index for index, keys in enumerate(batches)}
    missing_at_first = store.missing(chain(*batches))

    def work(names: Sequence[str]) -> None:
        share = {indices[name]: missing_at_first.intersection(batches[indices[name]]) for name in names}
        missing = store.missing(chain(*share.values()))
        advance(sum(len(keys - missing) for keys in share.values()))  # another process wrote those
        pending = [(index, keys & missing) for index, keys in share.items() if keys & missing]
        for results in side_by_side(lambda batch: write(*batch), pending, concurrency):
            store.add(new := {key: result for key, result in results.items() if key in missing})
            advance(len(new))

    advice = f"Choose a --batch-size below {size}. The texts that are finished are kept"
    with progress(label, len(missing_at_first)) as advance, enough_memory(advice):
        share_out(list(indices), work, store.folder)


def generate_texts(
    model: LoadedModel,
    pictures: Sequence["Picture"],
    runs: Sequence[DecoderRun],
    work: Path,
    batch_size: int | None = None,
    objects: Objects | None = None,
    *,
    prompts: Sequence[str] | None = None,
) -> list[Prediction]:
    """Writes one prediction for each run and picture, and reuses those that `work` holds from the same settings.

    `objects` are those of each picture, for a decoder that needs them, and `prompts` replace the model's own. Under a
    launcher each process returns all predictions, and the batches are the same as for one process.
    """
    model.check_decoders(run.decoder for run in runs)
    for run in runs:
        run.decoder.check_objects(objects)
    journal, inputs = Journal(user_path(work), model.record), model.backend.prepare(pictures)
    if prompts:
        inputs = [digest(pair) for pair in zip(inputs, prompts, strict=True)]
    requests = [
        Request(
            picture, prompts[row] if prompts else model.record.get("prompt"), objects=objects[row] if objects else ()
        )
        for row, picture in enumerate(pictures)
    ]
    keys = {run.system: [_key(run, *pair) for pair in zip(requests, inputs, strict=True)] for run in runs}
    total, new = len(runs) * len(pictures), len(journal.missing(chain(*keys.values())))
    _log.info("Writing %d texts%s", new, f"; {total - new} were finished earlier" if new < total else "")

    # A batch is always decoded whole, since in bf16 a text can depend on the others in its batch.
    backend, size = model.backend, batch_size or model.backend.batch_size
    groups, writers = [runs], Writers(model, [run.decoder for run in runs])
    if backend.concurrency > 1 or backend.batch_size == 1:  # nothing is shared, so each text is stored as it arrives
        groups, size = [[run] for run in runs], 1
    batches = [(slice(start, start + size), group) for start in range(0, len(pictures), size) for group in groups]

    def write(batch: int, missing: set[str]) -> Iterator[dict[str, Completion]]:
        rows, group = batches[batch]
        wanted = [run for run in group if missing.intersection(keys[run.system][rows])]
        for run, found in writers.generate_all(requests[rows], wanted):
            yield {key: texts[0] for key, texts in zip(keys[run.system][rows], found, strict=True)}

    named = [[key for run in group for key in keys[run.system][rows]] for rows, group in batches]
    try:
        generate_missing(journal, named, write, min(size, len(pictures)), concurrency=backend.concurrency)
    finally:
        model.log_tokens()
    return [
        _prediction(picture.example.id, run.system, journal.texts[key])
        for run in runs
        for picture, key in zip(pictures, keys[run.system], strict=True)
    ]


def _prediction(identity: str, system: str, completion: Completion) -> Prediction:
    stated = _stated(completion)
    stated.pop("log_probability", None)
    return Prediction(identity, Text(stated.pop("text")), system, **stated)


def _key(run: DecoderRun, request: Request, inputs: str) -> str:
    """Names a text by all that shapes it apart from the model."""
    decoder = run.decoder
    return digest([decoder.name, run.seed, request.picture.example.id, inputs, *decoder.fingerprint(request.objects)])
