"""spaCy's small English pipeline, which pip cannot install: an installed copy, or one fetched once from conda-forge."""

import asyncio
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import cache_root, new_folder

NAME = "en_core_web_sm"
_VERSION = "3.8.0"
_log = logging.getLogger(__name__)


@cache
def english() -> Any:
    import spacy

    return spacy.load(NAME if spacy.util.is_package(NAME) else _cached_copy(), exclude=["ner"])


def _cached_copy() -> Path:
    folder = cache_root() / "spacy" / f"{NAME}-{_VERSION}"
    if not folder.is_dir():
        with FileLock(folder.parent / ".lock"):
            if not folder.is_dir():  # another process may have fetched it meanwhile
                _install(folder)
    return folder


def _install(folder: Path) -> None:
    _log.info("Fetching spaCy's %s (15 MB, once)", NAME)
    with new_folder(folder) as draft:
        scratch = draft / ".download"
        scratch.mkdir()
        try:
            with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already runs an event loop
                package = thread.submit(asyncio.run, _fetch(scratch)).result()
        except Exception as error:  # rattler's errors share no base class
            raise InputError(
                f"spaCy's {NAME} could not be fetched from conda-forge: {str(error).partition(chr(10))[0]}. "
                f"Try again when online, or install it with `python -m spacy download {NAME}`"
            ) from error
        for part in list(next(package.rglob("config.cfg")).parent.iterdir()):
            part.rename(draft / part.name)
        shutil.rmtree(scratch)


async def _fetch(scratch: Path) -> Path:
    from rattler import Client, Gateway
    from rattler.package_streaming import download_and_extract

    spec = f"spacy-model-{NAME}=={_VERSION}"
    found = await Gateway(cache_dir=scratch / "index").query(["conda-forge"], ["noarch"], [spec], recursive=False)
    records = [record for source in found for record in source]
    if not records:
        raise LookupError(f"there is no package {spec}")
    await download_and_extract(Client(), records[0].url, scratch / "package", records[0].sha256)
    return scratch / "package"
