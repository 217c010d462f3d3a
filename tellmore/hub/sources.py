"""Whether a name is something that can be published. It imports no large library."""

from pathlib import Path

from tellmore.registration.dataset_builders import DATASET_NAMES
from tellmore.registration.metric_modules import metric_scripts
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path


def check_known(source: str, data_dir: str | Path | None) -> None:
    """Refuses what is neither a path, nor the name of a data set or a metric."""
    is_named = source.lower().replace("-", "_") in DATASET_NAMES or source in metric_scripts()
    if not (is_named or data_dir or user_path(source).exists()):
        raise InputError(
            f"{source}: no such file or folder. It is not a data set ({', '.join(DATASET_NAMES)}) "
            f"or a metric ({', '.join(metric_scripts())}) either"
        )
