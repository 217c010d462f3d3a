"""What each command costs before it has any work: on one row, beside a bare import of its libraries, and with a slip.

    python benchmarks/start_up.py [COMMAND...]

Each figure is the least processor time of three runs, after one that fills the caches. The input is synthetic. The
models are the default ones, so a command that loads one pays for that too. For Linux.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

MODELS = "torch; from transformers import AutoProcessor, AutoModelForImageTextToText"
# Its arguments, with {} where a slip goes; and the large libraries that it cannot do without.
COMMANDS = {
    "--help": ("", "typer"),
    "cache": ("", "typer"),
    "score": ("rows{}.jsonl", "typer, numpy"),
    "alt-text": ("page{}.html --check", "typer, numpy, turbohtml"),
    "link": ("rows{}.jsonl", "spacy, scipy.optimize"),
    "study": ("--predictions rows{}.jsonl --metrics cider --out study", "spacy, scipy.optimize, matplotlib.figure"),
    "verify": ("rows{}.jsonl", f"spacy, {MODELS}"),
    "describe": ("a{}.png", MODELS),
    "generate": ("--data rows{}.jsonl --decoders g --max-new-tokens 2 --out texts", MODELS),
    "features": ("--data rows{}.jsonl --recipe relation-transformer-tiny", f"timm, {MODELS}"),
    "train": ("--data many{}.jsonl --recipe relation-transformer-tiny --out run epochs=1", f"timm, {MODELS}"),
    "grid": ("--data pairs{}.jsonl --recipe concadia-tiny --out grid --dry-run", MODELS),
    "publish": ("run{} you/model --dry-run preview", MODELS),
    "corpus build": ("page{}.html --out corpus", "typer, numpy, turbohtml"),
    "corpus stats": ("pairs{}.jsonl --out stats", "spacy, sklearn.linear_model, matplotlib.figure"),
    "ratings analyze": ("ratings{}.csv", "scipy.stats, matplotlib.figure"),
}


def seconds(command: list[str], status: int = 0) -> float:
    times = []
    for _ in range(4):
        subprocess.run(["rm", "-rf", "preview"], check=True)
        with tempfile.TemporaryFile("w+") as log:
            process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL, stderr=log)
            _, ended, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(ended)
            if process.returncode != status:
                log.seek(0)
                sys.exit(f"{log.read()}\n{command} exited with {process.returncode}")
        times.append(usage.ru_utime + usage.ru_stime)
    return min(times[1:])


def write_inputs() -> None:
    Image.effect_noise((64, 64), 60).save("a.png")
    figure = '<figure><img src="a.png" alt="Grey noise"><figcaption>A television in 1980</figcaption></figure>'
    Path("page.html").write_text(f"{figure}<p>{'Some words. ' * 20}</p>")
    Path("ratings.csv").write_text("rater,item,quality\na,1,3\nb,1,4\na,2,1\nb,2,2\n")
    row = {"image": "a.png", "references": ["A dog."], "objects": [{"label": "dog", "box": [0, 0, 1, 1]}]}
    pair = {"image": "a.png", "description": "Grey noise", "caption": "A television", "context": "Some words."}
    splits = ["train"] * 4 + ["validation", "test"] * 2
    for name, rows in {
        "rows": [row | {"id": 0, "text": "A dog sleeps on a zamboni."}],  # a noun that the lexicon lacks
        "many": [row | {"id": number, "split": split} for number, split in enumerate(splits)],
        "pairs": [pair | {"id": number, "split": split} for number, split in enumerate(splits)],
    }.items():
        Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def main(names: list[str]) -> None:
    write_inputs()
    bare: dict[str, float] = {}
    print("| Command | A slip | One row | Bare imports | Ratio | Of |\n|---|---|---|---|---|---|")
    for name in names or COMMANDS:
        arguments, libraries = COMMANDS[name]
        good, bad = (["-m", "tellmore", *name.split(), *arguments.format(slip).split()] for slip in ("", "x"))
        bare[libraries] = bare.get(libraries) or seconds(["-c", f"import {libraries}"])
        own, slip = seconds(good), f"{seconds(bad, 2):.2f} s" if arguments else ""
        shown = libraries.replace(MODELS, "torch, transformers")
        print(f"| `{name}` | {slip} | {own:.1f} s | {bare[libraries]:.1f} s | {own / bare[libraries]:.1f} | {shown} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(sys.argv[1:])
