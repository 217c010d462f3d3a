"""Loads a model or a data set from the Hub's cache when the Hub cannot be reached."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

_log = logging.getLogger(__name__)
_SECONDS_TO_CONNECT, _SECONDS_REMEMBERED = 10, 60
_FIRST_FILES = {"model": "config.json", "dataset": "README.md"}  # what the libraries ask for before all else
_asked: dict[str, tuple[bool, float]] = {}  # by the Hub's address: whether it answered, and when


@contextmanager
def cached_if_unreachable(name: str, kind: Literal["model", "dataset"] = "model") -> Iterator[None]:
    """Turns the Hub's offline mode on for the block, if the Hub is out of reach. A model must have been fetched before.

    Left online, the libraries retry in silence for 23 seconds over each optional file that the repository lacks.
    """
    if Path(name).is_dir() or not _must_use_cache(name, kind):
        yield
        return
    from huggingface_hub import constants

    constants.HF_HUB_OFFLINE, had_datasets = True, "datasets.config" in sys.modules
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = False
        if not had_datasets and "datasets.config" in sys.modules and "HF_DATASETS_OFFLINE" not in os.environ:
            # `datasets` copies the mode when it is imported
            vars(sys.modules["datasets.config"]).update(HF_HUB_OFFLINE=False, HF_DATASETS_OFFLINE=False)


def _must_use_cache(name: str, kind: str) -> bool:
    from huggingface_hub import constants, hf_hub_url, is_offline_mode, try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    file = _FIRST_FILES[kind]
    try:
        url = hf_hub_url(name, file, repo_type=kind, endpoint=constants.ENDPOINT)
        if is_offline_mode() or (kind == "model" and try_to_load_from_cache(name, file) is None):
            return False
    except HFValidationError:
        return False
    answered, when = _asked.get(constants.ENDPOINT, (True, float("-inf")))
    if time.monotonic() - when > _SECONDS_REMEMBERED:
        answered_before, answered = answered, _is_reachable(url)
        _asked[constants.ENDPOINT] = answered, time.monotonic()
        if answered_before and not answered:
            _log.info("The Hub cannot be reached, so its cache is used")
    return not answered


def _is_reachable(url: str) -> bool:
    """Whether the Hub accepts a connection. A slow or refusing Hub is left to the libraries and their retries."""
    from huggingface_hub import get_session
    from huggingface_hub.utils import httpx

    try:
        get_session().head(url, follow_redirects=False, timeout=_SECONDS_TO_CONNECT)
    except httpx.HTTPError as error:
        return not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
    return True
