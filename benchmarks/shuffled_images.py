"""Writes a data set whose training images are shuffled. The validation and test rows keep their own.

python benchmarks/shuffled_images.py DATA/flickr8k shuffled.jsonl
"""

import argparse
from dataclasses import replace
from pathlib import Path

from tellmore.records import read_examples, write_examples
from tellmore.scoring.significance import derangement


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    examples = read_examples(arguments.data)
    train = [row for row in examples if row.split == "train"]
    mixed = [replace(row, image=train[other].image) for row, other in zip(train, derangement(len(train)), strict=True)]
    write_examples(arguments.out, mixed + [row for row in examples if row.split in ("validation", "test")])


if __name__ == "__main__":
    main()
