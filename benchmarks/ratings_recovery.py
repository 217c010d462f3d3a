"""How often the intervals of `ratings analyze` hold the truth, on simulated ratings. Needs the bayes extra.

python -m benchmarks.ratings_recovery [STUDIES]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path
from statistics import fmean

from tellmore.ratings import analyze
from tellmore.records.files.text_files import write_json_lines
from tests.ratings.simulated import slider_ratings

EFFECT = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", type=int, nargs="?", default=20)
    studies = parser.parse_args().studies
    fits, held = [], Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "simulated.jsonl")
        for seed in range(studies):
            write_json_lines(path, slider_ratings(seed, EFFECT))
            fits.append(analyze(path, regression=True).regressions)
            for resample in ("both", "ratings"):
                for row in analyze(path, regression=False, resample=resample).means:
                    truth = 0.5 + EFFECT * (row.criterion == "imagine") * (0.5 if row.system == "description" else -0.5)
                    held[resample] += row.low <= truth <= row.high
    for truth, own in zip((EFFECT, 0), zip(*fits, strict=True), strict=True):
        inside = sum(test.posterior.low <= truth <= test.posterior.high for test in own)
        mean, verdicts = fmean(test.posterior.mean for test in own), dict(Counter(test.verdict for test in own))
        print(f"True effect {truth}: mean estimate {mean:.3f}, in {inside} of {studies} intervals; {verdicts}")
    for resample, count in held.items():
        print(f"--resample {resample}: the true mean is in {count} of {4 * studies} intervals")


if __name__ == "__main__":
    main()
