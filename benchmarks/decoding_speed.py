"""Decoding with the relation transformer at the paper's size, beside its peers in one run.

    python benchmarks/decoding_speed.py [peers] [study] [smolvlm] [--device cuda] [--threads 2] [--quick]

The relation transformer, its peers and all inputs are random. Every text is forced to its full length, so no row ever
finishes early. The contenders of a table take turns, and each one's best time counts: processor time on one thread of
a CPU, and wall time otherwise.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import torch
from PIL import Image
from timing import Clock, add_hardware_options
from torch import Tensor
from transformers import BartConfig, BartForConditionalGeneration
from transformers.utils import logging

import modeling_relation_transformer as ours
from modeling_relation_transformer.kernels import has_bf16, packer
from tellmore.backends import Request
from tellmore.backends.own_models import RegionBackend
from tellmore.decoding import DEFAULT_MODEL, PAPER_DECODERS, load_model, plan_runs
from tellmore.features import Picture
from tellmore.records import Example
from tellmore.runtime.errors import InputError

WORDS, REGIONS, STEPS, STUDY_IMAGES, CHAT_IMAGES, CHAT_TOKENS = 3000, 36, 60, 16, 1, 12
RUNS = plan_runs(PAPER_DECODERS, [0])


def sharing(model: Any) -> Any:
    """Another model object over the same weights."""
    with torch.device("meta"):
        other = type(model)(model.config)
    other.load_state_dict(model.state_dict(), assign=True)
    return other.eval()


def regions(images: int, device: torch.device) -> dict[str, Tensor]:
    corners = torch.rand(images, REGIONS, 2) / 2
    boxes = torch.cat([corners, corners + torch.rand(images, REGIONS, 2) / 2], -1)
    return {"region_features": torch.randn(images, REGIONS, 2048).relu().to(device), "boxes": boxes.to(device)}


def same_size_bart(config: Any) -> Any:
    sizes = {"layers": config.decoder_layers, "attention_heads": 8, "ffn_dim": config.intermediate_size}
    stacks = {f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()}
    settings = {"activation_function": "relu", "forced_eos_token_id": None, "max_position_embeddings": 128}
    return BartForConditionalGeneration(BartConfig(vocab_size=WORDS, d_model=config.hidden_size, **stacks, **settings))


def ctranslate2_int8(bart: Any, threads: int) -> Any:
    """The same BART. A translator reads its files once, so they need not outlive this call."""
    import ctranslate2
    from ctranslate2.converters.transformers import BartLoader

    bart.config.normalize_before = False
    spec = BartLoader().get_model_spec(bart)
    BartLoader().set_vocabulary(spec, ["<s>", "<pad>", "</s>", "<unk>", *map(str, range(4, WORDS))])
    spec.validate()
    spec.optimize("int8")
    with TemporaryDirectory() as folder:
        spec.save(folder)
        return ctranslate2.Translator(folder, "cpu", compute_type="int8", intra_threads=threads)


def peers(model: Any, clock: Clock, quick: bool) -> None:
    device, bart, translator = clock.device, same_size_bart(model.config).eval(), None
    precisions = ["fp32"]
    if has_bf16(device):
        precisions.append("bf16")
    else:
        print("bf16 is skipped: this hardware would only emulate it.")
    if packer("int8", device) is None:
        print("int8 and CTranslate2 are skipped: int8 is for CPUs, with a torch that has its routine.")
    else:
        precisions.append("int8")
        try:
            translator = ctranslate2_int8(bart, torch.get_num_threads())
        except ImportError:
            print("CTranslate2 is skipped: install the `bench` extra.")
    bart.to(device)
    models = {name: sharing(model).for_inference(name) for name in precisions}

    def contenders(images: int, beams: int, steps: int) -> dict[str, Callable[[], Any]]:
        inputs, ids = regions(images, device), torch.randint(4, WORDS, (images, REGIONS), device=device)
        search = {"num_beams": beams, "min_new_tokens": steps, "max_new_tokens": steps}
        found = {"BART": partial(bart.generate, ids, **search)}
        found |= {name: partial(one.generate, **inputs, **search) for name, one in models.items()}
        if translator is not None:
            lengths = {"min_decoding_length": steps, "max_decoding_length": steps}
            words = [list(map(str, row)) for row in ids.tolist()]
            found["CTranslate2"] = partial(translator.translate_batch, words, beam_size=beams, **lengths)
        return found

    print("| Batch | Search | Ours | Seconds | Peer | Seconds | Ratio |\n|---|---|---|---|---|---|---|")
    for images in (16,) if quick else (16, 64):
        for beams, search in ((1, "greedy"), (2, "beam 2")):
            clock.race(contenders(images, beams, 2), 1)  # packs the weights, and warms the caches
            work = contenders(images, beams, STEPS)
            seconds, texts = clock.race(work, 1 if quick or (images > 16 and device.type == "cpu") else 3)
            for name in precisions:
                peer = "CTranslate2" if name == "int8" and translator else "BART"
                cells = [images, search, name, f"{seconds[name]:.3f}", peer, f"{seconds[peer]:.3f}"]
                print("|", " | ".join(map(str, cells)), f"| {seconds[peer] / seconds[name]:.2f} |", flush=True)
            if images == 16:
                plain = sharing(model).generate(**work["fp32"].keywords)
                same = int((plain == texts["fp32"]).all(1).sum())
                print(f"| {images} | {search} | fp32 has the plain path's tokens in {same} of {images} texts | | | | |")


def study(model: Any, clock: Clock, quick: bool) -> None:
    steps = STEPS // 4 if quick else STEPS
    inputs = regions(STUDY_IMAGES, clock.device)
    requests = [Request(Picture(Example(str(row)), Path(), "")) for row in range(STUDY_IMAGES)]
    tokenizer = ours.train_word_tokenizer([" ".join(f"w{number}" for number in range(WORDS))])
    fast, stock = sharing(model).for_inference("fp32"), sharing(model)
    fast.generation_config.suppress_tokens = stock.generation_config.suppress_tokens = [model.config.eos_token_id]
    writer = RegionBackend(fast, SimpleNamespace(tokenizer=tokenizer, regions="external"))

    def separately(length: int) -> None:
        for run in RUNS:
            stock.generate(**inputs, **run.decoder.settings, max_new_tokens=length)

    def together(length: int) -> None:
        writer.max_new_tokens = length
        list(writer.decode({"encoder_outputs": fast.encode(**inputs)}, requests, RUNS))

    together(2)
    stock.generate(**inputs, max_new_tokens=2)
    seconds, _ = clock.race({"stock": partial(separately, steps), "study": partial(together, steps)}, 1)
    report(f"The relation transformer in fp32, {STUDY_IMAGES} images, {steps} tokens", seconds)


def smolvlm(_: Any, clock: Clock, quick: bool) -> None:
    try:
        loaded = load_model(DEFAULT_MODEL, max_new_tokens=CHAT_TOKENS, device=str(clock.device))
    except InputError as error:
        print(f"SmolVLM is skipped. {error}")
        return
    writer: Any = loaded.writer
    writer.processor.image_processor.do_image_splitting = False
    writer.model.generation_config.suppress_tokens = writer.end_tokens
    runs, images = RUNS[:3] if quick else RUNS, CHAT_IMAGES if clock.device.type == "cpu" else 4
    ids = list(map(str, range(images)))
    with TemporaryDirectory() as folder:
        Image.effect_mandelbrot((512, 384), (-2, -1, 1, 1), 30).convert("RGB").save(path := Path(folder) / "a.png")
        requests = [Request(Picture(Example(name), path, name)) for name in ids]
        inputs = writer.inputs(requests)

        def separately() -> None:
            for run in runs:
                diverse = ours.diverse_beam_search if "num_beam_groups" in run.decoder.settings else None
                options = {"custom_generate": diverse, "max_new_tokens": CHAT_TOKENS}
                writer.model.generate(**inputs, **run.decoder.settings, **options)

        def together() -> None:
            list(writer.generate_all(requests, runs))

        writer.model.generate(**inputs, max_new_tokens=2)
        seconds, _ = clock.race({"stock": separately, "study": together}, 1)
    report(f"SmolVLM in {loaded.record['precision']}, {images} images, {CHAT_TOKENS} tokens", seconds, len(runs))


def report(subject: str, seconds: dict[str, float], decoders: int = len(RUNS)) -> None:
    stock, own = seconds["stock"], seconds["study"]
    print(f"{subject}: {decoders} stock calls {stock:.2f} s, as in `study` {own:.2f} s, {stock / own:.2f}x")


def main() -> None:
    parts = {part.__name__: part for part in (peers, study, smolvlm)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"{', '.join(parts)}, or by default all")
    parser.add_argument("--quick", action="store_true", help="Batch 16 only, one round, and smaller studies.")
    add_hardware_options(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    clock = Clock(arguments.device, arguments.threads)
    print(clock)
    torch.manual_seed(0)
    model = ours.RelationTransformerForConditionalGeneration(ours.RelationTransformerConfig(vocab_size=WORDS))
    for name in arguments.parts or parts:
        parts[name](model.to(clock.device), clock, arguments.quick)


if __name__ == "__main__":
    main()
