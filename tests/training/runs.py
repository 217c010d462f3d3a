"""Reading what a training run left."""

import json

import torch
from safetensors.torch import load_file


def weights(run, checkpoint="last"):
    (file,) = (run / checkpoint).glob("*model.safetensors")
    return load_file(file)


def summary(run):
    return json.loads((run / "training.json").read_text())


def assert_same_weights(one, other, tolerance=0.0):
    for checkpoint in ("last", "best"):
        torch.testing.assert_close(weights(one, checkpoint), weights(other, checkpoint), rtol=0, atol=tolerance)


def stop_before(step, monkeypatch):
    """Interrupts the next run that has taken so many steps, once."""
    from tellmore.training.loop import Loop

    original = Loop._step

    def interrupted(loop, images, state):
        if state.step == step:
            monkeypatch.setattr(Loop, "_step", original)
            raise KeyboardInterrupt
        original(loop, images, state)

    monkeypatch.setattr(Loop, "_step", interrupted)
