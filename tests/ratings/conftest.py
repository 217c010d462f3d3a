import json
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, closing

import pytest
import uvicorn
from PIL import Image

from tellmore.ratings import export_ratings, prepare
from tellmore.ratings.site.app import create_site
from tellmore.ratings.site.database import Database

WORDS = "red couch beside tall lamp under small window near door".split()


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """40 plain pictures in Concadia's layout, with generated texts as its authors write them."""
    folder = tmp_path_factory.mktemp("pictures")
    (folder / "resized").mkdir()
    records, generated = [], []
    for number in range(40):
        name = f"photo{number}.jpg"
        Image.new("RGB", (64, 48), (6 * number, 120, 90)).save(folder / "resized" / name, comment="hidden caption")
        texts = {"description": f"Shown {number}", "caption": f"Told {number}", "context": "A paragraph."}
        records.append({"filename": name, "split": "val", **{key: {"raw": text} for key, text in texts.items()}})
        generated.append({"filename": name, "description": f"Drawn {number} .", "caption": f"Said {number} ."})
    (folder / "wiki_split.json").write_text(json.dumps({"images": records}))
    write_lines(folder / "generated.jsonl", generated)
    return folder


@pytest.fixture(scope="session")
def predictions(pictures):
    """Eight systems. `decoder7` has most of the reference's words, and `decoder0` the fewest."""
    rows = []
    for number in range(40):
        words = [f"{word}{number}" for word in WORDS]
        shared = {"image": f"resized/photo{number}.jpg", "references": [f"{' '.join(words).capitalize()}.", words[0]]}
        rows += [
            {"id": f"photo{number}", "system": f"decoder{rank}", "text": f"{' '.join(words[: rank + 2])} .", **shared}
            for rank in range(8)
        ]
    return write_lines(pictures / "predictions.jsonl", rows)


@pytest.fixture
def database(tmp_path):
    return tmp_path / "ratings.sqlite"


@pytest.fixture
def stored(database):
    return lambda: [json.loads(line) for line in export_ratings(database, format="jsonl").splitlines()]


@pytest.fixture
def site(predictions, pictures, database):
    """Prepares a study, serves it on loopback from a thread, and returns its address."""
    with ExitStack() as stack:

        def start(design="paragraphs", source=predictions, **changes):
            if design == "concadia":
                source, changes = pictures / "generated.jsonl", {"data": pictures, **changes}
            opened = stack.enter_context(closing(Database(prepare(source, design, database=database, **changes))))
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            server = uvicorn.Server(uvicorn.Config(create_site(opened), log_config=None))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return f"http://127.0.0.1:{listener.getsockname()[1]}/"

        yield start


@pytest.fixture
def server():
    """Runs `tellmore ratings serve ARGUMENTS` as a process, and returns it with its address."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "tellmore", "ratings", "serve", "--port", "0", *map(str, arguments)]
        started.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        return process, process.stdout.readline().split()[1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
