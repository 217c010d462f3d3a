"""What to read, and how: the value that every job takes as `data`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from tellmore.runtime.storage import user_path


@dataclass(frozen=True)
class Columns:
    """Names of columns, or of JSON keys, where they are not the usual ones. Each of `prediction` is one system."""

    prediction: Sequence[str] = ()
    reference: Sequence[str] = ()
    id: str | None = None
    system: str | None = None
    context: str | None = None
    image: str | None = None
    split: str | None = None

    def __post_init__(self) -> None:
        for part in ("prediction", "reference"):
            names = getattr(self, part)
            object.__setattr__(self, part, (names,) if isinstance(names, str) else tuple(dict.fromkeys(names)))

    @property
    def names(self) -> list[str]:
        """The column names that a file of examples must have."""
        return [name for name in (*self.reference, self.id, self.context, self.image, self.split) if name]


@dataclass(frozen=True)
class Data:
    """A source of examples with what it takes to read it. It goes wherever a path or a name does.

        train("relation-transformer", Data("photos.csv", Columns(image="Foto", reference="Text")), "runs/mine")

    Args:
        source: A file, a folder, a data set's name, a `datasets` object, or rows as dicts.
        columns: The columns that do not have a usual name.
        regions: Files of precomputed regions, or folders of them, to use in place of the images.
        config: Which configuration of a `datasets` name.
        split_seed: Draws the splits of data that has none.
        name: What messages and records call a source that is no path.
        data_dir: The folder of a named data set. For other sources, the folder where image paths start.
    """

    source: Any
    columns: Columns = field(default_factory=Columns)
    regions: Sequence[Path] = ()
    config: str | None = None
    split_seed: int = 0
    name: str | None = None
    data_dir: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        regions = [self.regions] if isinstance(self.regions, str | os.PathLike) else self.regions
        object.__setattr__(self, "regions", tuple(map(Path, regions)))

    @classmethod
    def of(cls, data: "DataLike", data_dir: str | os.PathLike[str] | None = None) -> "Data":
        """Wrap any source in a `Data`. A `data_dir` that is given replaces the source's own."""
        data = data if isinstance(data, Data) else cls(data)
        return replace(data, data_dir=data_dir) if data_dir else data

    @property
    def folder(self) -> Path | None:
        """`data_dir` as a path, with `~` expanded."""
        return user_path(self.data_dir) if self.data_dir else None

    @property
    def path(self) -> Path | None:
        """The source as a path, or None if it is an object in memory."""
        return user_path(self.source) if isinstance(self.source, str | os.PathLike) else None

    def __str__(self) -> str:
        if self.path is not None:
            return os.fspath(self.source)
        own = getattr(getattr(self.source, "info", None), "dataset_name", None)
        return self.name or own or type(self.source).__name__

    def record(self) -> dict[str, Any]:
        """For the settings of a result: the source, and the choices that are not the default."""
        chosen = {
            "columns": {part: names for part, names in asdict(self.columns).items() if names},
            "region_files": [str(path) for path in self.regions],
            "data_config": self.config,
            "split_seed": self.split_seed,
        }
        return {"data": str(self), **{key: value for key, value in chosen.items() if value}}


DataLike: TypeAlias = str | os.PathLike[str] | Data | Iterable[Any]
