"""Peak memory and CPU time of loading a Concadia of the published size, beside `json.load` of the same file.

    python benchmarks/concadia_memory.py DATA/concadia

The sample's records are repeated under new file names, and indented as the authors' script writes them. Each new name
is a link to one of the sample's images. Every measurement is a process of its own. For Linux.
"""

import json
import os
import subprocess
import sys
import textwrap
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

RECORDS = 96_918
_IMPORT = "import sys, tellmore, datasets; datasets.disable_progress_bars(); "
_LOAD = "data = datasets.load_dataset('concadia', data_dir=sys.argv[1], cache_dir=sys.argv[2], streaming={}); "
_PREPARED = _IMPORT + _LOAD.format(False) + f"assert sum(data.num_rows.values()) == {RECORDS}; data['test'][0]"
JOBS = {
    "json.load": "import json, sys; json.load(open(sys.argv[1] + '/wiki_split.json'))",
    "importing datasets alone": _IMPORT,
    "load_dataset, first time": _PREPARED,
    "load_dataset, from its cache": _PREPARED,
    "importing datasets and torch": _IMPORT + "import torch",  # streaming imports torch, if it is installed
    "streaming, to the first row": _IMPORT + _LOAD.format(True) + "next(iter(data['train']))",
}


def write_full_size(sample: Path, folder: Path) -> None:
    records = json.loads((sample / "wiki_split.json").read_bytes())["images"]
    texts = [textwrap.indent(json.dumps(record | {"filename": "@"}, indent=4), " " * 8) for record in records]
    (folder / "resized").mkdir(parents=True)
    with (folder / "wiki_split.json").open("w") as file:
        file.write('{\n    "images": [\n')
        for number, (record, text) in enumerate(islice(cycle(zip(records, texts, strict=True)), RECORDS)):
            file.write((",\n" if number else "") + text.replace('"filename": "@"', f'"filename": "{number}.jpg"'))
            (folder / "resized" / f"{number}.jpg").symlink_to(sample / "resized" / record["filename"])
        file.write("\n    ]\n}")


def measure(code: str, *arguments: Path) -> tuple[float, float]:
    """Peak resident megabytes, and CPU seconds."""
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, "-c", code, *arguments]).pid, 0)
    if status:
        sys.exit(f"failed: {code}")
    return usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime


def main(sample: Path) -> None:
    with TemporaryDirectory() as scratch:
        folder, cache = Path(scratch, "data"), Path(scratch, "cache")
        write_full_size(sample.resolve(), folder)
        print(f"{RECORDS:,} records in {(folder / 'wiki_split.json').stat().st_size / 1e6:.0f} MB")
        results = {name: measure(code, folder, cache) for name, code in JOBS.items()}
    for name, (megabytes, seconds) in results.items():
        print(f"{name:30}{megabytes:7.0f} MB  {megabytes / results['json.load'][0]:.2f}x  {seconds:5.1f} s of CPU")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
