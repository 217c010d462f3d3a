"""SmolVLM's greedy paragraphs about 16 images, beside batched stock `generate()` in fp32.

python benchmarks/paragraph_speed.py DATA/tell_me_more [--device cuda] [--threads 2]

Both sides open the same validation images and see one tile of each. Nothing comes from a cache. Each runs once.
"""

import argparse
import time
from typing import Any

import torch
from timing import Clock, add_hardware_options
from torch.overrides import TorchFunctionMode
from transformers import AutoModelForImageTextToText

from modeling_relation_transformer.kernels import has_bf16, packer
from tellmore.backends import Request, Run
from tellmore.decoding import DEFAULT_MODEL, Decoder, load_model
from tellmore.features import check_images
from tellmore.records import read_examples
from tellmore.scoring import Scorer
from tellmore.scoring.cider import DocumentFrequencies

IMAGES, MOST_TOKENS, WORDS_OF_A_REFERENCE = 16, 400, 50
GREEDY = Run(Decoder.named("g"), None, "g")


class Arithmetic(TorchFunctionMode):
    """Adds up the time inside matrix products, attention and convolutions."""

    seconds = 0.0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, start = getattr(func, "__name__", ""), time.process_time()
        result = func(*args, **(kwargs or {}))
        if any(part in name for part in ("linear", "attention", "conv2d", "matmul")) and "reorder" not in name:
            self.seconds += time.process_time() - start
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    add_hardware_options(parser)
    arguments = parser.parse_args()
    clock = Clock(arguments.device, arguments.threads)
    examples = [example for example in read_examples(arguments.data) if example.split == "validation"]
    pictures = check_images([example for example in examples if example.image and example.image.is_file()], IMAGES)[0]
    requests, weights = [*map(Request, pictures)], DocumentFrequencies([row.references for row in examples], "ptb")
    scorer = Scorer([picture.example.references for picture in pictures], ["cider"], document_frequencies=weights)

    def backend_in(precision: str) -> Any:
        backend: Any = load_model(
            DEFAULT_MODEL, max_new_tokens=MOST_TOKENS, precision=precision, device=arguments.device
        ).backend
        backend.processor.image_processor.do_image_splitting = False
        return backend

    def stock() -> list[str]:
        inputs = plain.inputs(requests)
        tokens = model.generate(**inputs, do_sample=False, max_new_tokens=MOST_TOKENS)[
            :, inputs["input_ids"].shape[1] :
        ]
        return [text.strip() for text in plain.tokenizer.batch_decode(tokens, skip_special_tokens=True)]

    def row(name: str, seconds: float, texts: list[str]) -> None:
        short = [" ".join(text.split()[:WORDS_OF_A_REFERENCE]) for text in texts]
        ciders = " | ".join(f"{scorer.score(some).corpus['cider']:.3f}" for some in (texts, short))
        same, words = sum(map(str.__eq__, texts, expected)), sum(len(text.split()) for text in texts) / len(texts)
        print(f"| {name} | {seconds:.0f} | {slowest / seconds:.2f} | {same} | {words:.0f} | {ciders} |", flush=True)

    plain = backend_in("fp32")
    model = AutoModelForImageTextToText.from_pretrained(DEFAULT_MODEL, dtype=torch.float32).to(clock.device)
    print(f"{clock}\n\n| | Seconds | Ratio | Same texts | Words | CIDEr | Of the first 50 words |\n|{'---|' * 7}")
    slowest, expected = clock.timed(stock)
    row("Stock fp32", slowest, expected)
    times = {}
    for precision in ["fp32", *["bf16"] * has_bf16(clock.device), *["int8"] * bool(packer("int8", clock.device))]:
        backend = backend_in(precision)
        times[precision], found = clock.timed(lambda backend=backend: backend.generate(requests, GREEDY))
        row(precision, times[precision], [texts[0].text for texts in found])
    if clock.device.type == "cpu" and arguments.threads == 1:
        with Arithmetic() as arithmetic:
            encoding, inputs = clock.timed(lambda: plain.encode(requests))
            of_vision = arithmetic.seconds
            decoding, _ = clock.timed(lambda: list(plain.decode(inputs, requests, [GREEDY])))
        share, vision = (seconds / (encoding + decoding) for seconds in (arithmetic.seconds, of_vision))
        print(f"\nIn fp32, {share:.0%} of the time is bare arithmetic, and {vision:.0%} is that of the vision tower.")


if __name__ == "__main__":
    main()
