"""Whether relation transformers use the image: how well each predicts people's texts from the right regions, and from
those of another room of the same kind. Later models are also set against the first.

    python benchmarks/image_use.py DATA/tell_me_more runs/regions test runs/geometry runs/no-geometry
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from paper_tables import interval

from modeling_relation_transformer.generation import IGNORED_LABEL
from tellmore.backends import Request
from tellmore.decoding import generate_texts, load_model, plan_runs
from tellmore.features import require_inputs
from tellmore.records import Data, in_split, read_examples
from tellmore.scoring import DocumentFrequencies, Scorer
from tellmore.training.data import training_text


@torch.no_grad()
def losses(backend, pictures):
    """[images, 2]: each text's summed loss in nats, and its tokens."""
    backend.prepare(pictures)
    rows = []
    for picture in pictures:
        labels = backend.processor.labels([training_text(picture.example.references[0])])
        tokens = int((labels != IGNORED_LABEL).sum())
        rows.append([backend.model(**backend.encode([Request(picture)]), labels=labels).loss.item() * tokens, tokens])
    return np.array(rows)


def cider(model, pictures, weights):
    """Each image's CIDEr, as the mean of three samples at temperature 0.5."""
    with TemporaryDirectory() as work:
        texts = [row.text.string for row in generate_texts(model, pictures, plan_runs(["st50"], range(3)), Path(work))]
    scorer = Scorer([picture.example.references for picture in pictures] * 3, ["cider"], document_frequencies=weights)
    return scorer.score(texts).rows["cider"].reshape(3, -1).mean(0)


def gap(first, second):
    draws = np.random.default_rng(0).integers(len(first), size=(2000, len(first)))
    by_draw = (first - second)[draws, 0].sum(1) / first[draws, 1].sum(1)
    whole = (first - second)[:, 0].sum() / first[:, 1].sum()
    return "{:+.4f} [{:+.4f}, {:+.4f}] nats a word".format(whole, *np.quantile(by_draw, [0.025, 0.975]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("regions", type=Path, help="the folder that tell_me_more_regions.py wrote")
    parser.add_argument("split")
    parser.add_argument("models", nargs="+")
    arguments, first = parser.parse_args(), None
    sources = (Data(arguments.data, regions=[arguments.regions / f"{name}.tsv"]) for name in ("real", "shuffled"))
    pictures = [require_inputs(in_split(read_examples(data), arguments.split, data))[0] for data in sources]
    weights = DocumentFrequencies(
        row.references for row in read_examples(arguments.data) if row.split == arguments.split
    )
    for name in arguments.models:
        model = load_model(name, precision="fp32")
        own, others = (losses(model.backend, some) for some in pictures)
        score, shuffled = (100 * cider(model, some, weights) for some in pictures)
        first = first or (own, score)
        print(f"{name}: loss {own[:, 0].sum() / own[:, 1].sum():.4f}; shuffled {gap(others, own)}", end="; ")
        print(f"lower for {(own[:, 0] < others[:, 0]).sum()} of {len(own)}; against the first {gap(own, first[0])}")
        print(
            f"  CIDEr {score.mean():.1f}; shuffled {shuffled.mean():.1f}, a gap of {interval(score - shuffled)}",
            end="; ",
        )
        print(f"against the first {interval(score - first[1])}")


if __name__ == "__main__":
    main()
