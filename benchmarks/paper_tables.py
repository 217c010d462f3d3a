"""Studies of Tell-me-more beside the tables of Ilinykh and Dobnik (2022), as Markdown. The paper's are in brackets.

    python benchmarks/paper_tables.py DATA/tell_me_more runs/study-paper runs/study-kinds

The two are studies of the same texts, with the paper's linker and with ours. They need the paper's 11 decoders, and
`pure`. CIDEr is computed again, with n-gram weights from all of the split's references, also those without an image.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml
from scipy.stats import spearmanr

from tellmore.decoding.decoders import without_seed
from tellmore.records import read_examples, read_predictions
from tellmore.scoring import DocumentFrequencies, Scorer

PAPER = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
METRICS = {f"bleu_{n}": f"BLEU-{n}" for n in range(1, 5)}
METRICS |= {"meteor": "METEOR", "rouge_l": "ROUGE-L", "cider": "CIDEr", "wmd": "WMD"}
PHRASES = {"noun_phrases": ("Table 4: noun phrases", 1), "over": ("Table 5: more", 0), "under": ("Table 6: fewer", 0)}
LINKS = {"dice": ("Table 7: Dice", 2), "linked": ("Table 8: linked", 0), "heatmap_r": ("Figure 2: r", 2)}
NUCLEUS = ("n25", "n50", "n95")


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def listed(values: Sequence[float | None], digits: int) -> str:
    return ", ".join("-" if value is None else f"{value:.{digits}f}" for value in values[:5])


def cider_rows(data: Path, study: Path, split: str) -> dict[str, np.ndarray]:
    """Each decoder's CIDEr for each image, times 100, as the mean over its seeds."""
    references = {row.id: row.references for row in read_examples(data) if row.split == split}
    runs, by_decoder = defaultdict(dict), defaultdict(list)
    for row in read_predictions(study / "predictions.jsonl"):
        runs[row.system][row.id] = row.text.string
    ids, weights = list(next(iter(runs.values()))), DocumentFrequencies(references.values())
    scorer = Scorer([references[key] for key in ids], ["cider"], document_frequencies=weights)
    for name, texts in runs.items():
        by_decoder[without_seed(name)].append(scorer.score([texts[key] for key in ids]).rows["cider"])
    return {name: 100 * np.mean(rows, 0) for name, rows in by_decoder.items()}


def interval(rows: np.ndarray) -> str:
    means = np.random.default_rng(0).choice(rows, (2000, len(rows))).mean(1)
    return "{:.1f} to {:.1f}".format(*np.quantile(means, [0.025, 0.975]))


def scores_of(systems: dict, cider: dict) -> dict[str, np.ndarray]:
    return {
        name: np.array([cider[name].mean() if key == "cider" else 100 * system["scores"][key] for key in METRICS])
        for name, system in systems.items()
    }


def scores_table(systems: dict, cider: dict) -> str:
    ours, theirs, rows = scores_of(systems, cider), PAPER["scores"], []
    for name, values in ours.items():
        cells = [
            f"{mine:.1f}" + (f" ({theirs[name][at]:.1f})" if name in theirs else "") for at, mine in enumerate(values)
        ]
        rows.append([f"`{name}`", *cells, interval(cider[name]), f"{systems[name]['scores']['length_ratio']:.2f}"])
    ranks = [spearmanr(*zip(*((ours[name][at], theirs[name][at]) for name in theirs), strict=True)) for at in range(8)]
    rows.append(["Spearman's rho", *(f"{rank.statistic:.2f}" for rank in ranks), "", ""])
    return table(["Table 1", *METRICS.values(), "CIDEr's 95% interval", "Length ratio"], rows)


def nucleus_table(systems: dict, cider: dict) -> str:
    """Each decoder's lead over top-k sampling, which takes out the level of the model, as the mean over the metrics."""
    ours, theirs = scores_of(systems, cider), {name: np.array(values) for name, values in PAPER["scores"].items()}

    def lead(scores: dict, name: str) -> str:
        return f"{np.mean(scores[name] - np.mean([scores[f's{k}'] for k in (25, 50, 75, 100)], 0)):+.1f}"

    rows = [
        [f"`{name}`", lead(ours, name), lead(theirs, name) if name in theirs else ""] for name in (*NUCLEUS, "pure")
    ]
    return table(["Points above top-k sampling", "Here", "In the paper"], rows)


def sentences_table(results: dict, measures: dict) -> str:
    systems = results["systems"] | {"references": results["references"]}

    def cell(name: str, key: str, digits: int) -> str:
        published = f" ({listed(PAPER[key][name], digits)})" if name in PAPER.get(key, ()) else ""
        return listed(systems[name]["sentences"].get(key, ()), digits) + published

    rows = [[f"`{name}`", *(cell(name, key, digits) for key, (_, digits) in measures.items())] for name in systems]
    return table(
        [f"Linker `{results['settings']['linker']['name']}`", *(title for title, _ in measures.values())], rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", type=Path, nargs="+")
    arguments = parser.parse_args()
    studies = [json.loads((study / "results.json").read_text(encoding="utf-8")) for study in arguments.studies]
    systems, cider = studies[0]["systems"], cider_rows(arguments.data, arguments.studies[0], "test")
    print(scores_table(systems, cider))
    print(nucleus_table(systems, cider))
    for first, second in (("g", "s100"), ("g", "b2"), ("g", "db2"), ("st50", "s100"), ("n25", "pure"), ("n50", "pure")):
        gaps = cider[first] - cider[second]
        print(f"CIDEr, {first} - {second}: {gaps.mean():.1f} ({interval(gaps)})")
    for results in studies:
        print(f"\n{sentences_table(results, PHRASES)}\n{sentences_table(results, LINKS)}", end="")


if __name__ == "__main__":
    main()
