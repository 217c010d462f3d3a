"""Each process of a launch runs the commands of FOLDER/commands.json, and notes the work that it did in them."""

import json
import os
import sys
import time
from pathlib import Path

import tellmore.study.sample_run
from tellmore.cli import main
from tellmore.decoding.generation import Journal
from tellmore.features import cache
from tellmore.runtime.processes import process_count
from tellmore.study import decoder_study as job

FOLDER, RANK = Path(sys.argv[1]), int(os.environ["RANK"])
assert process_count() == 2


def note(kind, keys):
    """A process waits for the other to begin each kind of work, since a fast one would else do it all."""
    with (FOLDER / f"{command}.{kind}.{RANK}").open("a") as log:
        log.writelines(f"{key}\n" for key in keys)
    deadline = time.monotonic() + 120
    shared = command not in ("sample", "grid") and kind not in ("judged", "phrase-embeddings", "sentence-embeddings")
    while shared and not (FOLDER / f"{command}.{kind}.{1 - RANK}").exists():
        assert time.monotonic() < deadline, f"the other process took no part in {kind}"
        time.sleep(0.02)


def watch(owner, name, before):
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments: (before(*arguments), original(*arguments))[1])


def before_texts(journal, texts):
    """In the broken job the first process stalls in its second batch, and the other then finds its disk full."""
    if command == "broken" and journal.texts:
        note("stuck", [])
        if RANK:
            raise OSError("the disk is full")
        time.sleep(600)
    note("texts", texts)


cache.cache_root = lambda: FOLDER / "cache"
tellmore.study.sample_run._SIZES = {"train": 8, "validation": 2, "test": 2}
tellmore.study.sample_run._OVERRIDES = ("epochs=1", "model.max_text_length=8")
for method in ("write_array", "write_json"):
    watch(cache.Cache, method, lambda kept, key, _: note(kept.description["kind"], [key]))
watch(Journal, "add", before_texts)
watch(job.TextScoring, "score", lambda _, examples, *others: note("judged", [one.id for one in examples]))

for command, arguments in json.loads((FOLDER / "commands.json").read_text()).items():  # noqa: B007
    sys.argv = ["tellmore", *arguments]
    try:
        main()
    except SystemExit as stop:
        if stop.code:
            raise
