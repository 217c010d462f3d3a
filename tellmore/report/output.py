"""The output folder of a study, a grid or `verify`. Writing to it never destroys a file of the user's."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

from tellmore.records import Prediction, write_predictions
from tellmore.records.files.text_files import write_json_lines
from tellmore.runtime.errors import InputError
from tellmore.runtime.processes import is_first_process
from tellmore.runtime.storage import (
    file_digest,
    new_file,
    only_writer,
    remove_drafts,
    user_path,
    write_json,
    write_text,
)

PREDICTIONS, RESULTS, REPORT = "predictions.jsonl", "results.json", "report.html"
PHRASES, CLAIMS, PAPER = "phrases.jsonl", "claims.jsonl", "paper"
_OF_A_GRID = (PREDICTIONS, RESULTS, REPORT)
_log = logging.getLogger(__name__)


class Output:
    """Writes results into a folder. It replaces only files whose digests are in `work/written`, and renames others."""

    def __init__(self, folder: str | Path, *inputs: Path | None, names: Sequence[str] = _OF_A_GRID) -> None:
        """`inputs` are the data and the predictions, and `names` the files that the job writes."""
        self.folder, self._names = user_path(folder), names
        self.work = self.folder / "work"
        read = [path and path.resolve() for path in inputs]
        self._predictions_are_input = (self.folder / PREDICTIONS).resolve() in read[1:]
        for name in names:
            if (self.folder / name).resolve() in (read[:1] if name == PREDICTIONS else read):
                raise InputError(f"{self.folder / name} is an input, and would be replaced. Choose another --out")
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. --out takes a folder")
        self.folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Locks the folder against a second job, and removes the temporary files of a killed one."""
        if not is_first_process():
            yield
            return
        with only_writer(self.folder):
            remove_drafts(*(self.folder / name for name in self._names))
            yield

    def write_predictions(self, predictions: Iterable[Prediction]) -> Path:
        if not self._predictions_are_input:
            self._write(PREDICTIONS, lambda draft: write_predictions(draft, predictions))
        return self.folder / PREDICTIONS

    def write_lines(self, name: str, rows: Iterable[Mapping[str, object]]) -> Path:
        return self._write(name, lambda draft: write_json_lines(draft, rows))

    def write_results(self, results: object) -> Path:
        return self._write(RESULTS, lambda draft: write_json(draft, results))

    def write_report(self, page: str) -> Path:
        return self._write(REPORT, lambda draft: write_text(draft, page))

    def write_folder(self, folder: str, files: Iterable[tuple[str, bytes]]) -> None:
        """Also removes the files that an earlier job wrote there and this one does not, which would mislead."""
        if (place := self.folder / folder).is_file():
            raise InputError(f"{place} is a file, and the study needs a folder of that name. Move it")
        listing = self.work / f"{folder}.json"
        earlier = json.loads(listing.read_bytes()) if listing.is_file() else []
        written = {self._write(f"{folder}/{name}", partial(Path.write_bytes, data=content)) for name, content in files}
        for path in set(place.iterdir()) - written:
            if path.name in earlier and path.is_file() and (self.work / "written" / file_digest(path)).exists():
                path.unlink()
        write_json(listing, sorted(path.name for path in written))

    def _write(self, name: str, fill: Callable[[Path], object]) -> Path:
        path, written = self.folder / name, self.work / "written"
        written.mkdir(parents=True, exist_ok=True)
        with new_file(path) as draft:
            fill(draft)
            (written / file_digest(draft)).touch()
            if path.is_file() and not (written / file_digest(path)).exists():
                names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
                spare = next(name for name in names if not name.exists())
                path.rename(spare)
                _log.warning("%s was not written by a study here, so it is kept as %s", path, spare.name)
        return path
