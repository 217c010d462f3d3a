"""Accelerate's experiment trackers."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from accelerate import Accelerator
from accelerate.tracking import LOGGER_TYPE_TO_CLASS, GeneralTracker, get_available_trackers
from accelerate.utils import LoggerType

from tellmore.records.files.text_files import read_json
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import write_json
from tellmore.training.together import together

_log = logging.getLogger(__name__)
Tracker: TypeAlias = str | GeneralTracker


def check_trackers(trackers: Sequence[Tracker]) -> None:
    """Accelerate would leave out in silence a tracker whose package is absent."""
    if isinstance(trackers, str):
        raise InputError(f"trackers must be a list of names, not the string {trackers!r}")
    for name in (one for one in trackers if isinstance(one, str)):
        if name not in LOGGER_TYPE_TO_CLASS:
            raise InputError(f"there is no tracker {name!r}. Choose from {', '.join(sorted(LOGGER_TYPE_TO_CLASS))}")
        if name in LoggerType and LoggerType(name) not in get_available_trackers():
            raise InputError(f"the tracker {name} is not installed. Run: pip install {name}")


class Tracking:
    """Sends each figure once, though a resumed run takes the steps since its last save again."""

    def __init__(self, accelerator: Accelerator, note: Path) -> None:
        self.accelerator, self.note = accelerator, note
        self.sent: dict[str, int] = read_json(note) if accelerator.trackers and note.exists() else {}

    def log(self, section: str, values: Mapping[str, float], step: int) -> None:
        if not self.accelerator.trackers or step <= self.sent.get(section, -1):
            return
        self.sent[section] = step
        with _survived():
            self.accelerator.log({f"{section}/{name}": value for name, value in values.items()}, step)
            write_json(self.note, self.sent, durable=True)


@contextmanager
def tracking(accelerator: Accelerator, settings: Mapping[str, Any], resumes: bool) -> Iterator[Tracking]:
    note = Path(accelerator.logging_dir) / "sent.json"
    with together():
        if accelerator.is_main_process and accelerator.log_with:
            try:
                if not resumes:
                    note.unlink(missing_ok=True)
                accelerator.init_trackers("tellmore", dict(_flat(settings)))
            except Exception as error:  # each tracker's package has errors of its own
                raise InputError(f"a tracker cannot start: {error}") from error
    try:
        yield Tracking(accelerator, note)
    finally:
        while accelerator.trackers:
            with _survived():
                accelerator.trackers.pop().finish()


@contextmanager
def _survived() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a service that is down must not end hours of training
        _log.warning("a tracker failed, and lacks some figures: %s", error)


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, int | float) else str(value)
