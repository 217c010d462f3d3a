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
        ["1. A bed.", "2. A lamp."],
        ["The number is 7.", "It shows the letter A.", "There is a TV."],
        ["**Bedroom:**\n\nA bed.", "A lamp."],
        [],
    ],
)
def test_a_string_is_split_where_its_sentences_end(sentences):
    assert Text.of(" ".join(sentences)).sentences == sentences


def test_a_line_break_ends_a_sentence():
    assert Text.of("a bed\n\n a lamp\n").sentences == ["a bed", "a lamp"]


def test_a_text_that_comes_as_sentences_is_never_split_again():
    sentences = ["no stop", "two. in one.", "", "last"]
    assert Text.of(sentences).sentences == sentences


@settings(derandomize=True, deadline=None)
@given(st.text('ab A1.!?\n")', max_size=40))
def test_splitting_loses_no_word(text):
    def letters(string):
        return [mark for mark in string if mark.isalnum()]

    assert letters("".join(Text.of(text).sentences)) == letters(text)
