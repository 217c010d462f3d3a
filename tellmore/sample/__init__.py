"""The built-in sample: synthetic rooms, with known objects and five-sentence descriptions."""

from collections.abc import Mapping
from pathlib import Path
from random import Random

from tellmore.records import Example, Text, read_examples, write_examples
from tellmore.runtime.errors import InputError
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import digest, new_file, user_path
from tellmore.sample.descriptions import describe
from tellmore.sample.drawing import draw
from tellmore.sample.scenes import random_scene

__all__ = ["write_sample"]

_SIZES = {"train": 1200, "validation": 60, "test": 100}
_DESCRIPTIONS = 2


def write_sample(folder: str | Path, sizes: Mapping[str, int] | None = None) -> Path:
    """Writes the synthetic sample of drawn rooms into `folder`, and returns the path of its examples file.

    The rooms are the same every time. `sizes` gives the number of rooms in each split.
    """
    folder = user_path(folder)
    if (folder / "examples.jsonl").exists() and not all(row.synthetic for row in read_examples(folder)):
        raise InputError(f"{folder / 'examples.jsonl'} holds other data, and would be replaced. Choose another folder")
    rooms = [(f"{split}-{number}", split) for split, size in (sizes or _SIZES).items() for number in range(size)]
    examples = []
    with progress("Drawing rooms", len(rooms)) as advance:
        for name, split in rooms:
            random = Random(name)
            scene = random_scene(random)
            image = folder / "images" / f"{name}-{digest(repr(scene))[:8]}.png"
            if not image.exists():
                with new_file(image) as draft:
                    draw(scene).save(draft, "PNG", compress_level=3)
            references = tuple(Text.of(describe(scene, random)) for _ in range(_DESCRIPTIONS))
            examples.append(Example(name, image, split, references=references, objects=scene.objects, synthetic=True))
            advance(1)
    write_examples(folder / "examples.jsonl", examples)
    return folder / "examples.jsonl"
