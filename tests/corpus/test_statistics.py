import csv
import json
import math

import numpy as np
import pytest

from tellmore import InputError
from tellmore.corpus import corpus_statistics
from tellmore.corpus.statistics.classifier import split_pairs, train_classifier
from tellmore.corpus.statistics.measures import cosine_contrast, jaccard_contrast, read_coverage
from tellmore.corpus.statistics.pairs import Pair, read_corpus
from tellmore.corpus.statistics.words import Ngram, Sizes, WordFrequencies, frequent_ngrams, table_1

THINGS = "boat house bridge train tower church castle horse".split()
SYNTHETIC = [
    (f"A {colour} {thing} under a grey sky", f"The {town} {thing} in 1910")
    for thing in THINGS
    for colour, town in (("red", "Kiel"), ("white", "Tromsø"), ("small", "Porto"))
]


def counts(*articles):
    keys = ("article_id", "images", "with_caption", "with_alt")
    return json.dumps({"format": 1, "articles": [dict(zip(keys, one, strict=True)) for one in articles]})


def test_a_corpus_gives_results_a_report_and_a_classifier(cli, tmp_path):
    pairs = [*SYNTHETIC, ("<b>$x^$ 東京</b>", "NA"), (" ", "Lacks its description")]
    records = [
        {"article_id": f"A{n // 2}", "filename": f"{n}.jpg", "split": "train", "context": "", "caption": {"raw": c}}
        | {"description": {"raw": d}}
        for n, (d, c) in enumerate(pairs)
    ]
    (tmp_path / "wiki_split.json").write_text(json.dumps({"images": records}))
    (tmp_path / "articles.json").write_text(counts(("<i>A</i>", 4, 4, 1), ("B", 1, 0, 1), ("C", 0, 0, 0)))
    done = cli("corpus", "stats", tmp_path, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert "79.3%" in done.stdout
    assert "a caption, 1 in all" in done.stderr

    results = json.loads((tmp_path / "out" / "results.json").read_text(encoding="utf-8"))
    assert (results["table_1"]["all"]["pairs"], results["table_1"]["all"]["articles"]) == (25, 13)
    assert (results["coverage"]["caption"]["mean"], results["coverage"]["alt_text"]["mean"]) == (0.5, 0.625)
    similarity, speech = results["embedding_similarity"], results["parts_of_speech"]
    assert similarity["matched"]["interval"][0] > similarity["shuffled"]["interval"][1]
    assert speech["description"]["groups"]["adjectives"]["mean"] == pytest.approx(2 / 7, abs=0.05)
    assert speech["caption"]["groups"]["proper_nouns"]["mean"] > 0.15
    assert results["bigrams"]["description"][0] == {"text": "grey sky", "count": 24}
    assert results["classifier"]["test"]["mean"] > 0.7
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/svg+xml') == 8
    assert "&lt;i&gt;A&lt;/i&gt;" in page
    assert {path.name for path in (tmp_path / "out" / "text_purpose").iterdir()} == {"config.json", "model.safetensors"}


def test_two_pairs_without_a_word_give_results_and_no_classifier():
    results = corpus_statistics([("?", "!"), ("…", "!")])
    assert results["classifier"] is None
    assert "20 pairs" in results["notes"][0]
    assert json.dumps(results, allow_nan=False)


def test_table_1_by_hand():
    table = table_1([Pair("A red dog.", "Rex", "test", "x"), Pair("a dog", "Über Rex", "train", "x")])
    assert list(table) == ["train", "test", "all"]
    assert (table["all"].pairs, table["all"].articles, table["test"].pairs) == (2, 1, 1)
    assert table["all"].description == Sizes(words=2.5, word_length=11 / 5, characters_per_word=3, vocabulary=3)
    assert table["all"].caption.vocabulary == 2


def test_ngrams_span_no_punctuation_and_no_dropped_word():
    texts = ["Black-and-white photo of New York, New Jersey", "new york"]
    bigrams = [Ngram("new york", 2), Ngram("new jersey", 1), Ngram("white photo", 1)]
    assert frequent_ngrams(texts, 2, stop_words=False) == bigrams
    assert Ngram("black and white", 1) in frequent_ngrams(texts, 3, stop_words=True)


def test_a_words_leaning_is_its_log_ratio_over_the_standard_error():
    hat = WordFrequencies.of(["hat hat hat sky"], ["hat award"]).words[0]
    assert (hat.word, hat.description, hat.caption) == ("hat", 3, 1)
    assert hat.leaning == round(math.log((3.5 / 4) / (1.5 / 2)) / math.sqrt(1 / 3.5 + 1 / 1.5), 2)


def test_shuffled_pairs_never_keep_their_own_caption():
    cosine = cosine_contrast(np.eye(5), np.eye(5), seed=0)
    assert (cosine.matched.mean, cosine.shuffled.mean, cosine.ks_statistic) == (1, 0, 1)
    assert cosine.ks_p == pytest.approx(2 / math.comb(10, 5))
    jaccard = jaccard_contrast(["a b", "c"], ["a d", "c"], str.split, seed=0)
    assert (jaccard.matched.mean, jaccard.shuffled.mean) == (pytest.approx((2 / 3 + 0) / 2), 1)


def test_splits_keep_articles_or_neighbours_together_and_respect_the_corpuss_own():
    for pairs in ([Pair("d", "c", None, f"A{n // 5}") for n in range(1000)], [Pair("d", "c")] * 1000):
        splits = split_pairs(pairs, seed=1)
        parts = [splits.train, splits.validation, splits.test]
        assert [len(part) for part in parts] == [800, 100, 100]
        assert sum(len(set(part // 5)) for part in parts) == len(set(np.concatenate(parts) // 5)) == 200
    own = split_pairs([Pair("d", "c", name) for name in ["test", "train", "validation", "train"]], seed=0)
    assert (own.train.tolist(), own.validation.tolist(), own.test.tolist()) == ([1, 3], [2], [0])


def test_the_classifier_never_learns_from_its_test_pairs():
    random = np.random.default_rng(0)
    texts = [f"w{number}" for number in random.permutation(800)]  # each can only be memorised
    trained = train_classifier(texts, random.normal(size=(800, 4)) / 9, split_pairs([Pair("d", "c")] * 400, 0), 0)
    assert trained.accuracy.test.interval[0] < 0.5 < trained.accuracy.test.interval[1]


def test_any_two_columns_are_read_as_text(tmp_path):
    with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=";").writerows(
            [["Alt Text", "Legend", "split"], ["NA", "1; 2", "val"], ["7", "é", ""]]
        )
    pairs = read_corpus(tmp_path / "t.csv", caption_column="legend").pairs
    assert pairs == [Pair("NA", "1; 2", "validation"), Pair("7", "é")]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ('{"a": "x", "b": "y"}', (), "--description-column.*'a', 'b'"),
        ('{"a": "x", "b": "y"}', ("a", "c"), "no column is named 'c'"),
        ('{"a": "x", "b": "y"}', ("a", "a"), "cannot hold both"),
        ('{"a": "x", "b": "y"}', ("a", "b"), "there are 1"),
        ('{"alt": "x", "caption": "y"}\n{"alt": 3, "caption": "y"}', (), "line 2: 'alt' must be a string"),
    ],
)
def test_a_bad_table_is_named(content, columns, message, tmp_path):
    (tmp_path / "t.jsonl").write_text(content)
    with pytest.raises(InputError, match=message):
        read_corpus(tmp_path / "t.jsonl", *columns)


@pytest.mark.parametrize(("name", "advice"), [("t.csv", "--description-column"), ("", "corpus build")])
def test_what_is_no_corpus_gets_advice(name, advice, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\na,b\n")
    with pytest.raises(InputError, match=advice):
        read_corpus(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (counts(("A", 1, 2, 0)), "article 1: it has 1 images"),
        (counts(("A", "1", 0, 0)), "'images' must be a count"),
        ('{"format": 2, "articles": []}', "format is 2"),
    ],
)
def test_bad_counts_are_named(content, message, tmp_path):
    (tmp_path / "articles.json").write_text(content)
    with pytest.raises(InputError, match=message):
        read_coverage(tmp_path, 0)


@pytest.mark.parametrize("name", ["results.json", "report.html", "text_purpose/model.safetensors"])
def test_the_users_files_are_not_replaced(name, tmp_path):
    (tmp_path / "text_purpose").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="not written by this command"):
        corpus_statistics(SYNTHETIC, tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_the_real_pairs_have_the_papers_sizes(real_data):
    table = real_data("concadia/runs/description_caption_none_resnet-lstm_bert.csv")
    found = table_1(read_corpus(table, "label_true", "context_true").pairs)["all"]
    assert found.pairs == 9691
    sizes = [found.description.words, found.caption.words, found.description.vocabulary, found.caption.vocabulary]
    assert sizes == pytest.approx([14.29, 12.67, 16_610, 23_650], rel=0.02)
