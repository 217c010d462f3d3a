import pytest
import torch
from transformers import AutoTokenizer

from tellmore.decoding import DEFAULT_MODEL
from tellmore.describing.guidance import Guide
from tellmore.describing.purposes import Weights
from tellmore.scoring.copying import is_near_copy, resemblance

CAPTION = "Old ferry at anchor near the Kurile Islands in 1941"
WEIGHTS = Weights()


@pytest.fixture(scope="module")
def change():
    """What guidance adds to the score of a token after a text."""
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
    guide = Guide(tokenizer, "The image shows", WEIGHTS)

    def of(text, following, context=CAPTION):
        start, guided, _ = guide.processors([context])
        start.position = 0
        written = torch.tensor([tokenizer.encode(text, add_special_tokens=False)], dtype=torch.long)
        token = tokenizer.encode(following, add_special_tokens=False)[0]
        return guided(written, torch.zeros(1, len(tokenizer)))[0, token].item()

    return of


def test_the_contexts_words_are_offered_once_and_less_with_each_one_used(change):
    assert change(" a", " ferry") == WEIGHTS.word
    assert change(" a", " boat") == change(" a", " the") == change(" a ferry and a", " ferry") == 0
    assert change(" a ferry with an", " anchor") == pytest.approx(WEIGHTS.word * WEIGHTS.fading)


def test_a_long_copy_is_resisted_unless_it_is_a_name(change):
    assert change(" a ferry at anchor near", " the") == -WEIGHTS.copying
    assert change(" a boat at anchor near", " the") == 0
    assert change(" a boat at anchor near the Kurile", " Islands") > 0


def test_names_and_numbers_come_from_the_context_or_from_quoted_text(change):
    assert change(" a boat near", " Paris") == -WEIGHTS.invention
    assert change(' a boat labeled "Old', " Paris") == change(" a boat.", " Paris") == 0
    assert change(" a boat by", " Kurile") == WEIGHTS.name
    assert change(" a boat in 19", "4") - change(" a boat in 19", "7") == WEIGHTS.invention


def test_a_text_is_pressed_to_end_unless_it_has_only_copied(change):
    assert change(" a small grey boat on a calm blue sea", ".") == pytest.approx((9 - WEIGHTS.short) * WEIGHTS.brevity)
    assert change(" old ferry at anchor", ".") < -50


def test_guesses_and_remarks_are_barred(change):
    assert change(" a boat,", " likely") < -50
    assert change(" Ada Lovelace,", " a") < -50
    assert change(" a dog,", " a") == 0


def test_resemblance_is_the_share_of_words_in_order_or_of_letters():
    assert resemblance("Ferry near a rock", CAPTION) == 2 / 4
    assert is_near_copy("the KURILE islands!", CAPTION)
    assert is_near_copy("Malte Jaeger", "Malte Jäger")
    assert not is_near_copy("", "")
