"""`verify` beside one stock `generate()` call a claim, and its memory at ten times the images.

python benchmarks/verifier_speed.py PREDICTIONS DATA [--images N]

PREDICTIONS has 11 texts an image, as a study of the paper's decoders writes them, and DATA their images. `verify` runs
as a whole, from an empty cache, with its parser and detector. The peer is the judge alone, on a sample of the claims.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from timing import Clock, add_hardware_options
from transformers import AutoModelForImageTextToText, AutoProcessor

from tellmore.backends import Question
from tellmore.features.images import picture_at
from tellmore.grounding.spacy_model import english
from tellmore.records import read_examples, read_predictions
from tellmore.runtime.images import open_image
from tellmore.runtime.storage import cache_root
from tellmore.verification import Verifier
from tellmore.verification.judge import DEFAULT_JUDGE

SAMPLE = 20


class Stock:
    """The judge as its model card runs it, but without image splitting, as `verify` has it on a CPU."""

    def __init__(self, device: str) -> None:
        self.processor = AutoProcessor.from_pretrained(DEFAULT_JUDGE, do_image_splitting=False)
        self.model = AutoModelForImageTextToText.from_pretrained(DEFAULT_JUDGE, dtype=torch.float32).to(device)

    def log_odds(self, image: Path, question: str) -> float:
        chat = [
            {
                "role": "user",
                "content": [{"type": "image", "image": open_image(image)}, {"type": "text", "text": question}],
            }
        ]
        inputs = self.processor.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        ).to(self.model.device)
        logits = self.model.generate(
            **inputs, max_new_tokens=1, output_logits=True, return_dict_in_generate=True
        ).logits
        yes, no = (
            [ids[0] for ids in self.processor.tokenizer(forms)["input_ids"] if len(ids) == 1]
            for forms in (["yes", " yes", "Yes", " Yes"], ["no", " no", "No", " No"])
        )
        return (logits[0][0, yes].logsumexp(0) - logits[0][0, no].logsumexp(0)).item()


def peak_memory(rows: list[dict[str, str]], folder: Path) -> float:
    """In GB, of the whole command with an empty cache."""
    folder.mkdir()
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for parser in cache_root().glob("*spacy*"):
        (folder / parser.name).symlink_to(parser)
    command = [sys.executable, "-m", "tellmore", "verify", folder / "rows.jsonl", "--out", folder / "out"]
    child = subprocess.Popen(command, env=os.environ | {"TELLMORE_CACHE": str(folder)}, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("verify failed")
    return usage.ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("predictions")
    parser.add_argument("data")
    parser.add_argument("--images", type=int, default=3)
    add_hardware_options(parser)
    options = parser.parse_args()
    clock, everything = Clock(options.device, options.threads), read_predictions(options.predictions)
    images = {example.id: example.image for example in read_examples(options.data)}
    ids = list(dict.fromkeys(row.id for row in everything))
    rows = [row for row in everything if row.id in ids[: options.images]]
    pictures = [picture_at(images[row.id]) for row in rows]
    english()

    with tempfile.TemporaryDirectory() as scratch:
        peaks = {}
        for count in (options.images, 10 * options.images):
            some = [row for row in everything if row.id in ids[:count]]
            lines = [
                {"system": row.system, "image": str(images[row.id].resolve()), "text": row.text.string} for row in some
            ]
            peaks[min(count, len(ids))] = peak_memory(lines, Path(scratch, str(count)))

        os.environ["TELLMORE_CACHE"] = scratch
        verifier, stock = Verifier(device=options.device), Stock(options.device)
        ours, linked = clock.timed(
            lambda: verifier.link([row.text for row in rows], [None] * len(rows), pictures=pictures)
        )
        claims = [(picture, one.claim) for picture, text in zip(pictures, linked, strict=True) for one in text.claims]
        sample = random.Random(0).sample([pair for pair in claims if pair[1].form != "side"], SAMPLE)
        asked = [(picture, Question(f"{claim.question}\nAnswer yes or no.")) for picture, claim in sample]
        theirs, alone = clock.timed(
            lambda: [stock.log_odds(picture.path, question.text) for picture, question in asked]
        )
        packed = [verifier.judge.ask(picture, [question])[question] for picture, question in asked]  # from the cache

    gap = max(abs(one["yes"] - one["no"] - other) for one, other in zip(packed, alone, strict=True))
    print(f"{clock}: {len(rows)} texts about {options.images} images, with {len(claims)} claims")
    print(f"verify takes {ours / options.images:.1f} s an image, and generate() {theirs / SAMPLE:.2f} s a claim")
    print(f"verify is {theirs / SAMPLE * len(claims) / ours:.0f} times as fast. Log-odds differ by at most {gap:.1g}")
    print("Peak memory:", "; ".join(f"{peak:.2f} GB for {count} images" for count, peak in peaks.items()))


if __name__ == "__main__":
    main()
