"""Feature extraction and linking, each run alone on files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tellmore.discourse import load_linker
from tellmore.errors import InputError
from tellmore.features import Skipped, extract_regions, require_images
from tellmore.records import in_split, read_examples, read_predictions
from tellmore.training.recipe import load_recipe


@dataclass(frozen=True)
class CachedFeatures:
    images: int
    regions: int
    folder: Path
    skipped: tuple[Skipped, ...]


def cache_features(
    data: str | Path,
    *,
    data_dir: str | Path | None = None,
    split: str | None = None,
    limit: int | None = None,
    recipe: str | Path = "relation-transformer",
    overrides: Sequence[str] = (),
    device: str | None = None,
) -> CachedFeatures:
    """Fills the cache with the regions that `recipe` trains on. Training and studies do this themselves if need be."""
    settings = load_recipe(recipe, overrides).regions
    pictures, skipped = require_images(in_split(read_examples(data, data_dir), split or "all", data), limit)
    regions = extract_regions(pictures, settings, device)
    return CachedFeatures(len(regions), sum(len(one.boxes) for one in regions), regions[0].cache.folder, tuple(skipped))


def link_file(
    path: str | Path, *, linker: str = "paper", embedding_model: str | None = None, device: str | None = None
) -> list[dict[str, object]]:
    """For each prediction row, its noun phrases and the indices of the row's `objects` that they name."""
    chosen, rows = load_linker(linker, embedding_model, device), read_predictions(path)
    for row in rows:
        if row.objects is None:
            raise InputError(f"{row.origin}: 'objects' is missing. An image with none has \"objects\": []")
    named = len({row.system for row in rows}) > 1
    linked = chosen.link([row.text for row in rows], [row.objects for row in rows])
    return [
        {"id": row.id, **({"system": row.system} if named else {}), "phrases": [link.to_json() for link in one.links]}
        for row, one in zip(rows, linked, strict=True)
    ]
