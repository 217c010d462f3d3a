"""How often a phrase gets the box that people marked, and a pronoun the phrase that it stands for.

python benchmarks/linking_accuracy.py DATA [flickr] [indoors] [pronouns]

DATA is the folder that docs/results.md describes. The rules were written on one half of Flickr8k's dev images.
"""

import json
import sys
import zlib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from tellmore.discourse import LinkedText, load_linker
from tellmore.grounding import boxes
from tellmore.grounding.mentions import Role
from tellmore.grounding.objects import ObjectFinder
from tellmore.grounding.open_linker import OpenLinker
from tellmore.grounding.phrases import Phrase
from tellmore.grounding.pipeline import ground
from tellmore.lexicon import lexicon, words_of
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


def pronoun_for(gold: dict[str, Any]) -> str | None:
    """The pronoun that could stand for a marked phrase, unless that is unclear, as it is for "a child"."""
    entry, is_subject = lexicon().look_up(words_of(gold["phrase"])), gold["start"] == 0
    if entry is None or not gold["boxes"]:
        return None
    if entry.plural:
        return "they" if is_subject else "them"
    for kinds, forms in ((("man", "boy"), ("him", "he")), (("woman", "girl"), ("her", "she"))):
        if any(map(entry.kinds[0].is_a, kinds)):
            return forms[is_subject]
    return None if "people" in gold["types"] else "it"


def pronouns(data: Path) -> None:
    """People gave the captions' own pronouns no chain, so pronouns are put in by rule.

    A caption is followed by the next one of its image, in which a phrase whose chain is in both becomes a pronoun.
    """
    rows = [json.loads(line) for line in (data / "flickr8k" / "entities_dev.jsonl").read_text().splitlines()]
    cases = []
    for first, second in pairwise(rows):
        for gold in second["gold"] if first["image"] == second["image"] and first["text"].endswith(".") else ():
            chain = [earlier for earlier in first["gold"] if earlier["chain"] == gold["chain"] != 0]
            if chain and (word := pronoun_for(gold)):
                before = f"{first['text']} {second['text'][: gold['start']]}"
                text = before + (word if gold["start"] else word.title()) + second["text"][gold["end"] :]
                cases.append((Text(text), {"start": len(before), "end": len(before) + len(word)}, chain, gold["start"]))
    verdicts: dict[str, list[bool | None]] = {"that open a sentence": [], "elsewhere": []}
    for (_, place, chain, start), text in zip(cases, OpenLinker().read([case[0] for case in cases]), strict=True):
        mentions = [
            (mention, mention.phrase.in_text(text.text, position), entity)
            for position, (reading, entities) in enumerate(zip(text.readings, text.by_sentence, strict=True))
            for mention, entity in zip(reading.mentions, entities, strict=True)
        ]
        own = next((entity for _, phrase, entity in mentions if overlaps(phrase, place)), None)
        named = [at for mention, at, entity in mentions if entity is own and mention.role is not Role.PRONOUN]
        is_right = any(overlaps(phrase, earlier) for phrase in named for earlier in chain)
        verdicts["elsewhere" if start else "that open a sentence"].append(is_right if own else None)
    print("\n| Pronouns | Number | Precision | Recall | F1 |\n|---|---|---|---|---|")
    print(*(f"| {name} | {len(own):,} | {figures(own)} |" for name, own in verdicts.items()), sep="\n")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (flickr, indoors, pronouns)}
    for chosen in sys.argv[2:] or parts:
        parts[chosen](Path(sys.argv[1]))
