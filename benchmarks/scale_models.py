"""As scale.py, for the commands that run a chat model or the verifier, under a cap of 8 GB. Each is also killed.

    python benchmarks/scale_models.py DATA [JOB...]

`DATA` holds flickr8k/ and concadia/. Every run starts with an empty cache. After the table's row, the usual input runs
again, gets SIGKILL after two thirds of its time, and is started anew. Its result must equal that of the whole run.
"""

import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections import deque
from itertools import islice
from pathlib import Path

import scale
from scale import GROWTH, TELLMORE, Job, flickr_captions, measure, write_rows
from scale_apps import site

from tellmore.runtime.storage import cache_root

ChatServer = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "chat_server.py"))["ChatServer"]
SERVER = ChatServer()
SERVER.bodies = deque(maxlen=1)  # a run inherits this process's peak memory


def photographs(data: Path, folder: Path, size: int) -> Path:
    rows = (
        {"id": name, "image": str(data / "flickr8k" / "images" / name), "text": texts[0], "references": texts[1:]}
        for name, texts in islice(flickr_captions(data).items(), size)
    )
    return write_rows(folder / "rows.jsonl", rows)


def verify(data: Path, folder: Path, size: int) -> list[object]:
    return [*TELLMORE, "verify", photographs(data, folder, size), "--out", folder / "out"]


def fine_tune(data: Path, folder: Path, size: int) -> list[object]:
    settings = ["epochs=1", f"train_images={size}", "validation_images=2", "batch_size=2", "accumulation_steps=2"]
    settings += ["save_every=1", "model.max_text_length=24", "warmup_steps=1"]
    rows = photographs(data, folder, 2 * size + 20)
    return [*TELLMORE, "train", "--recipe", "chat-lora", "--data", rows, "--out", folder / "out", *settings]


def served(data: Path, folder: Path, size: int) -> list[object]:
    asked = ["--data", photographs(data, folder, size), "--decoders", "g", "--endpoint", SERVER.url]
    return [*TELLMORE, "generate", *asked, "--out", folder / "out"]


def claim_f1(data: Path, folder: Path, size: int) -> list[object]:
    (folder / "out").mkdir()
    asked = ["--metrics", "claim_f1", "--per-row", folder / "out" / "rows.jsonl"]
    return [*TELLMORE, "score", photographs(data, folder, size), *asked]


def misfits(data: Path, folder: Path, size: int) -> list[object]:
    (folder / "out").mkdir()
    known = ["--baseline", folder / "out" / "baseline.json", "--update-baseline"]
    return [*TELLMORE, "alt-text", site(data, folder, size), "--check", "--verify", *known]


def export(data: Path, folder: Path, size: int) -> list[object]:
    """All that a review does as it starts: it reads the site, and stores each image to decide."""
    asked = ["--export", folder / "out" / "decisions.csv", "--overwrite", "--out", folder / "out"]
    return [*TELLMORE, "alt-text", site(data, folder, size), *asked]


# Each job with the file that holds its result.
JOBS = {
    "verify": (Job(verify, "images", 4), "claims.jsonl"),
    "train --recipe chat-lora": (Job(fine_tune, "images", 4), "last/adapter_model.safetensors"),
    "generate --endpoint": (Job(served, "images", 300), "predictions.jsonl"),
    "score --metrics claim_f1": (Job(claim_f1, "images", 200), "rows.jsonl"),
    "alt-text --check --verify": (Job(misfits, "pages", 5), "baseline.json"),
    "alt-text --export": (Job(export, "pages", 500), "decisions.csv"),
}


def run(job: Job, result: str, data: Path, size: int, kill_after: float | None = None) -> tuple[str, float, bytes]:
    """The run's figures, its time by the clock, and its result."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "input")).mkdir()
        (cache := Path(scratch, "cache")).mkdir()
        (cache / "spacy").symlink_to(cache_root() / "spacy")
        command, variables = list(map(str, job.prepare(data, folder, size))), {"TELLMORE_CACHE": str(cache)}
        if kill_after:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(command, env=os.environ | variables, **quiet) as process:
                time.sleep(kill_after)
                if process.poll() is not None:
                    sys.exit(f"{command} ended before it could be killed")
                process.kill()
        start, usage = time.monotonic(), measure(command, variables)
        content = (folder / "out" / result).read_bytes().replace(os.fsencode(scratch), b"")
        return f"{usage.megabytes:,.0f} MB, {usage.seconds:.0f} s", time.monotonic() - start, content


def main(data: str, *names: str) -> None:
    scale.CAP = 8_000_000_000
    print("| Job | Usual input | Usual | Ten times | After a kill | Its result |\n|---|---|---|---|---|---|")
    for name in names or JOBS:
        job, result = JOBS[name]
        usual, seconds, whole = run(job, result, Path(data).resolve(), job.usual)
        again, _, resumed = run(job, result, Path(data).resolve(), job.usual, 2 * seconds / 3)
        tenfold, _, _ = run(job, result, Path(data).resolve(), GROWTH * job.usual)
        same = "The same" if resumed == whole else "**Differs**"
        print(f"| `{name}` | {job.usual:,} {job.unit} | {usual} | {tenfold} | {again} | {same} |", flush=True)


if __name__ == "__main__":
    with SERVER:
        main(*sys.argv[1:])
