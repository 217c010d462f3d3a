"""How each metric agrees with people, and what it costs: the table of docs/results.md.

python benchmarks/ratings_agreement.py DATA CLASSIFIER [--keep DIR] [--sets flickr,nebula] [--metrics a,b]

Intervals are 95% bootstrap intervals over images. With --keep, each metric's values are stored there and used again.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from unittest.mock import patch

import numpy as np
from rated_sets import SETS, Column, fleur, flickr_sample

from tellmore.ratings import MetricOptions
from tellmore.ratings.analysis.metric_values import measure
from tellmore.records import Prediction
from tellmore.scoring.catalogue import TABLE, find_metric
from tellmore.verification.gist import GIST_MODEL

SAMPLES = 1000
_PARTS_SHOWN = {"bleu": ["bleu_1", "bleu_4"], "distinct": ["distinct_2"]}
_FIELDS = {"references": "references", "images": "image", "objects": "image", "contexts": "context", "labels": "labels"}
_TIMED_TEXTS, _TIMED_IMAGES = 1000, 4


def groups(names: Sequence[str], text: Prediction) -> Iterator[list[str]]:
    """The keys of the metrics that such a text allows. Those that are computed together stay together."""
    together: dict[object, list[str]] = {}
    for metric in map(TABLE.__getitem__, names):
        if all(getattr(text, _FIELDS[need]) for need in metric.needs if need in _FIELDS):
            together.setdefault(metric.implementation, []).extend(_PARTS_SHOWN.get(metric.name, metric.titles))
    yield from together.values()


def kept(path: Path, compute: Callable[[], dict[str, object]]) -> dict[str, np.ndarray]:
    if not path.exists():
        path.write_text(json.dumps({key: np.asarray(values).tolist() for key, values in compute().items()}))
    return {key: np.array(values, float) for key, values in json.loads(path.read_text()).items()}


def resampled(column: Column, values: np.ndarray) -> np.ndarray:
    """The agreement, and then that on each sample of images. Every metric gets the same samples."""
    scores, images, draw = (
        values[column.texts],
        np.unique(column.images, return_inverse=True)[1],
        np.random.default_rng(0),
    )
    defined = ~np.isnan(scores).reshape(len(scores), -1).any(1)
    if len(np.unique(scores[defined])) < 2:
        return np.full(1, np.nan)
    count = images.max() + 1
    weights = [np.ones(count, int), *draw.multinomial(count, np.full(count, 1 / count), SAMPLES)]
    samples = (np.repeat(np.arange(len(scores)), times[images] * defined) for times in weights)
    return np.array([column.agreement(scores[rows], column.ratings[rows]) for rows in samples])


def cell(found: np.ndarray) -> str:
    if np.isnan(found[0]):
        return "undefined"
    low, high = np.nanquantile(found[1:], (0.025, 0.975))
    return f"{found[0]:.3f} [{low:.2f}, {high:.2f}]"


def cost(keys: list[str], texts: list[Prediction], options: Callable[[list[str]], MetricOptions]) -> dict[str, object]:
    """Processor seconds for 1,000 texts, each about an image of its own that no cache has. Loading is subtracted."""
    sees = any({"images", "objects"} & {*find_metric(key).needs} for key in keys)
    count, seconds = _TIMED_IMAGES if sees else _TIMED_TEXTS, []
    distinct = list({text.image: text for text in texts}.values()) if sees else texts
    measure(distinct[:2], keys, options(keys))  # imports, and whatever is fetched once
    with TemporaryDirectory() as empty, patch.dict(os.environ, {"TELLMORE_CACHE": empty} if sees else {}):
        for some in (distinct[:2], distinct[2 : 4 + count]):
            start = time.process_time()
            measure(some, keys, options(keys))
            seconds.append((time.process_time() - start, len(some)))
    (few, first), (many, second) = seconds
    return dict.fromkeys(keys, 1000 * (many - few) / (second - first))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds ratings and flickr8k/images")
    parser.add_argument("classifier", help="for text_purpose: a folder that `tellmore corpus stats` wrote")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--sets", default=",".join([*SETS, "cost"]))
    parser.add_argument("--metrics", default=",".join(TABLE))
    arguments = parser.parse_args()
    folder, names = arguments.keep or Path(mkdtemp()), arguments.metrics.split(",")
    folder.mkdir(exist_ok=True)

    def options(keys: list[str]) -> MetricOptions:
        return MetricOptions(classifier=arguments.classifier, clip_model=GIST_MODEL)

    def values_of(texts: list[Prediction], keys: list[str]) -> dict[str, object]:
        return dict(measure(texts, keys, options(keys)).values)

    table: dict[str, dict[str, str]] = {}
    differences = []
    for name in (name for name in arguments.sets.split(",") if name != "cost"):
        texts, columns = SETS[name](arguments.data)
        values = {"words": np.array([len(text.text.string.split()) for text in texts], float)}
        for keys in groups(names, texts[0]):
            values |= kept(folder / f"{name}-{keys[0]}.json", partial(values_of, texts, keys))
        values |= {"FLEUR": fleur(arguments.data, texts)} if name.startswith("flickr") else {}
        for title, column in columns.items():
            found = cache(lambda key, column=column, values=values: resampled(column, values[key]))
            table[title] = {key: cell(found(key)) for key in values}
            for first, second in (
                ("faithfulness", "FLEUR"),
                ("ref_faithfulness", "embedding_similarity"),
                ("claim_f1", "cider"),
            ):
                if first in values and second in values:
                    lead = found(first) - found(second)
                    low, high = np.quantile(lead[1:], (0.025, 0.975))
                    differences.append(f"{title}: {first} less {second} is {lead[0]:+.3f} [{low:+.3f}, {high:+.3f}]")
            fewer = {key: int(np.isfinite(own).sum()) for key, own in values.items() if np.isnan(own).any()}
        differences.append(f"{name} has {len(texts):,} texts. Defined for fewer: {fewer}")
    if "cost" in arguments.sets:
        texts, table["Seconds"] = flickr_sample(arguments.data)[0], {}
        for keys in groups(names, texts[0]):
            timed = kept(folder / f"cost-{keys[0]}.json", partial(cost, keys, texts, options))
            table["Seconds"] |= {key: f"{float(f'{value:.2g}'):,g}" for key, value in timed.items()}
    print(f"| Metric | {' | '.join(table)} |\n|---|{'---:|' * len(table)}")
    for key in dict.fromkeys(key for cells in table.values() for key in cells):
        print(f"| `{key}` | {' | '.join(cells.get(key, '') for cells in table.values())} |")
    print("", *differences, sep="\n")


if __name__ == "__main__":
    main()
