"""Feature extraction, run alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tellmore.features import Skipped, require_inputs, stored_regions
from tellmore.records import Data, DataLike
from tellmore.runtime.devices import on_device
from tellmore.runtime.pretrained import remembered_revisions
from tellmore.study.selection import read_selection
from tellmore.training.recipe import load_recipe


@dataclass(frozen=True)
class CachedFeatures:
    images: int
    regions: int
    folder: Path
    skipped: tuple[Skipped, ...]


@remembered_revisions()
def cache_features(
    data: DataLike,
    *,
    data_dir: str | Path | None = None,
    split: str | None = None,
    limit: int | None = None,
    recipe: str | Path = "relation-transformer",
    overrides: Sequence[str] = (),
    device: str | None = None,
) -> CachedFeatures:
    """Fills the cache with the features that `recipe` trains on. Training and studies do this themselves if need be.

    Precomputed regions are checked, and stay where they are. Under a launcher the processes share the work.
    """
    settings = load_recipe(recipe, overrides)
    pictures, skipped = require_inputs(read_selection(Data.of(data, data_dir), split or "all", limit).examples, limit)
    if row := pictures[0].example.regions:
        count = sum(len(regions.boxes) for regions in stored_regions(pictures))
        return CachedFeatures(len(pictures), count, row.file.path.parent, tuple(skipped))
    with on_device(device):
        regions = settings.extract(pictures)
    return CachedFeatures(
        len(regions), sum(len(region.boxes) for region in regions), regions[0].cache.folder, tuple(skipped)
    )
