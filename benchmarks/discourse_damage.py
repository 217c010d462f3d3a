"""Does each measure of discourse move under the damage that it is meant to see? On people's own paragraphs.

python benchmarks/discourse_damage.py DATA/tell_me_more

Each damaged paragraph is measured as a prediction, with the whole one as its reference. Sentence order is fitted on
the train split and measured on the test split. The other measures need objects, and use every image in the folder.
"""

import re
import sys
from collections.abc import Callable, Sequence
from random import Random

from modeling_relation_transformer import RegionSettings
from tellmore.discourse import LinkedText, fit_sentence_order, load_linker, rates
from tellmore.discourse.measures import mean
from tellmore.discourse.per_text import sentence_dice
from tellmore.features import check_images, detect_objects, with_colours
from tellmore.lexicon import COCO_LABELS
from tellmore.records import Text, in_split, read_examples
from tellmore.scoring import compare

_OPPOSITES = {
    "left of": "right of",
    "right of": "left of",
    **dict.fromkeys(("on top of", "above", "over", "on"), "under"),
    **dict.fromkeys(("below", "underneath", "under", "beneath"), "above"),
}
_RELATION = re.compile(rf"\b({'|'.join(_OPPOSITES)})\b(?! the (?:left|right))", re.IGNORECASE)


def shuffled(text: LinkedText, random: Random) -> Text:
    sentences = text.text.sentences
    while (order := random.sample(range(len(sentences)), len(sentences))) == sorted(order):
        pass
    return Text.of([sentences[place] for place in order])


def repeated(text: LinkedText, random: Random) -> Text:
    """One sentence takes the place of the next."""
    sentences, place = text.text.sentences, random.randrange(len(text.text.spans) - 1)
    return Text.of([*sentences[: place + 1], sentences[place], *sentences[place + 2 :]])


def swapped(text: LinkedText, random: Random) -> Text:
    """One linked phrase names a class of COCO that was not detected."""
    links, sentences = [link for link in text.links if link.objects], text.text.sentences
    if links:
        phrase = random.choice(links).phrase
        label = random.choice(sorted(COCO_LABELS - {item.label for item in text.objects or ()}))
        start, end = text.text.spans[phrase.sentence]
        sentences[phrase.sentence] = (
            f"{text.text.string[start : phrase.start]}a {label}{text.text.string[phrase.end : end]}"
        )
    return Text.of(sentences)


def flipped(text: LinkedText, _: Random) -> Text:
    return Text.of([_RELATION.sub(lambda found: _OPPOSITES[found[1].lower()], one) for one in text.text.sentences])


DAMAGE: dict[str, Callable[[LinkedText, Random], Text]] = {
    "none": lambda text, _: text.text,
    "shuffled sentences": shuffled,
    "a repeated sentence": repeated,
    "a swapped object": swapped,
    "flipped relations": flipped,
}
_SHOWN = (
    "sentence_order",
    "order_agreement",
    "dice",
    "new_mention_rate",
    "attention_shift",
    "grounding_rate",
    "hallucination_rate",
    "object_recall",
    "relation_accuracy",
)


def dice_rates(texts: Sequence[LinkedText], whole: Sequence[LinkedText]) -> rates.Rates:
    values = [mean(sentence_dice(*pair, by_head=False)) for pair in zip(texts, whole, strict=True)]
    return rates.Rates.of(["dice"], [[{"dice": (value or 0, value is not None)}] for value in values])


def main(folder: str) -> None:
    examples, linker = read_examples("tell_me_more", folder), load_linker()
    order = fit_sentence_order("tell_me_more", folder)
    tests = [LinkedText(example.references[0], (), ()) for example in in_split(examples, "test", folder)]
    pictures, _ = check_images([example for example in examples if example.image])
    found = detect_objects(pictures, RegionSettings())
    objects = [with_colours(picture.path, some) for picture, some in zip(pictures, found, strict=True)]
    whole = linker.link([picture.example.references[0] for picture in pictures], objects, COCO_LABELS)

    measured = {}
    for name, damage in DAMAGE.items():
        random = Random(0)
        texts = linker.link([damage(text, random) for text in whole], objects, COCO_LABELS)
        own, references = [[text] for text in texts], [[text] for text in whole]
        orders = [
            [{"sentence_order": (score or 0, 1)}] for score in order.score([damage(one, random) for one in tests])
        ]
        parts = [rates.grounding_rates(own), rates.structure_rates(own, references), dice_rates(texts, whole)]
        parts.append(rates.Rates.of(["sentence_order"], orders))
        measured[name] = {key: part for part in parts for key in part.values}

    print(f"| Measure | n | {' | '.join(DAMAGE)} |\n|{'---|' * (len(DAMAGE) + 2)}")
    for key in _SHOWN:
        base, cells = measured["none"][key], []
        for name, parts_by_key in measured.items():
            part = parts_by_key[key]
            (test,) = compare({"whole": base.as_scores([key]), name: part.as_scores([key])})
            cells.append(f"**{part.values[key]:.3f}**" if test.p < 0.01 else f"{part.values[key]:.3f}")
        print(f"| `{key}` | {base.counts[key]} | {' | '.join(cells)} |")
    print("Bold: p < 0.01 against the whole paragraphs.", measured["none"]["sentence_order"].to_json())


if __name__ == "__main__":
    main(sys.argv[1])
