"""Peak resident memory of `features`, `train` and `generate` on N and on 10 N synthetic rooms. For Linux.

    python benchmarks/memory.py [N]

The backbone and the model are tiny, so that this takes minutes. The features have the paper's size, 36 x 2,048 an
image, so holding them would show. Each command is a process of its own, on the CPU.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from scale import GROWTH, TELLMORE, measure

GRID, WIDTH = 6, 2048


def prepare(folder: Path, sizes: list[int]) -> None:
    from transformers import ViTConfig, ViTImageProcessor, ViTModel

    from tellmore.sample import write_sample

    config = ViTConfig(hidden_size=WIDTH, num_hidden_layers=0, num_attention_heads=1, image_size=48, patch_size=8)
    ViTModel(config, add_pooling_layer=False).save_pretrained(folder / "backbone")
    ViTImageProcessor().save_pretrained(folder / "backbone")
    for size in sizes:
        splits = {"train": size - size // 10, "validation": size // 10}
        write_sample(folder, splits).rename(folder / f"{size}.jsonl")


def peaks_of(folder: Path, size: int) -> dict[str, float]:
    """Each command's peak memory, in megabytes."""
    data, run = ["--data", str(folder / f"{size}.jsonl")], str(folder / f"run-{size}")
    regions = [f"backbone={folder / 'backbone'}", "backbone_size=48", f"grid={GRID}", "given_boxes=false"]
    recipe = ["--recipe", "relation-transformer-tiny", *(f"regions.{setting}" for setting in regions)]
    model = ["model.hidden_size=16", "model.intermediate_size=16", "model.max_text_length=16"]
    commands = {
        "features": [*data, *recipe],
        "train": [*data, *recipe, *model, "epochs=1", "--out", run],
        "generate": [*data, "--model", run, "--split", "all", "--decoders", "g,b2", "--out", f"{run}-texts"],
    }
    cache = {"TELLMORE_CACHE": str(folder / f"cache-{size}")}
    return {name: measure([*TELLMORE, name, *arguments], cache).megabytes for name, arguments in commands.items()}


def main(size: int = 300) -> None:
    sizes = [size, GROWTH * size]
    with tempfile.TemporaryDirectory() as scratch:
        with ProcessPoolExecutor(1) as other:  # a command's peak begins at this process's, which must stay small
            other.submit(prepare, Path(scratch), sizes).result()
        few, many = (peaks_of(Path(scratch), images) for images in sizes)
    print(f"| Command | {sizes[0]:,} images | {sizes[1]:,} images | Ratio | Growth an image |\n|---|---|---|---|---|")
    for name in few:
        growth = (many[name] - few[name]) / (sizes[1] - sizes[0]) * 1e3
        peaks = f"{few[name]:,.0f} MB | {many[name]:,.0f} MB"
        print(f"| `{name}` | {peaks} | {many[name] / few[name]:.2f} | {growth:.0f} KB |")
    print(f"\nAn image's features are {GRID**2 * WIDTH * 2 / 1e3:.0f} KB on disk.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
