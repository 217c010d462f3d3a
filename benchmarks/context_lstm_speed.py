"""The context LSTM at the paper's size, beside plain loops over the same parameters.

    python benchmarks/context_lstm_speed.py [decoding] [training] [--device cuda] [--threads 2]

The parameters and inputs are random. Times are processor time on one thread of a CPU, and wall time otherwise.
"""

import argparse
from collections.abc import Callable
from functools import partial
from operator import eq, itemgetter
from typing import Any

import timm
import torch
import torch.nn.functional as F
from timing import Clock, add_hardware_options
from torch import Tensor, nn
from transformers import BertConfig, BertModel

from modeling_relation_transformer import ContextLSTMConfig, ContextLSTMForConditionalGeneration
from modeling_relation_transformer.kernels import has_bf16, packer

WORDS, CONTEXT, BEAMS, STEPS, IMAGES, PLAIN, BATCH = 60_000, 52, 5, 15, 24, 4, 32


class Plain:
    """The model as the usual tutorial code runs it: on all 196 cells, with the keys projected at every step."""

    def __init__(self, model: Any) -> None:
        self.encoder, self.decoder, self.output = model.encoder, model.decoder, model.lm_head

    def start(self, maps: Tensor, context: Tensor) -> tuple[Tensor, ...]:
        image = F.adaptive_avg_pool2d(maps.mT.unflatten(-1, (8, 8)), 14).flatten(2).mT.contiguous()
        return image, *self.encoder.first_state(torch.cat([image.mean(1), context.sum(1)], 1)).chunk(2, 1)

    def step(self, words: Tensor, image: Tensor, context: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, ...]:
        seen, weights = self.attend(self.decoder.image_attention, self.encoder.image_key, image, h)
        read, _ = self.attend(self.decoder.context_attention, self.encoder.context_key, context, h)
        gated = self.decoder.gate(h).sigmoid() * torch.cat([seen, read], 1)
        gates = self.decoder.from_word(words) + self.decoder.from_state(torch.cat([gated, h], 1))
        enter, keep, candidate, show = gates.chunk(4, 1)
        c = keep.sigmoid() * c + enter.sigmoid() * candidate.tanh()
        h = show.sigmoid() * c.tanh()
        return self.output(h), weights, h, c

    def attend(self, attention: Any, key: nn.Module, values: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        weights = attention.score((key(values) + attention.query(h)[:, None]).relu()).softmax(1)
        return (values * weights).sum(1), weights[..., 0]

    def beam_search(self, maps: Tensor, context: Tensor) -> list[int]:
        """For one image. With random parameters no text ends, so each has `STEPS` words."""
        context = context.expand(BEAMS, -1, -1)
        image, h, c = self.start(maps.expand(BEAMS, -1, -1), context)
        texts, totals = torch.ones(BEAMS, 1, dtype=torch.long), torch.tensor([0.0] + [-torch.inf] * (BEAMS - 1))
        for _ in range(STEPS):
            logits, _, h, c = self.step(self.encoder.embedding(texts[:, -1]), image, context, h, c)
            totals, best = (totals[:, None] + logits.log_softmax(1)).flatten().topk(BEAMS)
            rows = best // WORDS
            texts, h, c = torch.cat([texts[rows], best[:, None] % WORDS], 1), h[rows], c[rows]
        return texts[0].tolist()

    def loss(self, maps: Tensor, context: Tensor, labels: Tensor) -> Tensor:
        """For texts that are sorted, the longest first. Finished ones leave the batch."""
        image, h, c = self.start(maps, context)
        words = self.encoder.embedding(F.pad(labels[:, :-1], (1, 0), value=1).clamp(min=0))
        total, attended = torch.zeros(()), torch.zeros(image.shape[:2])
        for step, n in enumerate((labels >= 0).sum(0).tolist()):
            logits, weights, h, c = self.step(words[:n, step], image[:n], context[:n], h[:n], c[:n])
            total = total + F.cross_entropy(logits, labels[:n, step], reduction="sum")
            attended = attended + F.pad(weights, (0, 0, 0, len(labels) - n))
        return total / (labels >= 0).sum() + (1 - attended).square().mean()


@torch.no_grad()
def decoding(model: Any, clock: Clock) -> None:
    maps, context = torch.randn(IMAGES, 64, 2048).relu(), torch.randn(IMAGES, CONTEXT, 768) / 2
    search = partial(model.generate, maps, context_features=context, num_beams=BEAMS)
    Plain(model).beam_search(maps[:1], context[:1])  # warms the caches
    seconds, texts = clock.timed(lambda: [Plain(model).beam_search(maps[[i]], context[[i]]) for i in range(PLAIN)])
    plain = seconds / PLAIN
    print(f"Beam {BEAMS}, {STEPS} words. Plain fp32, one image at a time: {plain:.4f} s an image")
    for name in ("fp32", "bf16", "int8"):
        if not (has_bf16(clock.device) if name == "bf16" else packer(name, clock.device)):
            print(f"  {name} is skipped: this hardware has no routine for it")
            continue
        model.for_inference(name)
        search(max_new_tokens=2)  # packs the weights
        seconds, found = min((clock.timed(partial(search, max_new_tokens=STEPS)) for _ in range(2)), key=itemgetter(0))
        same = sum(map(eq, found.tolist(), texts))
        print(
            f"  {name}: {seconds / IMAGES:.4f} s, {plain * IMAGES / seconds:.1f}x; the same text for {same} of {PLAIN}"
        )


def training(model: Any, clock: Clock) -> None:
    backbone, bert = timm.create_model("resnet101").eval(), BertModel(BertConfig()).eval()
    pixels, ids = torch.randn(BATCH, 3, 256, 256), torch.randint(1000, 30_000, (BATCH, CONTEXT))
    # Skewed like Concadia's descriptions: 15 tokens on average, and a few long ones.
    lengths = (2 + torch.empty(BATCH).exponential_(1 / 13)).clamp(max=50).long().sort(descending=True).values
    labels = torch.randint(3, WORDS, (BATCH, int(lengths[0]))).masked_fill(
        torch.arange(int(lengths[0])) >= lengths[:, None], -100
    )
    cached: list[Tensor] = []

    def plain_loss() -> Tensor:
        with torch.no_grad():
            cached[:] = backbone.forward_features(pixels).flatten(2).mT.contiguous(), bert(ids).last_hidden_state
        return Plain(model).loss(cached[0], cached[1], labels)

    def fast_loss(half: bool) -> Tensor:
        with torch.autocast(clock.device.type, torch.bfloat16, enabled=half):
            return model(*cached, labels=labels, loss_only=True).loss

    def step(loss_of: Callable[[], Tensor]) -> float:
        (loss := loss_of()).backward()
        nn.utils.clip_grad_value_(model.parameters(), 5)
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    optimizer = torch.optim.AdamW(model.parameters(), lr=0, fused=True)  # so that every step starts from one model
    step(lambda: torch.stack([parameter.sum() for parameter in model.parameters()]).sum())  # makes Adam's state
    if clock.device.type != "cpu":  # where the first steps choose their routines
        for loss_of in (plain_loss, partial(fast_loss, False), partial(fast_loss, has_bf16(clock.device))):
            step(loss_of)
    plain, loss = clock.timed(lambda: step(plain_loss))
    print(f"A step on {BATCH} texts of {lengths.float().mean():.1f} tokens. Plain fp32: {plain:.2f} s, loss {loss:.5f}")
    for name in ("fp32", "bf16") if has_bf16(clock.device) else ("fp32",):
        seconds, loss = clock.timed(partial(step, partial(fast_loss, name == "bf16")))
        print(f"  tellmore, {name}: {seconds:.2f} s, {plain / seconds:.1f}x, loss {loss:.5f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="decoding, training, or by default both")
    add_hardware_options(parser)
    arguments = parser.parse_args()
    print(clock := Clock(arguments.device, arguments.threads))
    torch.set_default_device(clock.device)
    torch.manual_seed(0)
    model = ContextLSTMForConditionalGeneration(ContextLSTMConfig(vocab_size=WORDS)).eval()  # no dropout, to compare
    for part in (decoding, training):
        if not arguments.parts or part.__name__ in arguments.parts:
            torch.manual_seed(0)
            part(model, clock)


if __name__ == "__main__":
    main()
