"""How well `claim_f1` and `chair` find the invented words that people marked in HAT (Petryk et al. 2024).

python benchmarks/invented_words.py DATA/ratings/hat.jsonl

The file has no images' labels, so CHAIR takes the references for the truth, as `claim_f1` does.
"""

import json
import re
import sys
from pathlib import Path

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score

from tellmore.scoring import Scorer


def share(hits: list[bool]) -> str:
    interval = binomtest(sum(hits), len(hits)).proportion_ci()
    return f"{np.mean(hits):.0%} [{interval.low:.0%}, {interval.high:.0%}]"


def main(path: Path) -> None:
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    texts, references = [" ".join(word for word, _ in row["words"]) for row in rows], [r["references"] for r in rows]
    scores = Scorer(references, ["claim_f1", "chair"], labels=references).score(texts)
    marked = [
        [match.span() for match, (_, is_false) in zip(re.finditer(r"\S+", text), row["words"], strict=True) if is_false]
        for text, row in zip(texts, rows, strict=True)
    ]
    false = [row["hallucinates"] for row in rows]
    print(f"{sum(false)} of {len(rows)} texts invent something\n")
    print("| Metric | Average precision | First accused word is invented | True texts accused |\n|---|---|---|---|")
    for name, doubt, accused in (
        ("claim_f1", 1 - scores.rows["claim_precision"], scores.details["unmatched"]),
        ("chair", scores.rows["chair_i"], scores.details["invented"]),
    ):
        hits = [
            any(first["start"] < end and start < first["end"] for first in found[:1] for start, end in spans)
            for found, spans, is_false in zip(accused, marked, false, strict=True)
            if is_false
        ]
        wrongly = [bool(found) for found, is_false in zip(accused, false, strict=True) if not is_false]
        print(f"| `{name}` | {average_precision_score(false, doubt):.2f} | {share(hits)} | {share(wrongly)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
