"""The decoder vf against greedy search and trigram blocking, judged by objects that people marked.

    python benchmarks/verified_decoding.py coco DATA/coco50 runs/vf
    python benchmarks/verified_decoding.py ade20k DATA/tell_me_more runs/vf

On COCO, CHAIR's word list finds the objects, and one that a caption names counts as there. CIDEr's reference is the
five captions as one paragraph. On ADE20K the linker `kinds` finds them. A kind counts once in a text.
The texts are scored whole, and again with each image's three cut to the same number of words.
Some of ADE20K's 18 images are in Tell-me-more's train split, so do not give a model that was trained on it.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from paper_tables import table

from tellmore.backends import Request
from tellmore.decoding import DEFAULT_MODEL, generate_texts, load_model, plan_runs
from tellmore.discourse import load_linker
from tellmore.features import require_images
from tellmore.records import Data, Text, read_examples, read_objects, write_predictions
from tellmore.scoring import Scorer
from tellmore.scoring.chair import WordList

MEASURES = ("Words", "Invented kinds a text", "Invented share", "Recall", "CIDEr")


def coco_counts(examples, source, texts):
    words = WordList.own()

    def kinds(*strings):
        return {mention.kind for string in strings for mention in words.mentions(string)}

    for example, text in zip(examples, texts, strict=True):
        named, marked = kinds(text), kinds(*(item.label for item in source.objects.get(example.id, ())))
        there = marked | kinds(*(reference.string for reference in example.references))
        yield len(named - there), len(named), len(named & marked), len(marked)


def ade20k_counts(examples, source, texts):
    objects = [source.objects[example.id] for example in examples]
    vocabulary = {item.label for some in objects for item in some}
    for text, own in zip(load_linker("kinds").link([*map(Text, texts)], objects, vocabulary), objects, strict=True):
        invented = {link.thing for link in text.links if link.status == "unsupported"}
        named = {link.thing for link in text.links if link.status in ("linked", "unsupported")}
        found = {own[index].label for link in text.links for index in link.objects}
        yield len(invented), len(named), len(found), len({item.label for item in own})


def measures(rows):
    """From [..., images, 6]: words, CIDEr, and the four counts."""
    words, cider, invented, named, found, marked = np.moveaxis(rows.mean(-2), -1, 0)
    return np.stack([words, invented, invented / named, found / marked, cider], -1)


def print_table(title, rows):
    draws = np.random.default_rng(0).integers(len(rows["g"]), size=(2000, len(rows["g"])))
    found = {name: (measures(own), measures(own[draws])) for name, own in rows.items()}
    for other in ("g", "tb"):
        found[f"vf - {other}"] = tuple(ours - theirs for ours, theirs in zip(found["vf"], found[other], strict=True))
    lines = []
    for name, (values, samples) in found.items():
        cells = map("{:.3f} [{:.3f}, {:.3f}]".format, values, *np.quantile(samples, [0.025, 0.975], axis=0))
        lines.append([name, f"{values[0]:.0f}", *list(cells)[1:]])
    print(table([title, *MEASURES], lines))
    for other in ("g", "tb"):
        whole, samples = (ours[..., 1] / theirs[..., 1] for ours, theirs in zip(found["vf"], found[other], strict=True))
        print(
            "Invented, vf / {}: {:.2f} [{:.2f}, {:.2f}]".format(other, whole, *np.nanquantile(samples, [0.025, 0.975]))
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["coco", "ade20k"])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--sentences", type=int, default=3)
    arguments = parser.parse_args()
    data, count = arguments.data, {"coco": coco_counts, "ade20k": ade20k_counts}[arguments.kind]
    if arguments.kind == "coco":
        examples = read_examples(Data(data / "captions_val2017.json", data_dir=data / "images"))
        source = read_objects(data / "instances_val2017.json", examples)
    else:
        source = read_objects(data / "annotations", examples := read_examples(data))
        examples = [example for example in examples if example.id in source.objects]
    pictures, texts = require_images(examples)[0], {}
    model = load_model(arguments.model, sentences=arguments.sentences, precision="fp32", keep_encodings=True)
    for picture in pictures:  # so that no decoder pays for the writer's vision tower
        model.backend.encode([Request(picture)])
    for run in plan_runs(["g", "tb", "vf"], [0]):
        start = time.process_time()
        written = generate_texts(model, pictures, [run], arguments.out / "work", 25)
        print(f"{run.system}: {(time.process_time() - start) / len(pictures):.1f} s an image, less what was cached")
        write_predictions(arguments.out / f"{arguments.kind}-{run.system}.jsonl", written)
        texts[run.system] = [row.text.string for row in written]
    scorer = Scorer([[" ".join(text.string for text in example.references)] for example in examples], ["cider"])
    shortest = np.min([[len(text.split()) for text in own] for own in texts.values()], 0)
    for title, lengths in (("Whole", [None] * len(examples)), ("Same length", shortest)):
        rows = {}
        for name, own in texts.items():
            cut = [" ".join(text.split()[:length]) for text, length in zip(own, lengths, strict=True)]
            words = [len(text.split()) for text in cut]
            rows[name] = np.column_stack([words, scorer.score(cut).rows["cider"], [*count(examples, source, cut)]])
        print_table(title, rows)


if __name__ == "__main__":
    main()
