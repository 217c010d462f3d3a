"""Uses an install of tellmore-lite, in an empty folder: each job that it has, and some that it must refuse."""

import json
import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from PIL import Image

ChatServer = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "chat_server.py"))["ChatServer"]
MOST_MEGABYTES = 450


def check(arguments, status, expected):
    done = subprocess.run(["tellmore", *arguments.split()], capture_output=True, text=True, check=False)
    if done.returncode != status or expected not in done.stdout + done.stderr:
        sys.exit(f"tellmore {arguments} exited with {done.returncode}:\n{done.stdout}{done.stderr}")


size = sum(path.lstat().st_size for path in Path(sys.prefix).rglob("*")) / 1e6
print(f"The environment has {size:.0f} MB")
if size > MOST_MEGABYTES or find_spec("torch"):
    sys.exit(f"it must have no torch, and at most {MOST_MEGABYTES} MB")

Path("site").mkdir()
Image.effect_noise((320, 240), 60).save("site/room.png")
Path("site/a.html").write_text('<p>A room.</p><img src="room.png">')
for name, text in {"b.md": "![](room.png)", "c.rst": ".. image:: room.png", "d.jsx": '<img src="room.png" />'}.items():
    Path("site", name).write_text(text)
row = {"image": "site/room.png", "text": "a dog on a couch", "references": ["a cat on a couch"], "labels": ["couch"]}
Path("rows.jsonl").write_text("".join(json.dumps({"id": key, **row}) + "\n" for key in "ab"))

check("score rows.jsonl", 0, "meteor")
check("score rows.jsonl --metrics chair", 0, "chair_i")
check("alt-text site --check", 1, "c.rst")
with ChatServer() as server:
    check(f"generate --data rows.jsonl --endpoint {server.url} --out texts", 0, "predictions.jsonl")
    check(f"describe site/room.png --endpoint {server.url}", 0, "A chair stands")
    check(f"alt-text site --endpoint {server.url} --out drafts", 0, "A chair stands")
for arguments in (
    "study",
    "verify",
    "describe site/room.png",
    "score rows.jsonl --metrics wmd",
    "train --recipe chat-lora --data rows.jsonl --out run",
):
    check(arguments, 2, "pip uninstall --yes tellmore-lite")
