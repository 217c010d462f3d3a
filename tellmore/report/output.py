"""A study's output folder, in which no file of the user's is lost."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tellmore.records import Prediction, write_predictions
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
_log = logging.getLogger(__name__)


class Output:
    """Replaces only what an earlier run wrote, which it knows by the digests in `work/written`."""

    def __init__(self, folder: str | Path, data: Path | None, predictions: Path | None = None) -> None:
        self.folder = user_path(folder)
        self.work = self.folder / "work"
        inputs = {path.resolve() for path in (data, predictions) if path is not None}
        self._predictions_are_input = predictions is not None and self._is(PREDICTIONS, {predictions.resolve()})
        for name in (RESULTS, REPORT) if self._predictions_are_input else (PREDICTIONS, RESULTS, REPORT):
            if self._is(name, inputs):
                raise InputError(f"{self.folder / name} is an input, and would be replaced. Choose another --out")
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. --out takes a folder")
        self.folder.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Refuses a second job, whose results would lie beside this one's texts, and clears up after a killed one."""
        if not is_first_process():
            yield
            return
        with only_writer(self.folder):
            remove_drafts(*(self.folder / name for name in (PREDICTIONS, RESULTS, REPORT)))
            yield

    def write_predictions(self, predictions: Iterable[Prediction]) -> Path:
        if not self._predictions_are_input:
            self._write(PREDICTIONS, lambda draft: write_predictions(draft, predictions))
        return self.folder / PREDICTIONS

    def write_results(self, results: object) -> Path:
        return self._write(RESULTS, lambda draft: write_json(draft, results))

    def write_report(self, page: str) -> Path:
        return self._write(REPORT, lambda draft: write_text(draft, page))

    def _write(self, name: str, fill: Callable[[Path], None]) -> Path:
        path, written = self.folder / name, self.work / "written"
        written.mkdir(parents=True, exist_ok=True)
        with new_file(path) as draft:
            fill(draft)
            (written / file_digest(draft)).touch()
            if path.is_file() and not (written / file_digest(path)).exists():
                spare = next(one for n in count(1) if not (one := path.with_stem(f"{path.stem}.kept-{n}")).exists())
                path.rename(spare)
                _log.warning("%s was not written by a study here, so it is kept as %s", path, spare.name)
        return path

    def _is(self, name: str, paths: set[Path]) -> bool:
        return (self.folder / name).resolve() in paths
