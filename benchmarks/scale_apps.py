"""As scale.py, for the commands about pages, corpora, ratings and publishing.

    python benchmarks/scale_apps.py DATA [JOB...]

`DATA` holds concadia/, flickr8k/ and ratings/. Real records are repeated under new names, and the raters are simulated.
"""

import csv
import json
import subprocess
import sys
from collections.abc import Iterator
from html import escape
from itertools import cycle, islice
from pathlib import Path

from scale import TELLMORE, Job, flickr_captions, load_dataset, report, write_rows

from tellmore.runtime.storage import cache_root

FIGURES = 3
RATE = """
import sys
from contextlib import closing
from tellmore import ratings
from tellmore.ratings.site import participants
from tellmore.ratings.site.database import Database
from tellmore.ratings.site.participants import Arrival

texts, path, images = sys.argv[1:]
with closing(Database(ratings.prepare(texts, database=path, images=images))) as database:
    number = 0
    while participants.has_room(database):
        name = f"simulated-{(number := number + 1)}"
        participants.enrol(database, Arrival(name))
        while (rater := participants.with_id(database, name)).position:
            participants.image(database, rater, rater.position)
            answers = {question.name: 1 + number * rater.position % 5 for question in rater.questions}
            participants.save_trial(database, rater, answers, False)
"""


def site(data: Path, folder: Path, size: int) -> Path:
    """Concadia's figures, each with its paragraph. A byte or more after its end makes each image a file of its own."""
    records = cycle(json.loads((data / "concadia" / "wiki_split.json").read_bytes())["images"])
    for page in range(size):
        parts = [f"<title>Page {page}</title>"]
        for place, record in enumerate(islice(records, FIGURES)):
            name, image = f"{page}-{place}.jpg", data / "concadia" / "resized" / record["filename"]
            (folder / name).write_bytes(image.read_bytes() + name.encode())
            alt, caption, text = (escape(record[key]["raw"]) for key in ("description", "caption", "context"))
            figure = f'<img src="{name}" alt="{alt if place else name}"><figcaption>{caption}</figcaption>'
            parts.append(f"<figure>{figure}</figure><p>{text}</p>")
        (folder / f"{page}.html").write_text("\n".join(parts), encoding="utf-8")
    return folder


def check(data: Path, folder: Path, size: int) -> list[object]:
    """One alt text of each page is a file name. Status 1 says so, and is no failure."""
    return ["sh", "-c", '"$@"; test $? = 1', "sh", *TELLMORE, "alt-text", site(data, folder, size), "--check"]


def build(data: Path, folder: Path, size: int) -> list[object]:
    return [*TELLMORE, "corpus", "build", site(data, folder, size), "--out", folder.with_name("corpus")]


def stats(data: Path, folder: Path, size: int) -> list[object]:
    """The real pairs of Concadia's test split, with no embedding or tag in the cache."""
    pairs = data / "concadia" / "runs" / "description_caption_none_resnet-lstm_bert.csv"
    with pairs.open(encoding="utf-8", newline="") as file:
        rows = ({"alt": row["label_true"], "caption": row["context_true"]} for row in csv.DictReader(file))
        path = write_rows(folder / "pairs.jsonl", islice(rows, size))
    (cache := folder / "cache").mkdir()
    (language := cache_root() / "spacy").mkdir(parents=True, exist_ok=True)
    (cache / "spacy").symlink_to(language)
    return ["env", f"TELLMORE_CACHE={cache}", *TELLMORE, "corpus", "stats", path, "--out", folder / "stats"]


def rate(data: Path, folder: Path, size: int) -> list[object]:
    """All that the server does but HTTP: five texts an image, each rated three times."""
    rows = (
        {"id": name, "system": f"s{place}", "text": text, "image": str(data / "flickr8k" / "images" / name)}
        for name, texts in islice(flickr_captions(data).items(), size)
        for place, text in enumerate(texts)
    )
    texts = write_rows(folder / "texts.jsonl", rows)
    return [sys.executable, "-c", RATE, texts, folder / "ratings.sqlite", size]


def export(data: Path, folder: Path, size: int) -> list[object]:
    subprocess.run(list(map(str, rate(data, folder, size))), check=True, capture_output=True)
    return [*TELLMORE, "ratings", "export", folder / "ratings.sqlite", "--out", folder / "ratings.csv"]


def expert_ratings(data: Path, size: int) -> Iterator[object]:
    lines = (data / "ratings" / "flickr8k_expert.jsonl").read_text(encoding="utf-8").splitlines()
    for number, line in enumerate(islice(cycle(lines), size)):
        row = json.loads(line)
        yield row | {"id": number, "image": f"{number // len(lines)}-{row['image']}"}


def analyze(data: Path, folder: Path, size: int) -> list[object]:
    table = write_rows(folder / "ratings.jsonl", expert_ratings(data, size))
    return [*TELLMORE, "ratings", "analyze", table, "--out", folder / "analysis"]


def correlate(data: Path, folder: Path, size: int) -> list[object]:
    table = write_rows(folder / "ratings.jsonl", expert_ratings(data, size))
    return [*TELLMORE, "ratings", "correlate", table, "--metrics", "bleu,rouge_l,cider"]


def publish(data: Path, folder: Path, size: int) -> list[object]:
    load_dataset(data, folder, size)
    command = [*TELLMORE, "publish", folder, "you/corpus", "--dry-run", folder.with_name("preview")]
    return ["env", f"HF_DATASETS_CACHE={folder.with_name('datasets')}", *command]


JOBS = {
    "alt-text --check": Job(check, "pages", 500),
    "corpus build": Job(build, "pages", 200),
    "corpus stats": Job(stats, "pairs", 969, few=30),
    "ratings serve": Job(rate, "images", 41),
    "ratings export": Job(export, "images' ratings", 41),
    "ratings analyze": Job(analyze, "texts", 5664),
    "ratings correlate": Job(correlate, "texts", 5664),
    "publish --dry-run": Job(publish, "records", 969),
}

if __name__ == "__main__":
    report(JOBS, *sys.argv[1:])
