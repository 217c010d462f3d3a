"""A synthetic corpus, and a grid that trains on it in a second."""

import json

import yaml
from PIL import Image

ANIMALS = ["dog", "cat", "owl", "fox", "elk", "bee", "ant", "eel", "yak", "hen", "ram", "cod", "emu", "jay"]


def write_corpus(folder):
    """In Concadia's layout. Every other caption shares no word with its description."""
    records = []
    (folder / "resized").mkdir(parents=True)
    for number, animal in enumerate(ANIMALS):
        Image.new("RGB", (32, 32), (18 * number, 0, 0)).save(folder / "resized" / f"{number}.png")
        texts = {"description": f"A red {animal}", "caption": f"red {animal} here" if number % 2 else f"Seen {number}"}
        split = "train" if number < 6 else "val" if number < 10 else "test"
        records.append({"filename": f"{number}.png", "split": split, **texts, "context": f"On {animal}s. " * number})
    (folder / "wiki_split.json").write_text(json.dumps({"images": records}))
    return folder


def write_grid(folder, encoders, **changes):
    model = {"type": "oscar", "bert": encoders["context_encoder"], "vocabulary": "spelled", "copy_context": True}
    regions = {"detector": None, "grid": 1, "backbone": encoders["backbone"], "backbone_size": 64}
    own = {"model": model | {"max_text_length": 8}, "regions": regions, "epochs": 1, "learning_rate": 0.05}
    (folder / "own.yaml").write_text(yaml.safe_dump(own))
    design = {"models": {"Mine": "own.yaml"}, "targets": ["description"], "contexts": ["other"], "seeds": [0, 1]}
    (folder / "grid.yaml").write_text(yaml.safe_dump(design | changes))
    return folder / "grid.yaml"
