"""A training step of the paper-size relation transformer, beside the same step in fp32 with default Adam.

    python benchmarks/training_speed.py [paragraphs] [captions] [--device cuda] [--batch-size 64] [--quick]

The plain step is the same model's padded `forward()`, with PyTorch's dropout and `torch.optim.Adam`'s defaults. Ours
is the step of `tellmore train`. Both make their batches from the same synthetic regions and texts, whose lengths
follow those of Tell-me-more's paragraphs and Flickr8k's captions. `--quick` only shows that it runs, on a small model.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import send_to_device
from timing import Clock, add_hardware_options

import modeling_relation_transformer as ours
from modeling_relation_transformer import dropout, modeling_relation_transformer
from modeling_relation_transformer.kernels import has_bf16
from tellmore.records import Example, Text
from tellmore.runtime.devices import on_device
from tellmore.training.families.base import Step
from tellmore.training.families.relation_transformer import RegionBatches
from tellmore.training.objectives import CrossEntropy
from tellmore.training.optimization import Optimization
from tellmore.training.recipe import load_recipe

WORDS, REGIONS, RATE = 3000, 36, 1e-5
# Texts of an image, and the mean and deviation of the logarithm of a text's tokens in the training split.
KINDS = {"paragraphs": (1, 3.93, 0.37), "captions": (5, 2.50, 0.30)}
SMALL = ["model.hidden_size=64", "model.intermediate_size=128", "model.encoder_layers=1", "model.decoder_layers=1"]


def make_batches(kind: str, recipe: Any, count: int) -> RegionBatches:
    (texts, mean, deviation), random = KINDS[kind], np.random.default_rng(0)
    words, pictures, regions = np.array([f"w{number}" for number in range(WORDS - 4)]), [], []
    for number in range(count * recipe.batch_size):
        lengths = random.lognormal(mean, deviation, texts).round().astype(int)
        references = tuple(Text(" ".join(random.choice(words, length - 1))) for length in lengths)
        pictures.append(SimpleNamespace(example=Example(str(number), references=references)))
        boxes = np.sort(random.random((REGIONS, 2, 2)), axis=1).reshape(REGIONS, 4)
        regions.append(SimpleNamespace(features=random.random((REGIONS, 2048)).astype(np.float16), boxes=boxes))
    processor = ours.RelationTransformerProcessor(ours.train_word_tokenizer(words), "external")
    return RegionBatches(recipe, pictures, regions, processor)


def make_model(recipe: Any, device: torch.device) -> Any:
    torch.manual_seed(0)
    return ours.RelationTransformerForConditionalGeneration(recipe.model.config(vocab_size=WORDS)).to(device).train()


def plain_steps(model: Any, optimizer: Any, batches: RegionBatches, steps: Sequence[Step], share: bool) -> float:
    """Takes the baseline's steps. With `share`, an image is encoded once, and otherwise once for each text."""
    with (
        patch.object(dropout, "has_cheap_masks", lambda _: False),
        patch.object(modeling_relation_transformer, "has_cheap_masks", lambda _: False),
    ):
        for step in steps:
            arguments = send_to_device(batches.arguments(step.images, step) | {"loss_only": False}, model.device)
            if not share:
                index = arguments.pop("image_index")
                arguments |= {name: arguments[name][index] for name in ("region_features", "boxes", "region_mask")}
            (loss := model(**arguments).loss).backward()
            optimizer.step()
            optimizer.zero_grad()
            value = loss.item()
    return value


def our_steps(recipe: Any, batches: RegionBatches, steps: Sequence[Step], device: torch.device, precision: str) -> Any:
    def run() -> float:
        AcceleratorState._shared_state["_mixed_precision"] = precision  # all accelerators of a process share it
        last = [optimization.step(step, RATE) for step in steps][-1]
        return last.total / last.count

    AcceleratorState._reset_state(reset_partial_state=True)
    accelerator = Accelerator(mixed_precision=precision, cpu=device.type == "cpu")
    with on_device(str(device)):
        optimization = Optimization(recipe, accelerator, make_model(recipe, device), CrossEntropy(batches))
    return run


def compare(kind: str, recipe: Any, clock: Clock) -> None:
    count, rounds = (2, 2) if clock.device.type == "cpu" else (20, 4)
    batches = make_batches(kind, recipe, count)
    steps = [Step(number, images) for number, images in enumerate(batches.of_epoch(0))]
    model = make_model(recipe, clock.device)
    plain = partial(plain_steps, model, torch.optim.Adam(model.parameters(), RATE), batches, steps)
    works: dict[str, Callable[[], float]] = {"plain fp32": partial(plain, share=True)}
    if KINDS[kind][0] > 1:
        works["plain fp32, an image encoded for each text"] = partial(plain, share=False)
    works["tellmore, fp32"] = our_steps(recipe, batches, steps, clock.device, "no")
    if has_bf16(clock.device):
        works["tellmore, bf16"] = our_steps(recipe, batches, steps, clock.device, "bf16")
    seconds, losses = clock.race(works, rounds)

    labels = [batches.labels(step.images) for step in steps]
    tokens, positions = sum(map(batches.loss_tokens, labels)), sum(map(torch.numel, labels))
    print(f"{kind}: {recipe.batch_size} images, {tokens / count:.0f} tokens and {1 - tokens / positions:.0%} padding")
    for name, time in seconds.items():
        print(f"  {name}: {time / count:.3f} s a step, {seconds['plain fp32'] / time:.2f}x, loss {losses[name]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help="paragraphs, captions, or by default both")
    parser.add_argument("--batch-size", type=int, default=15, help="Images in a step. The paper has 15.")
    parser.add_argument("--quick", action="store_true")
    add_hardware_options(parser)
    arguments = parser.parse_args()
    print(clock := Clock(arguments.device, arguments.threads))
    recipe = load_recipe("relation-transformer", [f"batch_size={arguments.batch_size}", *SMALL * arguments.quick])
    for kind in arguments.kinds or KINDS:
        compare(kind, recipe, clock)


if __name__ == "__main__":
    main()
