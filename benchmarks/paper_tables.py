"""A study's Tables 1 and 4-6 beside those of Ilinykh and Dobnik (2022), as Markdown. The paper's are in brackets.

python benchmarks/paper_tables.py runs/stand-in-study/results.json
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import yaml
from scipy.stats import spearmanr

PAPER = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
METRICS = {f"bleu_{n}": f"BLEU-{n}" for n in range(1, 5)}
METRICS |= {"meteor": "METEOR", "rouge_l": "ROUGE-L", "cider": "CIDEr", "wmd": "WMD"}
MEASURES = {"noun_phrases": ("Table 4: noun phrases", 1), "over": ("Table 5: more", 0), "under": ("Table 6: fewer", 0)}


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def listed(values: Sequence[float | None], digits: int) -> str:
    return ", ".join("-" if value is None else f"{value:.{digits}f}" for value in values)


def scores_table(systems: dict) -> str:
    ours = {name: [100 * systems[name]["scores"][key] for key in METRICS] for name in PAPER["scores"]}
    rows = [
        [
            f"`{name}`",
            *(f"{mine:.1f} ({theirs:.1f})" for mine, theirs in zip(ours[name], published, strict=True)),
            f"{systems[name]['scores']['length_ratio']:.2f}",
        ]
        for name, published in PAPER["scores"].items()
    ]
    columns = zip(zip(*ours.values(), strict=True), zip(*PAPER["scores"].values(), strict=True), strict=True)
    rows.append(["Spearman's rho", *(f"{spearmanr(*pair).statistic:.2f}" for pair in columns), ""])
    return table(["Table 1", *METRICS.values(), "Length ratio"], rows)


def sentences_table(systems: dict) -> str:
    def cell(name: str, key: str, digits: int) -> str:
        published = f" ({listed(PAPER[key][name], digits)})" if name in PAPER[key] else ""
        return listed(systems[name]["sentences"].get(key, ()), digits) + published

    rows = [[f"`{name}`", *(cell(name, key, digits) for key, (_, digits) in MEASURES.items())] for name in systems]
    return table(["", *(title for title, _ in MEASURES.values())], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", type=Path, help="of a study with the paper's 11 decoders")
    results = json.loads(parser.parse_args().results.read_text(encoding="utf-8"))
    print(scores_table(results["systems"]))
    print(sentences_table(results["systems"] | {"references": results["references"]}))


if __name__ == "__main__":
    main()
