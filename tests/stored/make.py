"""Has tellmore store files, and packs them for the tests that every later version must pass.

    python tests/stored/make.py NAME STEP...

This unpacks the archives that exist, runs functions of `steps.py` among those files, and writes what is new to
NAME.tar.xz. An archive is never replaced, so a step that is run for a new format must write to new places.

    1-first   models study drafts corpus grid ratings reading
    2-tuning  fine_tuning tags drafts_to_rate
    3-drafts  drafts_to_apply
    4-verdicts applied verdicts
    5-embeddings embeddings
    6-decisions decisions
    7-adapter adapter
"""

import io
import json
import os
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import steps

from tellmore.grounding.spacy_model import english

HERE = Path(__file__).resolve().parent
UNREAD = ("published/**/*.py", "**/curves.png", "study/report.html", "analysis/*", "weights.pth", "cache/locks/*")


def files():
    return {path for path in Path().rglob("*") if path.is_file()} - {one for p in UNREAD for one in Path().glob(p)}


def pack(paths, archive):
    """Without owners and times, and only if no file holds a path of this machine."""
    contents = {path.as_posix(): path.read_bytes() for path in sorted(paths)}
    places = [os.fsencode(place) for place in (Path.cwd(), Path.home(), HERE.parents[1], sys.prefix)]
    if telling := [name for name, content in contents.items() if any(place + b"/" in content for place in places)]:
        sys.exit(f"These hold a path of this machine: {', '.join(telling)}")
    with tarfile.open(archive, "x:xz") as packed:
        for name, content in contents.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            packed.addfile(entry, io.BytesIO(content))


def make(name, *chosen):
    for archive in HERE.glob("*.tar.xz"):
        with tarfile.open(archive) as packed:
            packed.extractall(filter="data")
    earlier = files()
    for step in chosen:
        getattr(steps, step)()
    Path(f"noted-{name}.json").write_text(json.dumps(steps.noted))
    pack(files() - earlier, HERE / f"{name}.tar.xz")


if __name__ == "__main__":
    english()  # from the user's own cache, so that it is not packed
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["TELLMORE_CACHE"] = "cache"
        make(*sys.argv[1:])
