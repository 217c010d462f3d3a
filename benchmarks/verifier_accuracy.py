"""How often `verify` is right, on images and labels that its weights were not fitted on.

python benchmarks/verifier_accuracy.py DATA [planted] [twins] [flickr] [faithscore] [coco]

DATA is the folder that docs/results.md describes. Intervals are 95% bootstrap intervals over images.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from planted_errors import Planted, coco_twins, flickr_twins, model_labelled
from sklearn.metrics import roc_auc_score

from tellmore.features.images import picture_at
from tellmore.grounding.linkers import load_linker
from tellmore.grounding.links import UNSUPPORTED, LinkedText
from tellmore.grounding.objects import ObjectFinder
from tellmore.grounding.pipeline import ground
from tellmore.grounding.verdicts import VERDICTS, CheckedClaim
from tellmore.records import Example, Text, read_examples, read_objects, read_predictions
from tellmore.study import Decoding, generate
from tellmore.verification import Verifier

Rows = Sequence[tuple[Any, ...]]  # each starts with its image


def check(verifier: Verifier, texts: Sequence[tuple[Path, str]]) -> list[LinkedText]:
    pictures = {image: picture_at(image) for image in dict(texts)}
    shown = [pictures[image] for image, _ in texts]
    return verifier.link([Text(text) for _, text in texts], [None] * len(texts), pictures=shown)


def with_interval(rows: Rows, measure: Callable[[Rows], float], spec: str = ".0%") -> str:
    by_image = defaultdict(list)
    for row in rows:
        by_image[row[0]].append(row)
    groups, draw = list(by_image.values()), np.random.default_rng(0)
    samples = [[row for at in draw.integers(len(groups), size=len(groups)) for row in groups[at]] for _ in range(1000)]
    low, high = np.quantile([measure(sample) for sample in samples], (0.025, 0.975))
    return f"{measure(rows):{spec}} [{low:{spec}}, {high:{spec}}] of {len(rows):,}"


def share(rows: Rows, spec: str = ".0%") -> str:
    return with_interval(rows, lambda some: float(np.mean([row[1] for row in some])), spec)


def auc(rows: Rows) -> float:
    return roc_auc_score([row[1] for row in rows], [row[2] for row in rows])


def checked_pairs(verifier: Verifier, texts: Sequence[Planted]) -> list[tuple[Planted, LinkedText, list[LinkedText]]]:
    found = iter(check(verifier, [(one.image, text.text) for one in texts for text in (one, *one.twins)]))
    return [(one, next(found), [next(found) for _ in one.twins]) for one in texts]


def planted(verifier: Verifier, data: Path) -> None:
    """An error is caught if the words that were changed are marked as unsupported."""
    labelled: list[tuple[bool, CheckedClaim]] = []
    for name in ("rooms", "coco"):
        caught, accused = defaultdict(list), []
        for one, true, twins in checked_pairs(verifier, model_labelled(data, name)):
            accused += [(one.image, claim.verdict == UNSUPPORTED) for claim in true.claims or ()]
            labelled += [(True, claim) for claim in true.claims or ()]
            for twin, text in zip(one.twins, twins, strict=True):
                start, end = twin.span
                changed = [at for at in text.claims or () if at.claim.focus[0] < end and start < at.claim.focus[1]]
                labelled += [(False, claim) for claim in changed[:1]]
                caught[twin.kind].append((one.image, any(claim.is_fault for claim in changed)))
        caught["colour or count"] = caught["colour"] + caught["count"]
        print(f"\n{name}: claims of true texts accused: {share(accused, '.1%')}")
        print(*(f"  {kind} caught: {share(rows)}" for kind, rows in sorted(caught.items())), sep="\n")
    by_form(labelled)
    calibration([(true, claim.support) for true, claim in labelled])


def by_form(labelled: Sequence[tuple[bool, CheckedClaim]]) -> None:
    print("\n| Form | True | False | AUC | True: supported, unsure, unsupported | False: the same |\n|" + "---|" * 6)
    for form in sorted({claim.claim.form for _, claim in labelled}):
        own = [(true, claim) for true, claim in labelled if claim.claim.form == form]
        sides = [[claim.verdict for true, claim in own if true == side] for side in (True, False)]
        if all(sides):
            shares = [", ".join(f"{side.count(verdict) / len(side):.0%}" for verdict in VERDICTS) for side in sides]
            area = auc([(None, true, claim.support) for true, claim in own])
            print(f"| {form} | {len(sides[0])} | {len(sides[1])} | {area:.2f} | {shares[0]} | {shares[1]} |")


def calibration(rows: Sequence[tuple[bool, float]], false_share: float | None = 0.25) -> None:
    """The share of true claims at each level of support, with the false ones weighted to `false_share`."""
    truth, support = map(np.array, zip(*rows, strict=True))
    weights = np.ones(len(truth))
    if false_share:
        weights = np.where(truth, (1 - false_share) / truth.mean(), false_share / (1 - truth.mean()))
    levels, error = np.digitize(support, (0.2, 0.4, 0.6, 0.8, 0.95)), 0.0
    print("\n| Mean support | Share true | Claims |\n|---|---|---|")
    for own in (levels == level for level in np.unique(levels)):
        stated, found = (np.average(values[own], weights=weights[own]) for values in (support, truth))
        error += abs(stated - found) * weights[own].sum() / weights.sum()
        print(f"| {stated:.2f} | {found:.2f} | {own.sum()} |")
    print(f"Expected calibration error {error:.3f}")


def twins(verifier: Verifier, data: Path) -> None:
    _against_twins(verifier, "coco50", coco_twins(data))


def flickr(verifier: Verifier, data: Path) -> None:
    _against_twins(verifier, "Flickr8k", flickr_twins(data, held_out=True))


def _against_twins(verifier: Verifier, name: str, texts: Sequence[Planted]) -> None:
    """A tie counts as a loss."""
    wins, accused = defaultdict(list), []
    for one, true, others in checked_pairs(verifier, texts):
        accused += [(one.image, claim.verdict == UNSUPPORTED) for claim in true.claims or ()]
        for twin, text in zip(one.twins, others, strict=True):
            ours, theirs = (side.faithfulness or 0 for side in (true, text))
            wins[twin.kind].append((one.image, ours > theirs))
    print(f"\n{name}: the true caption wins {share([row for rows in wins.values() for row in rows])}")
    print(*(f"  {kind}: {share(rows)}" for kind, rows in sorted(wins.items())), sep="\n")
    print(f"  claims of people's captions accused: {share(accused, '.1%')}")


def faithscore(verifier: Verifier, data: Path) -> None:
    folder = data / "faithscore"
    answers = [json.loads(line) for line in (folder / "answers.jsonl").read_text().splitlines()]
    facts = [(folder / answer["image"], fact) for answer in answers for fact in answer["facts"]]
    scores = [text.faithfulness for text in check(verifier, [(at, fact["text"]) for at, fact in facts])]
    rows = [
        (at, fact["true"], 0.5 if score is None else score) for (at, fact), score in zip(facts, scores, strict=True)
    ]
    print(f"\nFaithScore: AUC {with_interval(rows, auc, '.3f')}; {scores.count(None)} claim nothing, and count as 0.5")
    calibration([row[1:] for row in rows], None)


def coco(verifier: Verifier, data: Path) -> None:
    """A first mention of one of COCO's kinds is false if people marked no such object in the image."""
    folder, out = data / "coco50", Path("coco50-paragraphs")
    examples = read_examples(folder / "captions_val2017.json", folder / "images")
    generate(examples, out=out, decoding=Decoding(decoders=["g", "n50"], sentences=5))
    rows = read_predictions(out / "predictions.jsonl")
    texts = [[row.text for row in rows if row.id == example.id] for example in examples]
    marked = read_objects(folder / "instances_val2017.json", examples).objects
    with_truth = [Example(example.id, example.image, objects=marked[example.id]) for example in examples]
    truth = ground(with_truth, texts, load_linker(), ObjectFinder()).linked
    found = {"DETR": ground(examples, texts, load_linker(), ObjectFinder()).linked}
    found["verify"] = ground(examples, texts, verifier, []).linked
    for name, linked in found.items():
        judged = []
        for example, ours, theirs in zip(examples, linked, truth, strict=True):
            for text, gold in zip(ours, theirs, strict=True):
                present = {link.thing for link in gold.links if link.objects}
                firsts = {
                    true.thing: own for own, true in zip(text.links[::-1], gold.links[::-1], strict=True) if true.known
                }
                judged += [
                    (example.id, thing, thing not in present, own.status == UNSUPPORTED)
                    for thing, own in firsts.items()
                ]
        # COCO marks only potted plants and dining tables, so a true phrase about a bush or a desk counts as false.
        for rows in (judged, [row for row in judged if row[1] not in ("plant", "table")]):
            precision = share([(image, false) for image, _, false, accused in rows if accused])
            recall = share([(image, accused) for image, _, false, accused in rows if false])
            print(f"\n{name}, on {len(rows)} things: precision {precision}, recall {recall}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (planted, twins, flickr, faithscore, coco)}
    shared = Verifier()
    for chosen in sys.argv[2:] or parts:
        parts[chosen](shared, Path(sys.argv[1]))
