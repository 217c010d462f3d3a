"""Converts published checkpoints of the object relation transformer and of OSCAR into tellmore's format."""

from pathlib import Path

from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import quiet_libraries
from tellmore.runtime.storage import new_folder, user_path
from tellmore.training.conversion.oscar import oscar_checkpoint
from tellmore.training.conversion.relation_transformer import relation_checkpoint
from tellmore.training.conversion.weights import read_weights

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def convert(weights: str | Path, out: str | Path, vocabulary: str | Path | None = None) -> Path:
    """Converts a published relation transformer or OSCAR into a checkpoint in the new folder `out`.

    `weights` is a file or its folder. No pickled code is run.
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
    checkpoint = oscar_checkpoint if any(name.startswith("bert.") for name in published) else relation_checkpoint
    model, processor = checkpoint(published, weights, None if vocabulary is None else user_path(vocabulary))
    with new_folder(out.resolve()) as draft, quiet_libraries():
        model.save_pretrained(draft)
        processor.save_pretrained(draft)
    return out
