"""How often a phrase gets the box that people marked, and a pronoun the phrase that it stands for.

python benchmarks/linking_accuracy.py DATA [flickr] [indoors] [pronouns]

DATA is the folder that docs/verify-results.md describes. The rules were written on one half of Flickr8k's dev images.
"""

import json
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tellmore.discourse import LinkedText, load_linker
from tellmore.grounding import boxes
from tellmore.grounding.mentions import Role
from tellmore.grounding.objects import ObjectFinder
from tellmore.grounding.open_linker import OpenLinker
from tellmore.grounding.phrases import Phrase
from tellmore.grounding.pipeline import ground
from tellmore.records import Example, Text, read_examples, read_objects, read_predictions


def overlaps(phrase: Phrase, gold: dict[str, Any]) -> bool:
    return phrase.start < gold["end"] and gold["start"] < phrase.end


def judge(linked: LinkedText, gold: dict[str, Any]) -> bool | None:
    """Whether the first phrase that overlaps the gold one has the right box, or None if it has no link."""
    link = next((link for link in linked.mentions if overlaps(link.phrase, gold)), None)
    if link is None or not link.objects:
        return None
    return boxes.iou(boxes.around(linked.boxes_of(link)), boxes.around(gold["boxes"])) >= 0.5


def figures(verdicts: Sequence[bool | None]) -> str:
    right = verdicts.count(True)
    precision, recall = right / (right + verdicts.count(False)), right / len(verdicts)
    return f"{precision:.3f} | {recall:.3f} | {2 * precision * recall / (precision + recall):.3f}"


def flickr(data: Path, name: str = "linking_dev.jsonl") -> None:
    """Against Flickr30k Entities. The linkers that need objects get DETR's, which the file holds."""
    path = data / "flickr8k" / name
    rows, gold = read_predictions(path), [json.loads(line)["gold"] for line in path.read_text().splitlines()]
    names = [row.id.partition("#")[0] for row in rows]
    examples = [
        Example(row.id, path.parent / "images" / name, objects=row.objects)
        for row, name in zip(rows, names, strict=True)
    ]
    held_out = [zlib.crc32(name.encode()) % 2 == 1 for name in names]
    print("| Linker | Precision | Recall | F1 | Held-out precision | Recall | F1 |\n|---|---|---|---|---|---|---|")
    for linker in ("paper", "kinds", "open"):
        linked = ground(examples, [[row.text] for row in rows], load_linker(linker), ObjectFinder()).linked
        verdicts = [[judge(text, phrase) for phrase in phrases] for (text,), phrases in zip(linked, gold, strict=True)]
        unseen = [verdict for of_text, out in zip(verdicts, held_out, strict=True) if out for verdict in of_text]
        print(f"| {linker} | {figures([verdict for of_text in verdicts for verdict in of_text])} | {figures(unseen)} |")


def indoors(data: Path) -> None:
    """People's phrases about rooms that name a label of ADE20K's annotation.

    Nobody marked which object a phrase means, so a box is right if it fits any object of that label, or all of them.
    """
    examples = [example for example in read_examples(data / "tell_me_more") if example.image and example.image.exists()]
    marked = read_objects(data / "tell_me_more" / "annotations", examples).objects
    examples = [Example(one.id, one.image, references=one.references) for one in examples if one.id in marked]
    texts = [example.references for example in examples]
    annotated = [Example(example.id, objects=marked[example.id]) for example in examples]
    truth = [text for some in ground(annotated, texts, load_linker(), ObjectFinder()).linked for text in some]
    print(f"\n{len(examples)} rooms\n\n| Linker | Phrases | Precision | Recall | F1 |\n|---|---|---|---|---|")
    for linker in ("kinds", "open"):
        linked = [text for some in ground(examples, texts, load_linker(linker), ObjectFinder()).linked for text in some]
        verdicts = []
        for ours, gold in zip(linked, truth, strict=True):
            for own, true in zip(ours.links, gold.links, strict=True):
                if labels := {gold.objects[index].label for index in true.objects}:
                    right = [item.box for item in gold.objects if item.label in labels]
                    found = ours.boxes_of(own)
                    fits = [any(boxes.iou(box, other) >= 0.5 for other in right) for box in found]
                    whole = found and boxes.iou(boxes.around(found), boxes.around(right)) >= 0.5
                    verdicts.append(bool(whole or 2 * sum(fits) > len(fits)) if found else None)
        print(f"| {linker} | {len(verdicts)} | {figures(verdicts)} |")


def pronouns(data: Path) -> None:
    """Pronouns that people put in one chain with an earlier phrase of the same caption."""
    rows = [json.loads(line) for line in (data / "flickr8k" / "entities_dev.jsonl").read_text().splitlines()]
    verdicts: list[bool | None] = []
    for row, text in zip(rows, OpenLinker().read([Text(row["text"]) for row in rows]), strict=True):
        mentions = [
            (mention, mention.phrase.in_text(text.text, position), entity)
            for position, (reading, entities) in enumerate(zip(text.readings, text.by_sentence, strict=True))
            for mention, entity in zip(reading.mentions, entities, strict=True)
        ]
        for gold in row["gold"]:
            chain = [one for one in row["gold"] if one["chain"] == gold["chain"] != 0 and one["end"] <= gold["start"]]
            if chain and gold["phrase"].lower() in ("it", "he", "him", "she", "her", "they", "them"):
                own = next((entity for _, phrase, entity in mentions if overlaps(phrase, gold)), None)
                named = [at for mention, at, entity in mentions if entity is own and mention.role is not Role.PRONOUN]
                verdicts.append(any(overlaps(phrase, one) for phrase in named for one in chain) if own else None)
    print(f"\n{len(verdicts)} pronouns: precision, recall and F1 are {figures(verdicts)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (flickr, indoors, pronouns)}
    for chosen in sys.argv[2:] or parts:
        parts[chosen](Path(sys.argv[1]))
