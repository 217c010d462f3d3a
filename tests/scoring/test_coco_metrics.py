"""BLEU, ROUGE-L and CIDEr against pycocoevalcap, and against published figures."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from tellmore.scoring import DocumentFrequencies, Scorer

METRICS = ["bleu", "rouge_l", "cider"]
WORDS = st.sampled_from(["a", "a", "dog", "Dog", "on", "the", "é", "1\xa01/2", "x  y", "."])
SEEDED = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def texts(fewest):
    return st.lists(WORDS, min_size=fewest, max_size=12).map(" ".join)


ROWS = st.lists(st.tuples(texts(1), st.lists(texts(1), min_size=1, max_size=5)), min_size=1, max_size=8)


@SEEDED
@given(ROWS)
def test_corpus_and_row_values_equal_pycocoevalcap(rows):
    scores = Scorer([references for _, references in rows], METRICS, "none").score([text for text, _ in rows])
    inputs = {i: row[1] for i, row in enumerate(rows)}, {i: [row[0]] for i, row in enumerate(rows)}
    expected = {"rouge_l": Rouge().compute_score(*inputs), "cider": Cider().compute_score(*inputs)}
    for order, values in enumerate(zip(*Bleu().compute_score(*inputs, verbose=0), strict=True), 1):
        expected[f"bleu_{order}"] = values
    assert scores.corpus.keys() == expected.keys()
    for key, (corpus, per_row) in expected.items():
        assert scores.corpus[key] == pytest.approx(corpus, rel=1e-10, abs=1e-30)
        assert scores.rows[key] == pytest.approx(per_row, rel=1e-10, abs=1e-30)


@SEEDED
@given(ROWS)
def test_one_row_with_the_frequencies_of_a_corpus_scores_as_within_it(rows):
    predictions, references = zip(*rows, strict=True)
    together = Scorer(references, ["cider"], "none").score(predictions).rows["cider"]
    frequencies = DocumentFrequencies(references, "none")
    alone = Scorer(references[-1:], ["cider"], "none", document_frequencies=frequencies).score(predictions[-1:])
    assert alone.corpus["cider"] == pytest.approx(together[-1])


def test_words_that_the_corpus_lacks_weigh_as_the_rarest():
    frequencies = DocumentFrequencies([["a dog"], ["a cat"]])
    scores = Scorer([["a red fox"]], ["cider"], document_frequencies=frequencies).score(["a red hen"])
    # "a" weighs 0 and all else log 2, so half of the unigrams and half of the bigrams match.
    assert scores.corpus["cider"] == pytest.approx(10 * (0.5 + 0.5) / 4)


@pytest.mark.parametrize("name", ["description_caption_none_resnet-lstm_bert", "caption_none_none_resnet-lstm_none"])
def test_the_command_gives_concadias_published_scores(cli, real_data, name):
    published = json.loads(real_data("concadia/runs/published_scores.json").read_text())[f"{name}.csv"]
    columns = "--prediction-column", "label_generated", "--reference-column", "label_true"
    done = cli("score", real_data(f"concadia/runs/{name}.csv"), *columns, "--tokenizer", "none", "--json")
    scores = json.loads(done.stdout)["systems"]["default"]["scores"]
    assert scores == pytest.approx(published, abs=1e-12)
