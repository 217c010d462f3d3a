"""Time and memory of the text metrics beside pycocoevalcap, in one run. Needs Java, and Linux or macOS.

python benchmarks/scoring_speed.py description_caption_none_resnet-lstm_bert.csv
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from scoring_peer import as_captions, coco_scores, read_run

from tellmore.scoring import Scorer

_PEER = [sys.executable, str(Path(__file__).with_name("scoring_peer.py"))]
_COLUMNS = ["--prediction-column", "label_generated", "--reference-column", "label_true"]
# A child starts with its parent's peak memory, so a small process in between starts the command and measures it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    scores: dict[str, float]
    megabytes: float = 0


def call(work: Callable[[], dict[str, float]]) -> Run:
    start = time.perf_counter()
    scores = work()
    return Run(time.perf_counter() - start, scores)


def command(arguments: list[str], cache: str) -> Run:
    """Memory is the peak of the largest process, which for the peer is Java."""
    environment = os.environ | {"TELLMORE_CACHE": cache, "JAVA_TOOL_OPTIONS": "-Dfile.encoding=UTF-8"}
    done = subprocess.run([sys.executable, "-c", _MEASURE, *arguments], env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, peak = map(float, done.stderr.split()[-2:])
    result = json.loads(done.stdout)
    scores = result["systems"]["default"]["scores"] if "systems" in result else result
    return Run(seconds, scores, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def in_turns(jobs: Sequence[Callable[[], Run]], repeats: int) -> list[Run]:
    """The median of each job. They take turns, so that a busy moment slows all of them."""
    rounds = [[job() for job in jobs] for _ in range(repeats)]
    return [
        Run(median(run.seconds for run in runs), runs[0].scores, max(run.megabytes for run in runs))
        for runs in zip(*rounds, strict=True)
    ]


def three_metrics(references: list[str], predictions: list[str]) -> dict[str, float]:
    return Scorer([[text] for text in references], ["bleu", "rouge_l", "cider"], "none").score(predictions).corpus


def tenfold(texts: list[str]) -> list[str]:
    """Synthetic: nine more copies with their words shuffled, so that nearly all their n-grams are new."""
    rng = random.Random(0)
    return texts + [" ".join(rng.sample(words, len(words))) for _ in range(9) for words in map(str.split, texts)]


def report(name: str, ours: Run, theirs: Run) -> None:
    gap = max(abs(ours.scores[key] - value) for key, value in theirs.scores.items())
    times = f"{ours.seconds:.2f} s against {theirs.seconds:.2f} s, {theirs.seconds / ours.seconds:.1f} times as fast"
    memory = f"; {ours.megabytes:,.0f} MB against {theirs.megabytes:,.0f} MB" if ours.megabytes else ""
    print(f"{name}: {times}{memory}; largest difference {gap:.0e}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a CSV file with the columns label_true and label_generated")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    sides = read_run(options.run)
    print(f"{len(sides[0]):,} rows, medians of {options.repeats}")

    ours = partial(call, partial(three_metrics, *sides))
    theirs = partial(call, partial(coco_scores, *map(as_captions, sides)))
    report("BLEU, ROUGE-L and CIDEr", *in_turns([ours, theirs], options.repeats))
    larger = partial(call, partial(three_metrics, *map(tenfold, sides)))
    small, large = in_turns([ours, larger], 3 * options.repeats)
    print(f"Ten times the rows: {large.seconds:.2f} s, {large.seconds / small.seconds:.1f} times as long", flush=True)

    score = [sys.executable, "-m", "tellmore", "score", str(options.run), *_COLUMNS, "--json", "--metrics"]
    with tempfile.TemporaryDirectory() as cache:
        three, meteor, peer_three, peer_meteor = (
            partial(command, arguments, cache)
            for arguments in (
                [*score, "bleu,rouge_l,cider"],
                [*score, "meteor", "--tokenizer", "none"],
                [*_PEER, str(options.run), "coco"],
                [*_PEER, str(options.run), "meteor"],
            )
        )
        report("The whole command for those three, tokenized", *in_turns([three, peer_three], options.repeats))
        first_use = meteor()
        later, java = in_turns([meteor, peer_meteor], options.repeats)
        report("The whole command for METEOR", later, java)
        report("The same on first use, run once", first_use, java)


if __name__ == "__main__":
    main()
