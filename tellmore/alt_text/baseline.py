"""A site's known findings, so that a check fails only on new ones.

A finding is known by its file, problem, address and alt text, and not by its line, which any edit above it changes.
"""

import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tellmore.alt_text.findings import AltTextReport, Finding
from tellmore.pages import PageFile
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import write_json

FORMAT = 1
_FIELDS = ("file", "problem", "src", "alt")
_Key = tuple[str, ...]


class Baseline:
    """Files are named from the baseline's own folder, so the check may run anywhere."""

    def __init__(self, path: Path, *, must_exist: bool) -> None:
        if must_exist and not path.exists():
            raise InputError(f"{path}: no such file. Add --update-baseline once, to record today's findings there")
        self._path, self._known = path, _read(path) if path.exists() else Counter[_Key]()

    def update(self, report: AltTextReport, checked: Iterable[PageFile]) -> None:
        """Records the findings. Those of other files stay, unless the file is gone."""
        if report.skipped:
            raise InputError(f"{self._path} is not written, as a page cannot be read: {report.skipped[0]}")
        names = set(map(self._name, checked))
        others = (key for key in self._known.elements() if key[0] not in names)
        self._known = Counter(key for key in others if (self._path.parent / key[0]).exists())
        self._known.update(map(self._key, report.findings))
        rows = [dict(zip(_FIELDS, key, strict=True), count=count) for key, count in sorted(self._known.items())]
        write_json(self._path, {"format": FORMAT, "baseline": rows})

    def without_known(self, report: AltTextReport) -> AltTextReport:
        left, new = self._known.copy(), []
        for finding in report.findings:
            left[key := self._key(finding)] -= 1
            new += [finding] * (left[key] < 0)
        return replace(report, findings=tuple(new), known=len(report.findings) - len(new))

    def _name(self, file: PageFile) -> str:
        return Path(os.path.relpath(file.folder / file.path.name, self._path.parent.resolve())).as_posix()

    def _key(self, finding: Finding) -> _Key:
        image = finding.image
        return self._name(finding.file), finding.problem.value, image.src, image.label or image.alt or ""


def _read(path: Path) -> Counter[_Key]:
    known: Counter[_Key] = Counter()
    try:
        saved = json.loads(path.read_bytes())
        for row in saved["baseline"] if saved["format"] <= FORMAT else ():
            known[tuple(str(row[name]) for name in _FIELDS)] += int(row["count"])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path}: this is not a baseline, as `--update-baseline` writes one, or it is damaged"
        ) from error
    if saved["format"] > FORMAT:
        raise InputError(f"{path}: its format is {saved['format']}, and this version reads {FORMAT}. Update tellmore")
    return known
