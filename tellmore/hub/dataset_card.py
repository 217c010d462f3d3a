"""The card of a published data set: how to load it, its real sizes, and for a named set that set's own card."""

import re
from collections.abc import Mapping

from modeling_relation_transformer.cards import REPO, Card, split_readme, table
from tellmore.hub.parquet import SplitSize
from tellmore.registration.dataset_builders import builder_card

CONFIG_FOLDERS = {"default": "data", "text": "text"}
_EXAMPLE_FIELDS = table(
    ["Field", "Content"],
    [
        ("`id`", "The example's id, as a string"),
        ("`image`", "The picture, or None"),
        ("`context`", "The text around the picture, or None"),
        ("`references`", "The texts about the picture"),
        ("`sentences`", "For each of those texts, its sentences"),
        ("`objects`", "Each with a `label`, a `score` and a `box` (x1, y1, x2, y2 in 0..1); None where nobody looked"),
        ("`synthetic`", "Whether a program made the example"),
    ],
)
_UNKNOWN_TERMS = (
    "## Licence and biases\n\ntellmore cannot tell under what terms these texts and images may be used, or what biases "
    "they have. Unless the publisher states a licence, assume that none is given."
)


def dataset_card(name: str | None, sizes: Mapping[str, SplitSize], *, is_original: bool, synthetic: bool) -> Card:
    """`name` is the data set whose layout the rows have. Unless `is_original`, only its fields are described."""
    metadata, own = split_readme(builder_card(name).read_text(encoding="utf-8")) if name else ({}, "")
    sections = {part.partition("\n")[0]: part.strip() for part in re.split(r"^(?=## )", own.strip(), flags=re.M)}
    if name and is_original:
        parts = list((sections | {"## Loading": _loading(sizes)}).values())
    else:
        metadata = {"task_categories": ["image-to-text"]}
        about = "Images with texts about them, published with tellmore." + " **The data is synthetic.**" * synthetic
        fields = sections.get("## Fields", f"## Fields\n\n{_EXAMPLE_FIELDS}")
        parts = [f"# {REPO}\n\n{about}", _loading(sizes), fields, _UNKNOWN_TERMS]
    configs = [
        {"config_name": config, "data_files": [{"split": split, "path": f"{place}/{split}-*"} for split in sizes]}
        for config, place in CONFIG_FOLDERS.items()
    ]
    facts = {"configs": configs, "dataset_info": None}  # sizes from an earlier upload would fail the load
    return Card({"data set": "\n\n".join(parts)}, facts, metadata, ["tellmore", *["synthetic"] * synthetic])


def _loading(sizes: Mapping[str, SplitSize]) -> str:
    rows = ((f"`{split}`", f"{size.rows:,}", f"{size.images:,}") for split, size in sizes.items())
    lacking = any(size.images < size.rows for size in sizes.values())
    return f"""## Loading

```python
from datasets import load_dataset

data = load_dataset("{REPO}")
texts = load_dataset("{REPO}", "text")  # without the image column
```

{table(["Split", "Rows", "With an image"], rows)}

{"In the other rows `image` is None: this copy does not include those pictures." * lacking}""".strip()
