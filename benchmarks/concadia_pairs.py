"""Concadia's 9,691 real test pairs of caption and description, as a data set with one blank image.

    python benchmarks/concadia_pairs.py DATA/concadia/runs/description_caption_none_resnet-lstm_bert.csv pairs

`pairs` gets Concadia's layout, split 80/10/10, for `tellmore grid`.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from PIL import Image

from tellmore.records.published.concadia import IMAGE_FOLDER, RECORDS_FILE
from tellmore.runtime.storage import write_json


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path, help="the authors' test run, with label_true and context_true")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    with arguments.run.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    tenths = np.random.default_rng(0).permutation(len(rows)) * 10 // len(rows)
    splits = [{8: "validation", 9: "test"}.get(tenth, "train") for tenth in tenths.tolist()]

    images = arguments.out / IMAGE_FOLDER
    images.mkdir(parents=True)
    Image.new("RGB", (32, 32), "gray").save(images / "blank.png")
    records = []
    for row, split in zip(rows, splits, strict=True):
        image = images / Path(row["img"]).with_suffix(".png").name  # a record's file name is also its id
        image.hardlink_to(images / "blank.png")
        description, caption = row["label_true"].strip(), row["context_true"].strip()
        texts = {"description": description, "caption": caption, "context": ""}
        records.append({"filename": image.name, "split": split, **texts})
    write_json(arguments.out / RECORDS_FILE, {"images": records})


if __name__ == "__main__":
    main()
