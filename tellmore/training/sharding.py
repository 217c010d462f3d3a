"""Training with FSDP: each process keeps only its share of the trained weights, their gradients and Adam's state.

The shards belong to a copy of the model. The model itself stays whole, to encode images, validate and be saved.
"""

from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
import torch.distributed.checkpoint as checkpoints
from torch import Tensor
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

from tellmore.runtime.errors import InputError
from tellmore.training.optimization import Optimization

_FOLDER = "shards"
_TRAINED_ONLY = StateDictOptions(ignore_frozen_params=True, strict=False)


class ShardedOptimization(Optimization):
    """Saves the shards of the weights and of Adam's state in a folder of their own, to resume from."""

    def gather(self) -> None:
        with torch.no_grad():
            for whole, shard in zip(self.parameters, self.stepped, strict=True):
                whole.copy_(_whole(shard))

    def _distribute(self, model: Any) -> tuple[Any, Any]:
        accelerator = self.accelerator
        if accelerator.num_processes == 1:
            raise InputError("model.fsdp needs several processes: accelerate launch --multi_gpu train.py ...")
        if accelerator.scaler:
            raise InputError("model.fsdp needs mixed_precision=bf16 or no")
        frozen = {weight for weight in model.parameters() if not weight.requires_grad}
        self.trained = deepcopy(model, {id(weight): weight for weight in frozen})
        mesh = init_device_mesh(accelerator.device.type, (accelerator.num_processes,))
        layers = [
            layer
            for layer in self.trained.get_decoder().modules()
            if type(layer).__name__ in (model._no_split_modules or ())
        ]
        for module in (*layers, self.trained):
            fully_shard(module, mesh=mesh, ignored_params=frozen)
        self.stepped = [weight for weight in self.trained.parameters() if weight.requires_grad]
        accelerator.register_save_state_pre_hook(lambda _models, _weights, folder: self._save(Path(folder) / _FOLDER))
        accelerator.register_load_state_pre_hook(lambda _models, folder: self._load(Path(folder) / _FOLDER))
        return self.trained, self._adam()

    def _gradient_norm(self) -> Tensor:
        return _whole(super()._gradient_norm())

    def _parts(self, own: int, everyones: int) -> int:
        """Each forward pass gathers weights from all processes, so all must make as many."""
        return super()._parts(max(everyones // self.accelerator.num_processes, 1), everyones)

    def _state(self) -> dict[str, Any]:
        weights, moments = get_state_dict(self.trained, self.optimizer, options=_TRAINED_ONLY)
        return {"model_state_dict": weights, "optim_state_dict": moments}

    def _save(self, folder: Path) -> None:
        checkpoints.save(self._state(), checkpoint_id=folder)

    def _load(self, folder: Path) -> None:
        checkpoints.load(state := self._state(), checkpoint_id=folder)
        set_state_dict(self.trained, self.optimizer, **state, options=_TRAINED_ONLY)
        self.gather()


def _whole(shard: Any) -> Tensor:
    return shard.full_tensor()
