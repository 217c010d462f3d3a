"""What a user of pycocoevalcap would write: `scoring_peer.py RUN.csv coco|meteor` prints the scores as JSON."""

import csv
import json
import sys
from pathlib import Path

Captions = dict[int, list[str]]


def read_run(path: Path) -> tuple[list[str], list[str]]:
    """The references and predictions of one of Concadia's published runs."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["label_true"] for row in rows], [row["label_generated"] for row in rows]


def as_captions(texts: list[str]) -> Captions:
    return {row: [text.strip()] for row, text in enumerate(texts)}


def java_tokenize(texts: list[str]) -> list[str]:
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    captions = {row: [{"caption": " ".join(text.splitlines())}] for row, text in enumerate(texts)}
    return [line for (line,) in PTBTokenizer().tokenize(captions).values()]


def coco_scores(references: Captions, predictions: Captions) -> dict[str, float]:
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge

    bleu, _ = Bleu().compute_score(references, predictions, verbose=0)
    return {
        **{f"bleu_{order}": value for order, value in enumerate(bleu, 1)},
        "rouge_l": Rouge().compute_score(references, predictions)[0],
        "cider": Cider().compute_score(references, predictions)[0],
    }


def main(path: str, job: str) -> None:
    sides = read_run(Path(path))
    if job == "meteor":
        from pycocoevalcap.meteor.meteor import Meteor

        scores = {"meteor": Meteor().compute_score(*map(as_captions, sides))[0]}
    else:
        scores = coco_scores(*(as_captions(java_tokenize(side)) for side in sides))
    print(json.dumps(scores))


if __name__ == "__main__":
    main(*sys.argv[1:])
