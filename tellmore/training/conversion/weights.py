"""Reads another project's weights, renames them, and loads them into one of our models."""

import pickle
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from tellmore.runtime.errors import InputError, some_of


def read_weights(path: Path) -> dict[str, Tensor]:
    """Reads a state dict from a safetensors or PyTorch file, in fp32."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        weights = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(f"{path}: this is not a file of tensors alone, and pickled code is never run") from error
    except (SafetensorError, RuntimeError, EOFError, ValueError, KeyError, IndexError, OSError) as error:
        raise InputError(f"{path}: the file is damaged, or is neither a PyTorch nor a safetensors file") from error
    if not isinstance(weights, dict) or not all(isinstance(value, Tensor) for value in weights.values()):
        raise InputError(f"{path}: expected a state dict, which maps names to tensors")
    return {str(name).removeprefix("module."): value.float() for name, value in weights.items()}


def renamed(name: str, rules: Iterable[tuple[str, str]]) -> str:
    """Applies each regular expression's replacement in turn."""
    for pattern, replacement in rules:
        name = re.sub(pattern, replacement, name)
    return name


def count_layers(names: Iterable[str], prefix: str) -> int:
    return len({name.removeprefix(prefix).partition(".")[0] for name in names if name.startswith(prefix)})


def load_strictly(model: nn.Module, weights: Mapping[str, Tensor], path: Path) -> None:
    """Loads the weights into the model. Missing, unexpected and misshapen ones are named in an `InputError`."""
    expected = {name: value.shape for name, value in model.state_dict().items()}
    shapes = {name: value.shape for name, value in weights.items()}
    faults = {
        "lacks": [name for name in expected if name not in weights],
        "has weights with no place here:": [name for name in weights if name not in expected],
        "has the wrong shape for": [name for name, shape in shapes.items() if expected.get(name, shape) != shape],
    }
    if causes := [f"{fault} {some_of(names)}" for fault, names in faults.items() if names]:
        raise InputError(f"{path}: the checkpoint {'; and '.join(causes)}")
    model.load_state_dict(weights)
