"""The splits that a run drew for data without any. They are kept with its checkpoint, for later studies."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tellmore.records.fields import SPLITS
from tellmore.records.files.text_files import read_json
from tellmore.records.splits import seeded_splits
from tellmore.records.types import Example
from tellmore.runtime.errors import InputError
from tellmore.runtime.offline import cached_if_unreachable
from tellmore.runtime.storage import file_digest, user_path

FORMAT = 1
FILE = "splits.json"
_DIGEST_LENGTH = 16


def splits_record(examples: Sequence[Example], seed: int) -> dict[str, Any]:
    """For each split, its ids with a digest of their image or regions, by which the data is known again."""
    rows = [(example, content) for example in examples if (content := _content(example))]
    splits = {split: {example.id: content for example, content in rows if example.split == split} for split in SPLITS}
    return {"format": FORMAT, "seed": seed, "splits": splits}


def splits_as_trained(
    model: str | Path, examples: Sequence[Example], added: str | None = "test"
) -> list[Example] | None:
    """The examples in the splits that `model`'s run drew, or None if it drew none or was trained on other data.

    An image that has been added since is `test`, as the model never saw it. With `added=None` its split is drawn.
    """
    if (path := record_of(model)) is None:
        return None
    record = read_json(path)
    try:
        rows = {(identity, content): split for split in SPLITS for identity, content in record["splits"][split].items()}
        seed = int(record["seed"]) if record["format"] == FORMAT else None
    except (KeyError, TypeError, AttributeError, ValueError):
        seed = None
    if seed is None:
        raise InputError(f"{path}: not a record of splits that this version of tellmore can read")
    renamed = {content: split for (_, content), split in reversed(rows.items())}  # of two, `train` counts
    contents = [_content(example) for example in examples]
    if not any(content in renamed for content in contents):
        return None
    return [
        replace(example, split=rows.get((example.id, content)) or renamed.get(content, added or example.split))
        if content
        else example
        for example, content in zip(seeded_splits(examples, seed), contents, strict=True)
    ]


def record_of(model: str | Path) -> Path | None:
    if (folder := user_path(model)).exists():
        return next((path for path in (folder / FILE, folder / "best" / FILE) if path.is_file()), None)
    from huggingface_hub import hf_hub_download

    try:
        with cached_if_unreachable(str(model)):
            return Path(hf_hub_download(str(model), FILE))
    except (OSError, ValueError):  # a model without a record; a name that is wrong fails when it is loaded
        return None


def _content(example: Example) -> str | None:
    if example.regions:
        return example.regions.digest[:_DIGEST_LENGTH]
    try:
        return file_digest(example.image)[:_DIGEST_LENGTH] if example.image else None
    except OSError:
        return None
