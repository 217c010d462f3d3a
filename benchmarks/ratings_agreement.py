"""How each metric agrees with people, as the Markdown table of docs/ratings-results.md.

python benchmarks/ratings_agreement.py DATA CLASSIFIER
"""

import argparse
from functools import partial
from pathlib import Path

from tellmore.discourse import TEXT_MEASURES
from tellmore.ratings import Layout, MetricOptions, correlate
from tellmore.ratings.analysis.correlation import Correlation

WITHOUT_REFERENCES = ["distinct_2", "self_bleu", "repeated_sentences", "text_purpose", "new_mention_rate"]
TEXT = ["bleu_1", "bleu_4", "meteor", "rouge_l", "cider", "wmd", "embedding_similarity", "length_ratio"]
WITHOUT_IMAGES = [*TEXT, *WITHOUT_REFERENCES, "head_noun_dice", "order_agreement"]


def column(found: list[Correlation], criterion: str, coefficient: str) -> dict[str, str]:
    """Where a metric is undefined for over 5% of the pairs, the cell says how many are left."""
    own = {row.metric: row.coefficients for row in found if row.criterion == criterion}
    pairs = max(values.n for values in own.values())
    return {
        metric: "undefined"
        if values.undefined
        else f"{getattr(values, coefficient):.3f}" + (f" ({values.n:,})" if values.n < 0.95 * pairs else "")
        for metric, values in own.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds ratings and flickr8k/images")
    parser.add_argument("classifier", help="for text_purpose: a folder that `tellmore corpus stats` wrote")
    arguments = parser.parse_args()
    folder, images = arguments.data / "ratings", arguments.data / "flickr8k/images"
    metrics = list(dict.fromkeys([*WITHOUT_IMAGES, *TEXT_MEASURES]))
    run = partial(correlate, options=MetricOptions(classifier=arguments.classifier))
    flickr = run(folder / "flickr8k_expert.jsonl", metrics, per_rating=True, image_dir=images)
    thumb = run(folder / "thumb.jsonl", WITHOUT_IMAGES, references=[folder / "thumb_references.jsonl"])
    overall = Layout(criteria=["q_overall.postimg"])
    context = run(folder / "context_matters_sighted.csv", [*WITHOUT_REFERENCES, "copied"], overall)
    columns = {
        "Flickr8k": column(flickr.correlations, "rating", "kendall_c"),
        "THumB precision": column(thumb.pooled, "P", "pearson"),
        "THumB recall": column(thumb.pooled, "R", "pearson"),
        "THumB total": column(thumb.pooled, "human_score", "pearson"),
        "Context Matters": column(context.correlations, "q_overall.postimg", "pearson"),
    }
    print(f"| Metric | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for metric in (*metrics, "copied"):
        print(f"| `{metric}` | {' | '.join(cells.get(metric, '') for cells in columns.values())} |")


if __name__ == "__main__":
    main()
