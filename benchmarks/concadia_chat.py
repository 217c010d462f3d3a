"""SmolVLM, fine-tuned on a small copy of Concadia, and tested on its other records and on ContextRef.

    python benchmarks/concadia_chat.py data DATA/concadia DATA/contextref runs/chat.jsonl
    tellmore grid --recipe benchmarks/concadia_chat.yaml --data runs/chat.jsonl --out runs/chat
    python benchmarks/concadia_chat.py table runs/chat --faithfulness 100 30

ContextRef's rows are left out if their two texts are the same, or if their image or a text is in a training record.
"""

import argparse
import json
from itertools import product
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from paper_tables import table

from tellmore.records import read_concadia_records, read_examples, read_predictions
from tellmore.runtime.storage import write_text
from tellmore.scoring import Scorer
from tellmore.scoring.significance import intervals

SETS = {"test": "Concadia", "validation": "ContextRef"}
OTHER = {"description": "caption", "caption": "description"}


def same(text):
    return " ".join(text.casefold().replace("_", " ").split()).strip(" .")


def file_of(url):
    """A thumbnail's address ends with the file's name and then that of its own size."""
    return same(unquote(url.split("/")[-2 if "/thumb/" in url else -1]))


def write_data(concadia, contextref, out):
    records, rows = list(read_concadia_records(concadia)), []
    for one in records:
        texts = {"description": one.description, "caption": one.caption, "context": one.context}
        split = "train" if one.split == "train" else "test"
        rows.append({"id": one.id, "image": str(one.image.resolve()), "split": split, **texts})
    trained = [one for one in records if one.split == "train"]
    seen = {key for one in trained for key in (same(one.description), same(one.caption), file_of(one.source_url or ""))}
    others = [json.loads(line) for line in (contextref / "records.jsonl").read_text(encoding="utf-8").splitlines()]
    distinct = [one for one in others if same(one["description"]) != same(one["caption"])]
    new = [one for one in distinct if not seen & {*map(same, map(one.get, OTHER)), file_of(one["image_url"])}]
    for one in new:
        texts = {kind: one[kind] for kind in OTHER} | {"context": one["section_context"] or one["page_context"]}
        image = str((contextref / "images" / one["img_id"]).resolve())
        rows.append({"id": f"contextref-{one['img_id']}", "image": image, "split": "validation", **texts})
    write_text(out, "".join(json.dumps(row) + "\n" for row in rows))
    print(f"ContextRef: {len(others)} rows, {len(distinct)} with two texts, {len(new)} of them not trained on")


def scored(folder, split):
    examples = read_examples(folder / f"{split}-examples.jsonl")
    texts = [row.text.string for row in read_predictions(folder / f"{split}.jsonl")]
    contexts = [row.context for row in examples]
    scorer = Scorer(
        [row.references for row in examples], ["cider", *["copied"] * any(contexts)], "none", None, contexts
    )
    return examples, texts, scorer.score(texts), any(contexts) and scorer.score([text or "" for text in contexts])


def difference(first, second):
    gaps = first.rows["cider"] - second.rows["cider"]
    means = np.random.default_rng(0).choice(gaps, (2000, len(gaps))).mean(1)
    return "{:+.2f} [{:+.2f}, {:+.2f}]".format(gaps.mean(), *np.quantile(means, [0.025, 0.975]))


def faithfulness(cells, count):
    """All cells' texts go in one call, so that each image is looked at once."""
    images = [row.image for examples, *_ in cells.values() for row in examples[:count]]
    texts = [text for _, own, *_ in cells.values() for text in own[:count]]
    values = Scorer([[]] * len(texts), ["faithfulness"], images=images).score(texts).rows["faithfulness"]
    return dict(zip(cells, np.nanmean(np.reshape(values, (len(cells), -1)), 1), strict=True))


def print_tables(out, counts):
    (model,) = (out / "cells").iterdir()
    for (split, name), count in zip(SETS.items(), counts, strict=True):
        cells = {
            (target, context): scored(
                model / f"{target}-{OTHER[target] if context == 'other' else context}/seed-0", split
            )
            for target, context in product(OTHER, ("none", "random_paragraph", "paragraph", "other"))
        }
        faithful, rows = faithfulness(cells, count) if count else {}, []
        for key, (_, _, scores, copying) in cells.items():
            cider = "{:.2f} [{:.2f}, {:.2f}]".format(scores.corpus["cider"], *intervals(scores)["cider"])
            gain = difference(scores, cells[key[0], "none"][2]) if copying else ""
            beside = [f"{copying.corpus['cider']:.2f}", f"{scores.corpus['copied']:.0%}"] if copying else ["", ""]
            rows.append([", ".join(key).replace("_", " "), cider, gain, *beside, f"{faithful.get(key, np.nan):.2f}"])
        print(
            table(
                [
                    f"{name}, {len(scores.rows['cider'])} rows",
                    "CIDEr",
                    "Against none",
                    "Copying the context",
                    "Copied",
                    "Faithfulness",
                ],
                rows,
            )
        )
        for target, (first, second) in product(OTHER, [("other", "paragraph"), ("paragraph", "random_paragraph")]):
            print(f"{target}: {first} - {second}: {difference(cells[target, first][2], cells[target, second][2])}")
        for target in OTHER:
            print(f"{target}: other - copying it: {difference(*cells[target, 'other'][2:])}")
        print(f"none: description - caption: {difference(*(cells[target, 'none'][2] for target in OTHER))}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    steps = parser.add_subparsers(dest="step", required=True)
    steps.add_parser("data").add_argument("paths", type=Path, nargs=3)
    (report := steps.add_parser("table")).add_argument("out", type=Path)
    report.add_argument("--faithfulness", type=int, nargs=2, default=[0, 0], help="how many images of each set")
    arguments = parser.parse_args()
    write_data(*arguments.paths) if arguments.step == "data" else print_tables(arguments.out, arguments.faithfulness)


if __name__ == "__main__":
    main()
