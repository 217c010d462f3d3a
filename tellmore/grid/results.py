"""The scores of a finished grid, as `results.json` holds them."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from tellmore import __version__
from tellmore.grid.design import Condition, Design
from tellmore.grid.material import SCORED_SPLITS, Material
from tellmore.grid.running import CellRun
from tellmore.scoring.copying import ContextJudge

FORMAT = 1
_CONTEXTS = ("none", "random_paragraph", "paragraph", "other")
# Kreiss et al. (2022), on raw strings split at white space. The test figures are means of their published runs.
# Of their Table 4, only OSCAR's column is kept.
_CIDER = {
    ("test", "resnet-lstm"): {"description": (0.16, 0.14, 0.20, 0.27), "caption": (0.07, 0.06, 0.13, 0.17)},
    ("test", "densenet-lstm"): {"description": (0.21, 0.19, 0.23, 0.28), "caption": (0.10, 0.09, 0.15, 0.19)},
    ("test", "oscar"): {"description": (0.21, 0.22, 0.32, 1.18), "caption": (0.10, 0.10, 0.45, 1.14)},
    ("validation", "oscar"): {"description": (0.24, 0.23, 0.31, 0.98), "caption": (0.12, 0.12, 0.44, 1.00)},
}
_SHUFFLED_IMAGES = {("test", "resnet-lstm"): {"description": 0.017, "caption": 0.016}}


def published_cider(model: str | None, condition: Condition, split: str) -> float | None:
    if condition.shuffled_images:
        return _SHUFFLED_IMAGES.get((split, str(model)), {}).get(condition.target)
    context = "other" if condition.context_name in ("description", "caption") else condition.context_name
    figures = _CIDER.get((split, str(model)), {}).get(condition.target, ())
    return dict(zip(_CONTEXTS, figures, strict=False)).get(context)


def grid_results(design: Design, material: Material, runs: Sequence[CellRun]) -> dict[str, Any]:
    rows = [
        _row(design, material, condition, own)
        for condition in design.conditions()
        if (own := [run for run in runs if run.cell.condition == condition])
    ]
    examples = {split: material.examples(design.conditions()[0], split) for split in ("train", *SCORED_SPLITS)}
    return {
        "format": FORMAT,
        "kind": "grid",
        "tellmore": __version__,
        "data": material.name,
        "synthetic": any(example.synthetic for example in examples["train"]),
        "images": {split: len(some) for split, some in examples.items()},
        "settings": design.model_dump(mode="json"),
        "conditions": rows,
    }


def _row(design: Design, material: Material, condition: Condition, runs: Sequence[CellRun]) -> dict[str, Any]:
    judges = {
        split: ContextJudge(
            material.examples(condition, split), design.tokenizer, with_contexts=bool(condition.context)
        )
        for split in SCORED_SPLITS
    }
    models = {}
    for name in dict.fromkeys(run.cell.model for run in runs):
        seeds = [_seed(run, judges) for run in runs if run.cell.model == name]
        in_paper = design.models[name].published if design.tokenizer == "none" else None
        models[name] = {
            **{split: _over_seeds([seed[split] for seed in seeds]) for split in judges},
            "paper": {split: published_cider(in_paper, condition, split) for split in judges},
            "runs": seeds,
        }
    return {
        "target": condition.target,
        "context": condition.context_name,
        "shuffled_images": condition.shuffled_images,
        "models": models,
        "copy_the_context": {split: judge.copy_the_context() for split, judge in judges.items()}
        if condition.context
        else None,
        "signatures": {split: judge.signatures for split, judge in judges.items()},
    }


def _seed(run: CellRun, judges: Mapping[str, ContextJudge]) -> dict[str, Any]:
    record = run.record()
    if run.column.prompted and run.cell.condition.random_context:  # it can copy only what it was shown
        shown = [picture.example for picture in run.material.of_cell(run.cell)]
        judges = {
            split: ContextJudge([row for row in shown if row.split == split], run.design.tokenizer) for split in judges
        }
    return {
        "seed": run.cell.seed,
        "folder": run.folder.relative_to(run.root.parent).as_posix(),
        **{key: record.get(key) for key in ("model", "best_epoch", "notes")},
        **{split: judge(run.texts(split)) for split, judge in judges.items()},
    }


def _over_seeds(scores: Sequence[Mapping[str, float]]) -> dict[str, dict[str, float | None]]:
    """The deviation is the sample's, which one seed does not have."""
    columns = {metric: [score[metric] for score in scores] for metric in scores[0]}
    return {
        "mean": {metric: statistics.fmean(values) for metric, values in columns.items()},
        "deviation": {metric: statistics.stdev(values) if values[1:] else None for metric, values in columns.items()},
    }
