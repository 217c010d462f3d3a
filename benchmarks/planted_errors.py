"""True texts and twins with one error each, to fit and to measure `verify` on.

`planted/*.jsonl` hold model-labelled texts: a language model looked at each image, wrote a true text, and marked where
a word could be made false, as in `a {colour|red|blue} towel`. The other twins are made by rule from people's captions,
so a few of them may still be true. Paths are relative to the data folder that docs/results.md describes.
"""

import json
import random
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tellmore.lexicon import COLOURS, colours_in, lexicon, words_of

_MARK = re.compile(r"\{(\w+)\|([^|]*)\|([^}]*)\}")
_SWAPS = {
    "count": "two>four three>five four>two five>two three>two two>three",
    "attribute": "young>old old>young little>large small>large large>small big>small long>short short>long tall>short "
    "wooden>metal metal>wooden snowy>sandy sandy>snowy grassy>rocky rocky>grassy wet>dry empty>crowded crowded>empty",
    "relation": "on>under in_front_of>behind behind>in_front_of over>under under>on_top_of into>out_of out_of>into "
    "next_to>on_top_of near>far_from up>down down>up above>below inside>outside through>above on_top_of>under",
    "action": "sits>stands sitting>standing stands>sits standing>sitting runs>sleeps running>sleeping jumps>sits "
    "jumping>sitting walks>lies walking>lying riding>carrying rides>carries holding>throwing holds>throws "
    "smiling>crying swimming>walking playing>sleeping climbing>painting",
}
_GROUPS = ("person", "animal", "vehicle", "clothing", "furniture", "toy", "food")


@dataclass(frozen=True)
class Twin:
    """The true text with one error, of this `kind`, in `span`."""

    kind: str
    text: str
    span: tuple[int, int]


@dataclass(frozen=True)
class Planted:
    image: Path
    text: str
    twins: list[Twin]


def model_labelled(data: Path, name: str) -> list[Planted]:
    """The texts of `fit`, `rooms` or `coco`."""
    found = []
    for row in map(json.loads, (Path(__file__).parent / "planted" / f"{name}.jsonl").read_text().splitlines()):
        marked, twins = row["text"], []
        for mark in _MARK.finditer(marked):
            before, after = (_MARK.sub(r"\2", part) for part in (marked[: mark.start()], marked[mark.end() :]))
            twins.append(_twin(mark[1], before, mark[3], after))
        found.append(Planted(data / row["image"], _MARK.sub(r"\2", marked), twins))
    return found


def flickr_twins(data: Path, *, held_out: bool) -> list[Planted]:
    """Two captions of each image in one half of `linking_dev.jsonl`. The halves are those of linking_accuracy.py."""
    captions = defaultdict(list)
    for row in map(json.loads, (data / "flickr8k" / "linking_dev.jsonl").read_text().splitlines()):
        name = row["id"].partition("#")[0]
        if zlib.crc32(name.encode()) % 2 == held_out:
            captions[data / "flickr8k" / "images" / name].append(row["text"])
    return list(_by_rule(captions))


def coco_twins(data: Path) -> list[Planted]:
    """Two captions of each image of `coco50`."""
    published, captions = json.loads((data / "coco50" / "captions_val2017.json").read_text()), defaultdict(list)
    for row in published["annotations"]:
        captions[data / "coco50" / "images" / f"{row['image_id']:012}.jpg"].append(row["caption"].strip())
    return list(_by_rule(captions))


def _by_rule(captions: dict[Path, list[str]]) -> Iterator[Planted]:
    """Each caption gets one twin of each kind that it allows. A new word is in none of its image's captions."""
    nouns = Counter(word for texts in captions.values() for word in words_of(" ".join(texts)) if _group(word))
    for image, texts in sorted(captions.items()):
        said, draw = words_of(" ".join(texts)), random.Random(image.name)
        unsaid = [noun for noun in nouns.elements() if not any(_may_be(noun, word) for word in {*said} & {*nouns})]
        for text in texts[:2]:
            swaps = {kind: [pair.split(">") for pair in pairs.split()] for kind, pairs in _SWAPS.items()}
            others = [colour for colour in COLOURS if colour not in colours_in(" ".join(said))]
            swaps["colour"] = [[colour, other] for colour in COLOURS for other in others]
            swaps["object"] = [
                [word, noun] for word in words_of(text) for noun in unsaid if _group(word) == _group(noun)
            ]
            twins = []
            for kind, pairs in swaps.items():
                places = [
                    (found, false.replace("_", " "))
                    for true, false in pairs
                    for found in re.finditer(rf"(?i)(?<![\w-]){true.replace('_', ' ')}(?![\w-])", text)
                ]
                if places:
                    found, false = draw.choice(places)
                    twins.append(_twin(kind, text[: found.start()], false, text[found.end() :]))
            yield Planted(image, text, twins)


def _group(word: str) -> tuple[str, bool] | None:
    """The broad kind of a noun and its number. Only nouns that share both are swapped."""
    entry = lexicon().look_up([word])
    if entry is None or len(entry.kinds) > 1 or colours_in(word) or word.endswith("ing"):
        return None
    kind = entry.kinds[0]
    if kind.is_a("not an object") or (kind.is_a("person") and not (kind.is_a("adult") or kind.is_a("child"))):
        return None
    return next((name for name in _GROUPS if kind.is_a(name)), "other"), entry.plural


def _may_be(first: str, second: str) -> bool:
    ours, theirs = lexicon().of_label(first)[0], lexicon().of_label(second)[0]
    return ours.is_a(theirs.name) or theirs.is_a(ours.name) or lexicon().alike(ours, theirs)


def _twin(kind: str, before: str, false: str, after: str) -> Twin:
    before = re.sub(r"\b([Aa])n? $", r"\1n " if false[0] in "aeiou" else r"\1 ", before)
    return Twin(kind, before + false + after, (len(before), len(before) + len(false)))
