"""How the paired tests grow with the number of systems, beside SciPy's permutation test. Needs Linux.

python benchmarks/scoring_systems.py

The systems are synthetic. Each keeps another share of a reference's words, so that most pairs really differ.
"""

import argparse
import json
import random
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.stats import permutation_test

from tellmore.scoring import Scores, compare, score_files

_WORDS = "a red blue old small dog cat table chair window lamp sits stands near under beside wall floor room".split()


def write_systems(path: Path, systems: int, images: int) -> None:
    generator = random.Random(0)
    references = [[generator.choices(_WORDS, k=12) for _ in range(3)] for _ in range(images)]
    with path.open("w", encoding="utf-8") as file:
        for system in range(systems):
            for image, texts in enumerate(references):
                kept = (system + 1) / systems
                words = [word if generator.random() < kept else generator.choice(_WORDS) for word in texts[0]]
                row = {"id": image, "system": f"s{system}", "text": " ".join(words)}
                print(json.dumps(row | {"references": [" ".join(text) for text in texts]}), file=file)


def scipy_seconds(first: Scores, second: Scores, pairs: int) -> float:
    """The time of one test of CIDEr, with as many trials as Holm's correction for `pairs` needs."""
    start, differences = time.process_time(), first.rows["cider"] - second.rows["cider"]
    trials = max(10_000, 200 * pairs)
    permutation_test([differences], np.mean, permutation_type="samples", n_resamples=trials, batch=10_000, rng=0)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", type=int, nargs="+", default=[5, 25, 50, 100])
    parser.add_argument("--images", type=int, default=20)
    arguments = parser.parse_args()
    print("| Systems | `score_files` | Peak memory so far | Tests | Significant | One test, times as fast as SciPy |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for systems in arguments.systems:
            write_systems(path := Path(folder) / "systems.jsonl", systems, arguments.images)
            start = time.process_time()
            result = score_files(path)
            whole, start = time.process_time() - start, time.process_time()
            tests = compare(result.systems)
            each = (time.process_time() - start) / len(tests)
            megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            peer = scipy_seconds(result.systems["s0"], result.systems["s1"], systems * (systems - 1) // 2)
            significant = sum(test.significant for test in tests)
            cells = f"{systems} | {whole:.1f} s | {megabytes:.0f} MB | {len(tests):,} | {significant:,}"
            print(f"| {cells} | {peer / each:,.0f} |")


if __name__ == "__main__":
    main()
