"""Precision, recall and F1 of both linkers against the boxes that people marked (Flickr30k Entities).

python benchmarks/linking_accuracy.py linking_dev.jsonl [FOLDER OF THE IMAGES]

A row has `text`, `objects`, and `gold`: phrases with `start`, `end` and `boxes`. An id is the image's name, "#" and a
number. With the images, the default linker is also scored with colours from the pixels.
"""

import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tellmore.discourse import LinkedText, load_linker
from tellmore.features import with_colours
from tellmore.grounding import boxes
from tellmore.records import read_predictions
from tellmore.records.files.text_files import read_json_rows


def judge(linked: LinkedText, gold: dict[str, Any]) -> bool | None:
    """Whether the first phrase that overlaps the gold one has the right box, or None if it has no link."""
    link = next(
        (link for link in linked.mentions if link.phrase.start < gold["end"] and gold["start"] < link.phrase.end), None
    )
    if link is None or not link.objects:
        return None
    found = boxes.around((linked.objects or ())[index].box for index in link.objects)
    return boxes.iou(found, boxes.around(gold["boxes"])) >= 0.5


def figures(verdicts: Sequence[bool | None]) -> str:
    right = verdicts.count(True)
    precision, recall = right / (right + verdicts.count(False)), right / len(verdicts)
    return f"{precision:.3f} | {recall:.3f} | {2 * precision * recall / (precision + recall):.3f}"


def main(path: Path, images: Path | None = None) -> None:
    rows, gold = read_predictions(path), [row.values["gold"] for row in read_json_rows(path)]
    names, plain = [row.id.partition("#")[0] for row in rows], [row.objects or () for row in rows]
    runs = [("paper", "paper", plain), ("kinds", "kinds", plain)]
    if images:
        coloured = {
            name: with_colours(images / name, boxes) for name, boxes in dict(zip(names, plain, strict=True)).items()
        }
        runs.append(("kinds, with colours", "kinds", [coloured[name] for name in names]))
    held_out = [zlib.crc32(name.encode()) % 2 == 1 for name in names]  # the rules were written on the other half

    print("| Linker | Precision | Recall | F1 | Held-out precision | Recall | F1 |\n|---|---|---|---|---|---|---|")
    for title, linker, objects in runs:
        linked = load_linker(linker).link([row.text for row in rows], objects)
        verdicts = [[judge(text, phrase) for phrase in phrases] for text, phrases in zip(linked, gold, strict=True)]
        unseen = [verdict for of_text, out in zip(verdicts, held_out, strict=True) if out for verdict in of_text]
        print(f"| {title} | {figures([verdict for of_text in verdicts for verdict in of_text])} | {figures(unseen)} |")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
