"""Published checkpoints of the object relation transformer and of OSCAR, as tellmore's own."""

from pathlib import Path

from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import new_folder, user_path
from tellmore.training.checkpoint import save_checkpoint, write_errors_named
from tellmore.training.conversion.oscar import is_oscar, oscar_checkpoint
from tellmore.training.conversion.relation_transformer import relation_checkpoint
from tellmore.training.conversion.weights import read_weights

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def convert(weights: str | Path, out: str | Path, vocabulary: str | Path | None = None) -> Path:
    """Writes published weights, or those in a folder, to the new folder `out`. No pickled code is run.

    `vocabulary` is the relation transformer's JSON file that holds `ix_to_word`, or OSCAR's `vocab.txt`, which is also
    looked for beside the weights. Without it, each word is named by its number.
    """
    weights, out = user_path(weights), user_path(out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is there already and is not an empty folder. Choose another --out")
    if weights.is_dir():
        if not (found := [weights / name for name in _WEIGHT_FILES if (weights / name).is_file()]):
            raise InputError(f"{weights}: it holds neither {' nor '.join(_WEIGHT_FILES)}. Name the file of weights")
        weights = found[0]
    published = read_weights(weights)
    checkpoint = oscar_checkpoint if is_oscar(published) else relation_checkpoint
    model, processor = checkpoint(published, weights, None if vocabulary is None else user_path(vocabulary))
    with write_errors_named(out, "Free some space, or choose another --out"), new_folder(out.resolve()) as draft:
        save_checkpoint(model, processor, draft)
    return out
