"""Does each measure of discourse move under the damage that it is meant to see? On people's own paragraphs.

python benchmarks/discourse_damage.py DATA/tell_me_more

Each damaged paragraph is measured as a prediction, with the whole one as its reference. Sentence order is fitted on
the train split and measured on the test split. The other measures need objects, and use every image in the folder.
"""

import re
import sys
from collections.abc import Callable, Collection, Sequence
from random import Random

from modeling_relation_transformer import RegionSettings
from tellmore.discourse import LinkedText, Linker, SentenceOrder, fit_sentence_order, load_linker, rates
from tellmore.discourse.measures import mean, sentence_dice
from tellmore.features import check_images, detect_objects, with_colours
from tellmore.grounding.vocabulary import likely_labels
from tellmore.lexicon import COCO_LABELS
from tellmore.records import Text, in_split, read_examples, read_objects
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
    return Text.of(
        [_RELATION.sub(lambda found: _OPPOSITES[found[1].lower()], sentence) for sentence in text.text.sentences]
    )


Damage = Callable[[LinkedText, Random], Text]
Measured = dict[str, rates.Rates]
DAMAGE: dict[str, Damage] = {
    "none": lambda text, _: text.text,
    "shuffled sentences": shuffled,
    "a repeated sentence": repeated,
    "a swapped object": swapped,
    "flipped relations": flipped,
}
_SHOWN = (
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


def measure(linker: Linker, whole: Sequence[LinkedText], labels: Collection[str], damage: Damage) -> Measured:
    random = Random(0)
    texts = linker.link([damage(text, random) for text in whole], [text.objects for text in whole], labels)
    own, references = [[text] for text in texts], [[text] for text in whole]
    parts = [rates.grounding_rates(own), rates.structure_rates(own, references), dice_rates(texts, whole)]
    return {key: part for part in parts for key in part.values}


def measure_order(order: SentenceOrder, whole: Sequence[LinkedText], damage: Damage) -> Measured:
    random = Random(0)
    scores = order.score([damage(text, random) for text in whole])
    return {
        "sentence_order": rates.Rates.of(
            ["sentence_order"], [[{"sentence_order": (score or 0, 1)}] for score in scores]
        )
    }


def print_row(title: str, key: str, measured: Sequence[Measured]) -> None:
    base, cells = measured[0][key], []
    for part in (measures[key] for measures in measured):
        (test,) = compare({"whole": base.as_scores([key]), "damaged": part.as_scores([key])})
        cells.append(f"**{part.values[key]:.3f}**" if test.p < 0.01 else f"{part.values[key]:.3f}")
    print(f"| {title} | {base.counts[key]:,} | {' | '.join(cells)} |")


def main(folder: str) -> None:
    examples, linker = read_examples("tell_me_more", folder), load_linker()
    print(f"| Measure | n | {' | '.join(DAMAGE)} |\n|{'---|' * (len(DAMAGE) + 2)}")
    order = fit_sentence_order(examples)
    tests = [LinkedText(example.references[0], (), ()) for example in in_split(examples, "test", folder)]
    orders = [measure_order(order, tests, damage) for damage in DAMAGE.values()]
    print_row("`sentence_order`", "sentence_order", orders)

    pictures, _ = check_images([example for example in examples if example.image])
    found = detect_objects(pictures, RegionSettings())
    objects = [with_colours(picture.path, boxes) for picture, boxes in zip(pictures, found, strict=True)]
    whole = linker.link([picture.example.references[0] for picture in pictures], objects, COCO_LABELS)
    measured = [measure(linker, whole, COCO_LABELS, damage) for damage in DAMAGE.values()]
    for key in _SHOWN:
        print_row(f"`{key}`", key, measured)

    marked = read_objects(folder, examples).objects  # DETR has a box for both sides of few relations
    whole = linker.link(
        [example.references[0] for example in examples if example.id in marked],
        [marked[example.id] for example in examples if example.id in marked],
    )
    measured = [measure(linker, whole, likely_labels(marked.values()), damage) for damage in DAMAGE.values()]
    print_row("The same with ADE20K's objects", "relation_accuracy", measured)
    print(
        "\nBold: p < 0.01 against the whole paragraphs. Intervals:", orders[0]["sentence_order"].to_json()["intervals"]
    )


if __name__ == "__main__":
    main(sys.argv[1])
