"""The data and the model of a study that was given neither."""

import logging
from pathlib import Path

from tellmore.backends.endpoint import ModelLike
from tellmore.records import read_examples
from tellmore.runtime.processes import one_at_a_time, training_alone
from tellmore.sample import write_sample

_RECIPE = "relation-transformer-tiny"
_SIZES = {"train": 640, "validation": 24, "test": 60}
_OVERRIDES = (
    *("epochs=7", "learning_rate=4e-3", "regions.backbone_size=128"),
    *("model.decoder_layers=1", "model.normalise_regions=true", "model.feature_dropout=0"),
)
# A folder from the first release has all of the sample's rooms, and its run resumes only with its own settings.
_ALL_ROOMS, _OVERRIDES_FOR_ALL = 1360, ("epochs=10", "batch_size=16")
_log = logging.getLogger(__name__)


def prepare_sample(out: Path, work: Path, models: list[ModelLike], device: str | None) -> tuple[Path, list[ModelLike]]:
    """Draws the rooms, and trains a model unless there is one. One process does so, for the same model with any number.

    The paths go into the results, so they start with `out` as the user spelt it.
    """
    _log.info("No --data was given, so this study uses the built-in synthetic rooms")
    with one_at_a_time(work / "sample.lock"), training_alone():
        data = out / "sample" / "examples.jsonl"
        has_all = data.is_file() and len(read_examples(data)) == _ALL_ROOMS
        write_sample(data.parent, None if has_all else _SIZES)
        if not models:
            from tellmore.training import train

            overrides = _OVERRIDES_FOR_ALL if has_all else _OVERRIDES
            run = train(_RECIPE, data, out / "model", overrides=overrides, device=device)
            models = [out / "model" / run.checkpoint.name]
    return data, models
