"""METEOR on long texts, beside the Java original: `python benchmarks/meteor_long_texts.py PAIRS.jsonl`.

Each row of the file has `text` and `references`. The pairs are scored as they are, and joined into pairs of 1,000
words. Both tools have started, and have scored everything twice, before they are timed.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from pycocoevalcap.meteor.meteor import Meteor

from tellmore.scoring import Scorer, tokenize

WORDS = 1000


def joined(texts: list[str], pairs: int) -> list[str]:
    """Texts of `WORDS` words, each starting at the same rows on both sides."""
    starts = range(0, len(texts) - 9, len(texts) // pairs)
    return [" ".join(" ".join(texts[start:] + texts).split()[:WORDS]) for start in starts]


def compare(java: Meteor, predictions: list[str], references: list[str]) -> tuple[float, float, float]:
    """Our time, Java's, and the largest difference between two rows' scores."""
    sides = [{row: [text] for row, text in enumerate(side)} for side in (references, predictions)]
    for _ in range(3):
        start = time.perf_counter()
        _, expected = java.compute_score(*sides)
        java_time = time.perf_counter() - start
        start = time.perf_counter()
        scores = Scorer([[text] for text in references], ["meteor"], "none").score(predictions)
        our_time = time.perf_counter() - start
    return our_time, java_time, float(np.abs(scores.rows["meteor"] - expected).max())


def main(path: str) -> None:
    rows = [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]
    sides = [tokenize(row["text"]) for row in rows], [tokenize(row["references"][0]) for row in rows]
    cases = {"as they are": sides, f"{WORDS:,} words": [joined(side, 10) for side in sides]}
    java = Meteor()
    print("| Pairs | tellmore | Java | Ratio | Largest difference |\n|---|---|---|---|---|")
    for name, (predictions, references) in cases.items():
        ours, theirs, difference = compare(java, predictions, references)
        print(
            f"| {len(predictions)}, {name} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f} | {difference:.0e} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
