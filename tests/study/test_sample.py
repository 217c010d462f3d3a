import re

from tellmore.records import read_examples
from tellmore.sample import write_sample


def test_the_sample_is_the_same_every_time(tmp_path):
    first, second = (write_sample(tmp_path / name, {"test": 3}) for name in "ab")
    assert first.read_text() == second.read_text()
    assert read_examples(first)[0].image.read_bytes() == read_examples(second)[0].image.read_bytes()


def test_descriptions_have_five_sentences_vary_and_name_only_colours_that_are_there(rooms):
    examples = read_examples(rooms)
    texts = [text for example in examples for text in example.references]
    assert {len(text.sentences) for text in texts} == {5}
    assert len({text.string for text in texts}) > 0.95 * len(texts)
    colours = {item.attribute for example in examples for item in example.objects}
    for example in examples:
        named = colours.intersection(re.findall(r"\w+", example.references[0].string))
        assert named
        assert named <= {item.attribute for item in example.objects}
