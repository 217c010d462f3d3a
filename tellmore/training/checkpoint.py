"""Loading the checkpoint that fine-tuning starts from, and saving a model as a checkpoint."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from modeling_relation_transformer.completeness import load_complete
from modeling_relation_transformer.sharing import SharedProcessorMixin
from tellmore.backends.models import model_source
from tellmore.runtime.errors import InputError, first_line
from tellmore.runtime.pretrained import loading, quiet_libraries, revision


@dataclass(frozen=True)
class Checkpoint:
    name: str

    @classmethod
    def named(cls, name: str) -> "Checkpoint":
        """A checkpoint's folder, a run's folder or a Hub name."""
        return cls(model_source(name))

    def family(self) -> str:
        with loading(self.name, "checkpoint"):
            return AutoConfig.from_pretrained(self.name, trust_remote_code=False).model_type

    def revision(self) -> str:
        return revision(self.name)

    def processor(self) -> Any:
        with loading(self.name, "checkpoint"):
            processor = AutoProcessor.from_pretrained(self.name, trust_remote_code=False)
        if not isinstance(processor, SharedProcessorMixin):
            raise InputError(f"{self.name}: there is no processor. Save it into this folder with save_pretrained")
        return processor

    def model(self, **changes: Any) -> Any:
        """`changes` are to its config."""
        with loading(self.name, "checkpoint"):
            model = load_complete(AutoModelForImageTextToText, self.name, dtype=torch.float32, **changes)
        vars(model.config).pop("auto_map", None)  # a published checkpoint's code is not saved with ours
        return model


def save_checkpoint(model: Any, processor: Any, folder: Path) -> None:
    """Saves a model and its processor into a newly made folder, with the permissions that the umask gives new files."""
    with quiet_libraries():
        model.save_pretrained(folder)
        processor.save_pretrained(folder)
    # safetensors makes its files private. Reading the umask would mean changing it, so the folder's mode stands in.
    mode = folder.stat().st_mode & 0o666
    for file in filter(Path.is_file, folder.rglob("*")):
        with suppress(OSError):  # some file systems have no permissions
            file.chmod(mode)


@contextmanager
def write_errors_named(target: Path, advice: str) -> Iterator[None]:
    """Turns a failed write into an `InputError` that names `target`, with `advice` if the disk may be full.

    A full disk is a `RuntimeError` in torch, a `SafetensorError` in safetensors and a bare `Exception` in tokenizers.
    """
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError | RuntimeError | SafetensorError) and type(error) is not Exception:
            raise
        message = f"{target} cannot be written ({getattr(error, 'strerror', None) or first_line(error)})"
        may_be_full = getattr(error, "errno", None) in (None, errno.ENOSPC, errno.EDQUOT)
        raise InputError(f"{message}. Is the disk full? {advice}" if may_be_full else message) from error
