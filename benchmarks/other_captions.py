"""How `faithfulness` ranks other images' captions, with no rating by people. Its gist and weights were chosen here.

python benchmarks/other_captions.py DATA

Each of 130 Flickr8k dev images gets about six captions of other dev images, from very like its own to unrelated. The
stand-in for a rating is a caption's likeness to the image's five references, which `faithfulness` never sees.
"""

import json
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import kendalltau, zscore
from verifier_accuracy import check

from tellmore.scoring import Scorer
from tellmore.scoring.embeddings import SentenceEncoder
from tellmore.verification import Verifier
from tellmore.verification.metric import REFERENCE_WEIGHTS

IMAGES, CAPTIONS = 130, 6


def main(data: str) -> None:
    folder, captions, draw = Path(data, "flickr8k"), defaultdict(list), np.random.default_rng(0)
    for row in map(json.loads, (folder / "entities_dev.jsonl").read_text().splitlines()):
        captions[Path(row["image"]).name].append(row["text"])
    linked = map(json.loads, (folder / "linking_dev.jsonl").read_text().splitlines())
    pool = [(name, text) for name in sorted(captions) for text in captions[name]]
    vectors, owners = SentenceEncoder().encode([text for _, text in pool]), np.array([name for name, _ in pool])
    rows = []
    for name in sorted({row["id"].partition("#")[0] for row in linked})[:IMAGES]:
        nearest = [at for at in np.argsort(-(vectors @ vectors[owners == name].mean(0))) if owners[at] != name]
        ranks = np.unique((len(nearest) ** draw.uniform(0, 1, CAPTIONS) ** 0.5).astype(int) - 1)
        rows += [(name, pool[nearest[rank]][1]) for rank in ranks]

    scorer = Scorer([captions[name] for name, _ in rows], ["claim_f1", "embedding_similarity"])
    values = scorer.score([text for _, text in rows]).rows
    likeness = zscore(values["claim_f1"]) + zscore(values["embedding_similarity"])
    checked = check(Verifier(), [(folder / "images" / name, text) for name, text in rows])
    values["faithfulness"] = np.array([text.faithfulness or 0 for text in checked])
    without = [replace(text, gist=None).faithfulness or 0 for text in checked]
    for name, scores in (("faithfulness", values["faithfulness"]), ("without its gist", without)):
        print(f"{name}: tau {kendalltau(scores, likeness).statistic:.3f} on {len(rows)} captions")
    spread = {key: weight * values[key].std() for key, weight in REFERENCE_WEIGHTS.items()}
    print(*(f"{key} has {part / sum(spread.values()):.0%} of the spread" for key, part in spread.items()), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
