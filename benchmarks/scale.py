"""Peak memory and processor time of the commands that need no large model, at a usual input and at ten times that.

    python benchmarks/scale.py DATA [JOB...]

`DATA` holds flickr8k/, tell_me_more/ and concadia/. Each run is a process of its own, on the CPU, and fails if it asks
for more than `CAP` of memory. A first run on a few rows fills the caches, and shows the start-up cost. For Linux.
"""

import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

CAP, GROWTH, MB = 3_000_000_000, 10, 1e6
TELLMORE = [sys.executable, "-m", "tellmore"]


@dataclass(frozen=True)
class Job:
    """`prepare(data, folder, size)` writes an input of that size into an empty folder, and returns the command."""

    prepare: Callable[[Path, Path, int], list[object]]
    unit: str
    usual: int
    few: int = 10


@dataclass(frozen=True)
class Usage:
    megabytes: float
    seconds: float


def measure(command: Iterable[object], environment: dict[str, str] | None = None) -> Usage:
    """Runs a command, and measures its peak memory and CPU time. It inherits this process's peak, so keep that low."""

    def capped() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))  # unlike RLIMIT_AS, it leaves out the libraries' files

    variables = os.environ | {"ACCELERATE_USE_CPU": "true"} | (environment or {})
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            list(map(str, command)), env=variables, stdout=subprocess.DEVNULL, stderr=log, preexec_fn=capped
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{log.read()}\nExit status {process.returncode}")
    return Usage(usage.ru_maxrss * 1024 / MB, usage.ru_utime + usage.ru_stime)


def write_rows(path: Path, rows: Iterable[object]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def flickr_captions(data: Path) -> dict[str, list[str]]:
    by_image = defaultdict(list)
    with (data / "flickr8k" / "captions.txt").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            by_image[row["image"]].append(row["caption"])
    return by_image


def detections(data: Path) -> Iterator[object]:
    """DETR's objects for 300 images, repeated endlessly."""
    with (data / "flickr8k" / "linking_dev.jsonl").open(encoding="utf-8") as file:
        return cycle([json.loads(line)["objects"] for line in islice(file, 0, None, 5)])


def score(data: Path, folder: Path, size: int) -> list[object]:
    """Two of each image's captions are systems, and the other three its references."""
    rows = (
        {"id": number, "system": system, "text": texts[place], "references": texts[2:]}
        for number, texts in enumerate(islice(flickr_captions(data).values(), size))
        for place, system in enumerate("ab")
    )
    return [*TELLMORE, "score", write_rows(folder / "texts.jsonl", rows)]


def link(data: Path, folder: Path, size: int) -> list[object]:
    texts = islice((text for captions in flickr_captions(data).values() for text in captions), size)
    rows = (
        {"id": number, "text": text, "objects": objects}
        for number, (text, objects) in enumerate(zip(texts, detections(data), strict=False))
    )
    return [*TELLMORE, "link", write_rows(folder / "texts.jsonl", rows)]


def study(data: Path, folder: Path, size: int) -> list[object]:
    """Tell-me-more's paragraphs are the references. Two systems write those of other images."""
    with (data / "tell_me_more" / "sequences.csv").open(encoding="utf-8", newline="") as file:
        texts = [[row[f"d{n}"] for n in range(1, 6)] for row in islice(csv.DictReader(file, delimiter="\t"), size)]
    rows = (
        {"id": number, "system": system, "text": texts[number - step], "references": [own], "objects": objects}
        for number, (own, objects) in enumerate(zip(texts, detections(data), strict=False))
        for step, system in enumerate("ab", 1)
    )
    return [*TELLMORE, "study", "--predictions", write_rows(folder / "texts.jsonl", rows), "--out", folder / "study"]


def load_dataset(data: Path, folder: Path, size: int) -> list[object]:
    """The real records, repeated, each with an image of its own name."""
    records = json.loads((data / "concadia" / "wiki_split.json").read_bytes())["images"]
    (folder / "resized").mkdir()
    with (folder / "wiki_split.json").open("w", encoding="utf-8") as file:
        for number, record in enumerate(islice(cycle(records), size)):
            (folder / "resized" / f"{number}.jpg").symlink_to(data / "concadia" / "resized" / record["filename"])
            file.write(("," if number else '{"images": [') + json.dumps(record | {"filename": f"{number}.jpg"}))
        file.write("]}")
    code = "import sys, tellmore; tellmore.load_dataset('concadia', data_dir=sys.argv[1], cache_dir=sys.argv[2])"
    return [sys.executable, "-c", code, folder, folder.with_suffix(".cache")]


JOBS = {
    "score": Job(score, "images", 500),
    "link": Job(link, "captions", 1000),
    "study": Job(study, "images", 200),
    "load_dataset": Job(load_dataset, "records", 9692),
}


def run(job: Job, data: Path, size: int) -> Usage:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "input")).mkdir()
        return measure(job.prepare(data, folder, size))


def report(jobs: dict[str, Job], data: str, *names: str) -> None:
    print("| Job | Usual input | A few rows | Usual | Ten times |\n|---|---|---|---|---|")
    for name in names or jobs:
        job = jobs[name]
        usages = [run(job, Path(data).resolve(), size) for size in (job.few, job.usual, GROWTH * job.usual)]
        cells = " | ".join(f"{usage.megabytes:,.0f} MB, {usage.seconds:.1f} s" for usage in usages)
        print(f"| `{name}` | {job.usual:,} {job.unit} | {cells} |", flush=True)


if __name__ == "__main__":
    report(JOBS, *sys.argv[1:])
