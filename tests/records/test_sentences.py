import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tellmore.records import Text


@pytest.mark.parametrize(
    "sentences",
    [
        ["a dog runs .", "it is brown ."],
        ["Is it a dog?", "Yes!", "no stop at the end"],
        ["Mr. Smith is 1.8 m tall, e.g. like John F. Kennedy.", "He waves."],
        ['The sign says "Stop."', "It is red..."],
        ["The number is 7.", "It shows the letter A.", "There is a TV."],
        [],
    ],
)
def test_a_string_is_split_where_its_sentences_end(sentences):
    assert Text.of(" ".join(sentences)).sentences == sentences


@pytest.mark.parametrize("text", ["1. A bed.\n2. A lamp.", "**Bedroom:**\n\nA bed. A lamp.", "Sure! A bed. A lamp."])
def test_numbering_labels_and_pleasantries_are_in_no_sentence(text):
    assert Text.of(text).sentences == ["A bed.", "A lamp."]


def test_a_line_break_ends_a_sentence():
    assert Text.of("a bed\n\n a lamp\n").sentences == ["a bed", "a lamp"]


def test_a_text_that_comes_as_sentences_is_never_split_again():
    sentences = ["no stop", "two. in one.", "", "last"]
    assert Text.of(sentences).sentences == sentences


@settings(derandomize=True, deadline=None)
@given(st.text('ab A1.!?\n")', max_size=40))
def test_splitting_loses_no_word(text):
    def letters(string):
        return [mark for mark in string if mark.isalpha()]  # a digit may number a list's item

    assert letters("".join(Text.of(text).sentences)) == letters(text)
