"""Regions for Tell-me-more's images from OWL-ViT, as near to the paper's bottom-up regions as it can give.

    python benchmarks/tell_me_more_regions.py DATA/tell_me_more DATA/formats/vg_objects_vocab.txt runs/regions

An image gets its 36 best boxes. Each has one of Visual Genome's labels, a colour from its pixels, and as its features
the detector's own embedding with that colour. The files are in VinVL's format, for `--regions`:

real.tsv        The images that are on the disk.
shuffled.tsv    The same, but each has the regions of another image of its split and kind of room.
collages.tsv    Synthetic regions for the training paragraphs that have no image, and the real ones of the others.
                A collage has the regions of a training image of that kind of room. For each thing that its paragraph
                names, one is replaced by a training image's region with that label, and that colour if there is one.
"""

import argparse
import json
import re
from base64 import b64encode
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import nms

from tellmore.features import check_images, with_colours
from tellmore.features.phrase_detector import PhraseDetector
from tellmore.lexicon import COLOURS, colours_in
from tellmore.records import ImageObject
from tellmore.records.objects import read_labels
from tellmore.records.published.tell_me_more import read_descriptions
from tellmore.runtime.storage import write_text

REGIONS, OVERLAP, SIZE = 36, 0.5, 1000
LEAST_SCORE = 0.05  # of a region that a collage may borrow
COLOUR_VALUE = 8  # against embeddings whose values are about 1


def regions_of(picture, detector, labels, queries):
    detector.search(picture)
    table = torch.tensor(detector.cache.require_array(picture.digest), dtype=torch.float32)
    boxes, shift, scale, embeddings = table[:, :4], table[:, 4:5], table[:, 5:6], table[:, 6:]
    scores, best = ((embeddings @ queries + shift) * scale).sigmoid().max(1)
    kept = nms(boxes, scores, OVERLAP)[:REGIONS].tolist()
    objects = [ImageObject(labels[best[at]], tuple(boxes[at].tolist()), scores[at].item()) for at in kept]
    regions = []
    for at, item in zip(kept, with_colours(picture.path, objects), strict=True):
        colours = [COLOUR_VALUE * (name in item.attribute) for name in COLOURS]
        features = np.array([*(embeddings[at] * embeddings.shape[1] ** 0.5).tolist(), *colours], np.float32)
        region = {
            "rect": [round(SIZE * side, 1) for side in item.box],
            "class": item.label,
            "conf": round(item.score, 4),
        }
        region |= {"attributes": [item.attribute], "attr_scores": [item.attribute_score]}
        regions.append(region | {"feature": b64encode(features.tobytes()).decode()})
    return regions


def named_things(text, labels):
    """Each label that the text has as a word or two, with the colours of the three words before it."""
    words, things = re.findall(r"[a-z]+|[.,]", text.lower()), {}
    for at, word in enumerate(words):
        pair = " ".join(words[max(at - 1, 0) : at + 1])
        forms = [form for phrase in (pair, word) for form in (phrase, phrase.removesuffix("s"))]
        if (label := next((form for form in forms if form in labels), None)) and not colours_in(word):
            things.setdefault(label, colours_in(re.split("[.,]", " ".join(words[max(at - 3, 0) : at]))[-1]))
    return things


def collage(text, base, by_label, random):
    regions = list(base)
    places = random.permutation(len(regions)).tolist()
    for place, (label, colours) in zip(places, named_things(text, by_label).items(), strict=False):
        fitting = [one for one in by_label[label] if colours & colours_in(one["attributes"][0])] or by_label[label]
        regions[place] = fitting[random.integers(len(fitting))]
    return regions


def write(path, images):
    rows = (
        f"{key}\t{json.dumps({'image_w': SIZE, 'image_h': SIZE, 'objects': regions})}\n"
        for key, regions in images.items()
    )
    write_text(path, "".join(rows))
    print(f"{path}: {len(images):,} images")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder with sequences.csv, splits.json and the images")
    parser.add_argument("labels", type=Path, help="Visual Genome's 1,600 labels, one a line")
    parser.add_argument("out", type=Path)
    arguments, random = parser.parse_args(), np.random.default_rng(0)
    rows = [row for row in read_descriptions(arguments.data) if row.example.split != "extra"]
    labels, detector = [label.split(",")[0] for label in read_labels(arguments.labels)], PhraseDetector()
    detector.embed(labels)
    queries = torch.from_numpy(np.stack([detector.embedding(label) for label in labels], 1))
    pictures = check_images([row.example for row in rows])[0]
    real = {picture.example.id: regions_of(picture, detector, labels, queries) for picture in pictures}

    rooms, by_label, shuffled = defaultdict(list), defaultdict(list), {}
    for row in rows:
        if row.example.id in real:
            rooms[row.example.split, row.category].append(row.example.id)
        for region in real.get(row.example.id, ()) if row.example.split == "train" else ():
            if region["conf"] >= LEAST_SCORE:
                by_label[region["class"]].append(region)
    for ids in rooms.values():
        order = random.permutation(ids).tolist()
        shuffled |= {own: real[other] for own, other in zip(order, [*order[1:], order[0]], strict=True)}
    collages, everyone = dict(real), [key for (split, _), ids in rooms.items() if split == "train" for key in ids]
    for row in rows:
        if row.example.split == "train" and row.example.id not in real:
            base = real[random.choice(rooms.get(("train", row.category)) or everyone)]
            collages[row.example.id] = collage(row.example.references[0].string, base, by_label, random)
    for name, images in {"real": real, "shuffled": shuffled, "collages": collages}.items():
        write(arguments.out / f"{name}.tsv", images)
    print(f"{sum(len(ids) == 1 for (split, _), ids in rooms.items() if split == 'test')} test images keep their own")


if __name__ == "__main__":
    main()
