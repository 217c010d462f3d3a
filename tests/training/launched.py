"""Runs train.py with each list of arguments in a JSON file, in one launch, and notes how each run ended."""

import json
import os
import runpy
import sys
from pathlib import Path

import torch

jobs, save, statuses = Path(sys.argv[1]), torch.save, []
rank, filled = os.environ["RANK"], set()


def save_unless_full(value, path, *arguments, **options):
    run = Path(path).parents[1] if isinstance(path, str | Path) else Path()
    if rank == "1" and run.name.startswith("full") and (run / "best").exists() and run not in filled:
        filled.add(run)
        raise OSError(28, "No space left on device")
    save(value, path, *arguments, **options)


torch.save = save_unless_full
for arguments in json.loads(jobs.read_text()):
    sys.argv = ["train.py", *arguments]
    try:
        runpy.run_path(str(Path(__file__).parents[2] / "train.py"), run_name="__main__")
    except SystemExit as stop:
        statuses.append(stop.code or 0)
jobs.with_name(f"statuses-{rank}.json").write_text(json.dumps(statuses))
