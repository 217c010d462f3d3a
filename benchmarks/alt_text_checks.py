"""What looking at the image adds to `alt-text`, on Wikipedia's images with their editors' alt text.

python benchmarks/alt_text_checks.py DATA swaps|drafts concadia|contextref|train [--limit N]

`concadia` is the 100 held-out records, and `train` the 200 on which settings were chosen. `--limit` draws a sample.
Brackets hold 95% bootstrap intervals over images.
"""

import argparse
import json
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from transformers import AutoProcessor, BlipForQuestionAnswering

from modeling_relation_transformer.kernels import FastLinear
from tellmore.alt_text.checked_drafts import CANDIDATES, DraftChecker, names_in, usable_drafts, without_names
from tellmore.alt_text.checking import problem_of
from tellmore.alt_text.looking import Glance
from tellmore.describing import ImageInContext
from tellmore.describing.descriptions import Describer
from tellmore.features.images import picture_at
from tellmore.grounding.claims import claims_of
from tellmore.grounding.open_linker import OpenLinker
from tellmore.grounding.verdicts import CheckedClaim
from tellmore.pages import PageImage, parse_page
from tellmore.pages.source import PageSource
from tellmore.records import Text, read_concadia_records
from tellmore.runtime.images import open_image
from tellmore.scoring import Scorer
from tellmore.scoring.copying import is_near_copy

OTHER_JUDGE, SWAPS = "Salesforce/blip-vqa-base", 20
Rows = Sequence[tuple[Path, PageImage]]


def read(data: Path, name: str) -> Rows:
    (blank,) = parse_page(PageSource(b"<img>")).images
    if name == "contextref":
        lines = map(json.loads, (data / "contextref/records.jsonl").read_text().splitlines())
        rows = [(data / "contextref/images" / row["img_id"], row["description"], row["caption"]) for row in lines]
    else:
        records = (
            one for one in read_concadia_records(data / "concadia") if (one.split == "train") == (name == "train")
        )
        rows = [(record.image, record.description, record.caption) for record in records]
    return [(path, replace(blank, alt=alt, caption=(caption or "").strip() or None)) for path, alt, caption in rows]


def mean(values: Sequence[float], spec: str) -> str:
    samples = np.random.default_rng(0).choice(values, (2000, len(values))).mean(1)
    low, high = np.quantile(samples, (0.025, 0.975))
    return f"{np.mean(values):{spec}} [{low:{spec}}, {high:{spec}}]"


def swaps(rows: Rows) -> None:
    """Of the texts that pass the plain check. Each image keeps its caption, and gets the texts of 20 others."""
    glance, draw = Glance(), random.Random(0)
    rows = [(path, image) for path, image in rows if not problem_of(image)]
    accused = [not glance.fits(path, image.alt, image.caption) for path, image in rows]
    caught = []
    for path, image in rows:
        others = draw.sample([other.alt for place, other in rows if place != path], SWAPS)
        caught.append(np.mean([not glance.fits(path, text, image.caption) for text in others]))
    print(f"{len(rows)} images. Real texts accused: {mean(accused, '.1%')}. Swapped caught: {mean(caught, '.1%')}")


class OtherJudge:
    """Another family of model, which answers each claim's question. It has no say in the choice of a draft."""

    def __init__(self) -> None:
        self.processor, self.parser = AutoProcessor.from_pretrained(OTHER_JUDGE), OpenLinker()
        self.model = BlipForQuestionAnswering.from_pretrained(OTHER_JUDGE).eval()

    def denied(self, path: Path, image: PageImage, texts: Sequence[str]) -> list[tuple[int, int]]:
        """For each text, the claims that it denies, and all its claims. Given names are left out."""
        read = self.parser.read([Text(text) for text in texts])
        questions = []
        for text, linked in zip(read, self.parser.link_one(picture_at(path), read), strict=True):
            claimed = replace(linked, claims=tuple(CheckedClaim(claim, 1, "supported") for claim in claims_of(text)))
            questions.append([one.claim.question for one in without_names(claimed, names_in(image.caption)).claims])
        is_no = self._says_no(path, sorted({question for own in questions for question in own}))
        return [(sum(is_no[question] for question in own), len(own)) for own in questions]

    @torch.no_grad()
    def _says_no(self, path: Path, questions: list[str]) -> dict[str, bool]:
        model, tokenizer, answers = self.model, self.processor.tokenizer, {}
        yes, no = tokenizer.convert_tokens_to_ids(["yes", "no"])
        start = torch.tensor([[model.config.text_config.bos_token_id]])
        with FastLinear():
            seen = model.vision_model(**self.processor.image_processor(open_image(path), return_tensors="pt"))[0]
            for question in questions:
                asked = model.text_encoder(
                    tokenizer(question, return_tensors="pt").input_ids, encoder_hidden_states=seen
                )
                logits = model.text_decoder(start, encoder_hidden_states=asked[0]).logits[0, -1]
                answers[question] = bool(logits[no] > logits[yes])
        return answers


def drafts(rows: Rows) -> None:
    describer, checker, judge = Describer(None), DraftChecker(), OtherJudge()
    texts, verdicts = [], []
    for path, image in rows:
        subject = ImageInContext(path, image.caption)
        one = describer.descriptions(subject, 1)[0].text
        ranked = checker.ranked(path, usable_drafts(describer.descriptions(subject, CANDIDATES), image)[0], image)
        texts.append(pair := (one, ranked[0].text if ranked else ""))
        verdicts.append(judge.denied(path, image, pair))
        print(json.dumps([path.name, *pair, verdicts[-1]]), flush=True)
    scorer, captions = Scorer([[image.alt] for _, image in rows], ["cider"]), [image.caption or "" for _, image in rows]
    columns = [
        [scorer.score(own).rows["cider"], [*map(is_near_copy, own, captions)], *np.array(verdicts)[:, side].T]
        for side, own in enumerate(zip(*texts, strict=True))
    ]
    one, checked = np.array(columns, float)
    print(f"\n{len(rows)} images; {sum(len({*pair}) > 1 for pair in texts)} get another draft\n")
    print("| Draft | CIDEr | Near-copies | Claims denied, a text | Claims, a text |\n|---|---|---|---|---|")
    for name, values in {"The only one": one, "The best of three": checked, "Difference": checked - one}.items():
        print(f"| {name} | {' | '.join(map(mean, values, ('.3f', '.0%', '.2f', '.2f')))} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["swaps", "drafts"])
    parser.add_argument("set", choices=["concadia", "contextref", "train"])
    parser.add_argument("--limit", type=int)
    options = parser.parse_args()
    chosen = list(read(options.data, options.set))
    random.Random(0).shuffle(chosen)
    {"swaps": swaps, "drafts": drafts}[options.part](chosen[: options.limit])
