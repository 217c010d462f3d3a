"""Drafts of alt text with and without the caption, against the real alt text of a corpus in Concadia's layout.

python benchmarks/alt_text_drafts.py DATA/concadia [--splits validation,test] [--out drafts.jsonl]
"""

import argparse
from pathlib import Path

import numpy as np

from tellmore.corpus import ImageInContext, describe
from tellmore.records import read_concadia_records
from tellmore.records.files.text_files import write_json_lines
from tellmore.scoring import Scorer, compare, intervals
from tellmore.scoring.copying import is_near_copy

PLAIN = "Write a short alt text for this image."
OURS = "caption, guided"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--splits", default="validation,test")
    parser.add_argument("--model")
    parser.add_argument("--out", type=Path, help="a file for all the drafts")
    options = parser.parse_args()

    records = [record for record in read_concadia_records(options.corpus) if record.split in options.splits.split(",")]
    captions = [record.caption.strip() for record in records]
    alone = [record.image for record in records]
    in_context = [ImageInContext(record.image, record.caption, record.context) for record in records]
    guided = describe(in_context, model=options.model)
    drafts = {
        OURS: guided,
        "no context, guided": describe(alone, model=options.model),
        "caption, plain prompt": describe(in_context, model=options.model, prompt=PLAIN),
        "no context, plain prompt": describe(alone, model=options.model, prompt=PLAIN),
    }
    texts = {name: [image.text for image in images] for name, images in drafts.items()} | {"copy the caption": captions}
    if options.out:
        rows = (
            {"id": row.id, "system": name, "text": text, "context": row.caption, "references": [row.description]}
            for name, system_texts in texts.items()
            for row, text in zip(records, system_texts, strict=True)
        )
        write_json_lines(options.out, rows)

    scorer = Scorer([[record.description] for record in records], ["cider", "copied"], contexts=captions)
    scores = {name: scorer.score(system_texts) for name, system_texts in texts.items()}
    print(f"{len(records)} images\n")
    print("| Drafts | CIDEr | 95% interval | Copied words | Near-copies |\n|---|---|---|---|---|")
    for name, found in scores.items():
        (low, high), near = intervals(found)["cider"], np.mean(list(map(is_near_copy, texts[name], captions)))
        cider, copied = found.corpus["cider"], found.corpus["copied"]
        print(f"| {name} | {cider:.3f} | {low:.2f} to {high:.2f} | {copied:.0%} | {near:.0%} |")
    print(f"\nWritten again without the caption: {sum(not image.candidates[0].used_context for image in guided)}")
    for name in [name for name in scores if name != OURS]:
        test = next(result for result in compare({OURS: scores[OURS], name: scores[name]}) if result.metric == "cider")
        print(f"CIDEr of {OURS!r} minus {name!r}: {test.difference:+.3f}, paired randomization p = {test.p:.4f}")


if __name__ == "__main__":
    main()
