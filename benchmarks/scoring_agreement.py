"""How the text metrics agree with the Java tools. Needs Java, and the public data in one folder.

python benchmarks/scoring_agreement.py DATA
"""

import argparse
import csv
import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from pycocoevalcap.meteor.meteor import Meteor
from scoring_peer import as_captions, coco_scores, java_tokenize, read_run

from tellmore.scoring import Scorer, tokenize


def json_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def tokenizer_agreement(name: str, texts: list[str]) -> None:
    """Lines with an odd checksum are held out: no rule is written from them."""
    distinct = list(dict.fromkeys(texts))
    same = np.array([tokenize(text) == java for text, java in zip(distinct, java_tokenize(distinct), strict=True)])
    held_out = same[[zlib.crc32(text.encode()) % 2 == 1 for text in distinct]]
    print(f"{name}: {same.sum():,} of {len(same):,} lines identical; held out, {held_out.sum():,} of {len(held_out):,}")


def run_agreement(path: Path, java_meteor: Meteor) -> None:
    references, predictions = read_run(path)
    rows = [[text] for text in references]
    java = coco_scores(as_captions(java_tokenize(references)), as_captions(java_tokenize(predictions)))["cider"]
    print(f"{path.name}: CIDEr {Scorer(rows, ['cider']).score(predictions).corpus['cider']:.6f}, with Java {java:.6f}")
    corpus, per_row = java_meteor.compute_score(as_captions(references), as_captions(predictions))
    ours = Scorer(rows, ["meteor"], "none").score(predictions)
    same = np.isclose(ours.rows["meteor"], per_row, rtol=0, atol=1e-9).sum()
    print(f"  METEOR {ours.corpus['meteor']:.6f}, Java {corpus:.6f}; {same:,} of {len(rows):,} rows within 1e-9")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds concadia/runs, flickr8k/captions.txt and ratings")
    data = parser.parse_args().data
    os.environ["JAVA_TOOL_OPTIONS"] = "-Dfile.encoding=UTF-8"
    runs = sorted((data / "concadia/runs").glob("*.csv"))
    tokenizer_agreement("Concadia", [text for path in runs for side in read_run(path) for text in side])
    references = [text for row in json_lines(data / "ratings/thumb_references.jsonl") for text in row["refs"]]
    tokenizer_agreement("THumB", [row["hyp"] for row in json_lines(data / "ratings/thumb.jsonl")] + references)
    with (data / "flickr8k/captions.txt").open(encoding="utf-8", newline="") as file:
        tokenizer_agreement("Flickr8k", [row["caption"] for row in csv.DictReader(file)])
    java_meteor = Meteor()
    for path in runs:
        run_agreement(path, java_meteor)
    del java_meteor  # ends its process


if __name__ == "__main__":
    main()
