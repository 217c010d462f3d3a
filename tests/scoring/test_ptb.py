import csv
import json
import random

import pytest
from pycocoevalcap.cider.cider import Cider

from tellmore.scoring import Scorer, tokenize

# The right-hand sides are the Java tokenizer's, which a test below confirms where Java is installed.
CASES = {
    "A dog, running.": "a dog running",
    "He can't, won't and cannot": "he ca n't wo n't and can not",
    "The dogs' bowl isn’t Bob’s": "the dogs bowl is n't bob 's",
    'A "STOP" sign (red) [1]': "a stop sign -lrb- red -rrb- -lsb- 1 -rsb-",
    "Mr. Smith of the U.S. Army, e.g. in St. Louis": "mr. smith of the u.s. army e.g. in st. louis",
    "No. 5 says no. Plan B. The end": "no. 5 says no plan b the end",
    "J. Smith holds a letter B.": "j. smith holds a letter b",
    "1,000.5 m at 3:30pm, 50% of $5 or £5": "1,000.5 m at 3:30 pm 50 % of $ 5 or # 5",
    "1 1/2 or ½ in 1990–91": "1\xa01/2 or 1/2 in 1990 91",
    "black-and-white and/or grey -- wait... what?!": "black-and-white and/or grey wait what ?!",
    "AT&T &amp; O'Neil's café at x.com/ab": "at&t & o'neil 's café at x.com/ab",
    "a <unk> and 😀 中文": "a <unk> and 中文",
    "a ||| b": "a | | | b",
    "...": "",
    "": "",
}
PIECES = [*" ".join(CASES).split(), *"'hi' “hi” '90s photo.jpg etc. Inc. 12 m² * # @ / + = > ° _ ` ' ; :".split()]


@pytest.mark.parametrize("text", CASES)
def test_tokens(text):
    assert tokenize(text) == CASES[text]


@pytest.mark.parametrize("space", ["\n", "\r\n", "\r", "\t", "\x0b", "\x85", "\u2028", "\xa0", "\u2009"])
def test_any_space_or_line_break_parts_words(space):
    assert tokenize(f"A dog{space}runs.{space}") == "a dog runs"


def test_the_cases_are_the_java_tokenizers(java_tokenize):
    assert java_tokenize(list(CASES)) == list(CASES.values())


def test_synthetic_jumbles_are_tokenized_as_in_java(java_tokenize):
    rng = random.Random(0)
    texts = ["".join(rng.choice(PIECES) + rng.choice(["", " ", " ", " "]) for _ in range(5)) for _ in range(4000)]
    different = [text for text, theirs in zip(texts, java_tokenize(texts), strict=True) if tokenize(text) != theirs]
    assert len(different) <= 0.005 * len(texts), different[:10]


def test_real_lines_are_tokenized_as_in_java(java_tokenize, real_data, concadia_run):
    def rows(name):
        return map(json.loads, real_data(f"ratings/{name}.jsonl").read_text("utf-8").splitlines())

    with real_data("flickr8k/captions.txt").open(encoding="utf-8", newline="") as file:
        flickr = [row["caption"] for row in csv.DictReader(file)]
    thumb = [row["hyp"] for row in rows("thumb")] + [text for row in rows("thumb_references") for text in row["refs"]]
    for texts in ([text for (text,) in concadia_run[1]], thumb, flickr):
        same = sum(tokenize(text) == theirs for text, theirs in zip(texts, java_tokenize(texts), strict=True))
        assert same >= 0.999 * len(texts)


def test_cider_is_as_with_the_java_tokenizer(java_tokenize, concadia_run):
    predictions, references = (side[:3000] for side in concadia_run)
    sides = ([text for (text,) in references], predictions)
    expected, _ = Cider().compute_score(*({i: [text] for i, text in enumerate(java_tokenize(side))} for side in sides))
    assert Scorer(references, ["cider"]).score(predictions).corpus["cider"] == pytest.approx(expected, abs=1e-4)
