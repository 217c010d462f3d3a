"""Loads the checkpoint that fine-tuning starts from."""

from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from modeling_relation_transformer.completeness import load_complete
from modeling_relation_transformer.sharing import SharedProcessorMixin
from tellmore.backends.adapters import Adapter, weights_revision
from tellmore.backends.models import model_source
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import loading


@dataclass(frozen=True)
class Checkpoint:
    """A saved model and processor, by folder or Hub name."""

    name: str

    @classmethod
    def named(cls, name: str) -> "Checkpoint":
        """Finds the checkpoint for a checkpoint's folder, a run's folder or a Hub name."""
        return cls(model_source(name))

    def family(self) -> str:
        """The `model_type` of the model, or of the one that it adapts."""
        with loading(self.name, "checkpoint"):
            adapter = Adapter.at(self.name)
            return AutoConfig.from_pretrained(
                adapter.base if adapter else self.name, trust_remote_code=False
            ).model_type

    def revision(self) -> str:
        return weights_revision(self.name)

    def processor(self) -> Any:
        with loading(self.name, "checkpoint"):
            processor = AutoProcessor.from_pretrained(self.name, trust_remote_code=False)
        if not isinstance(processor, SharedProcessorMixin):
            raise InputError(f"{self.name}: there is no processor. Save it into this folder with save_pretrained")
        return processor

    def model(self, **changes: Any) -> Any:
        """Loads the model in fp32, with `changes` to its config."""
        with loading(self.name, "checkpoint"):
            model = load_complete(AutoModelForImageTextToText, self.name, dtype=torch.float32, **changes)
        vars(model.config).pop("auto_map", None)  # a published checkpoint's code is not saved with ours
        return model
