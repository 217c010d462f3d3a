"""A stand-in for Tell-me-more's images: for each, one region that holds an embedding of its room's category.

    python benchmarks/room_stand_in.py DATA/tell_me_more rooms.tsv

The file has the bottom-up format, so `tellmore train` and `tellmore study` take it as `--regions`.
"""

import argparse
from base64 import b64encode
from pathlib import Path

import numpy as np

from tellmore.records.published.tell_me_more import read_descriptions
from tellmore.runtime.storage import write_text
from tellmore.scoring.embeddings import SentenceEncoder


def encoded(values: np.ndarray) -> str:
    return b64encode(values.astype(np.float32).tobytes()).decode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder with sequences.csv and splits.json")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    rooms = {
        row.example.id: (row.category or "room").replace("_", " ")
        for row in read_descriptions(arguments.data, images=False)
    }
    names = sorted(set(rooms.values()))
    vectors = SentenceEncoder().encode(names)
    vectors = vectors * vectors.shape[1] ** 0.5  # values of about 1, as a backbone's are
    features, box = dict(zip(names, map(encoded, vectors), strict=True)), encoded(np.array([0, 0, 100, 100]))
    write_text(arguments.out, "".join(f"{key}\t100\t100\t1\t{box}\t{features[room]}\n" for key, room in rooms.items()))
    print(f"{arguments.out}: {len(rooms):,} images, {len(names)} categories")


if __name__ == "__main__":
    main()
