import gzip
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

from tellmore import InputError
from tellmore.scoring import Scorer, tokenize
from tellmore.scoring.meteor import language, paraphrases
from tellmore.scoring.meteor.normalize import normalize
from tellmore.scoring.meteor.paraphrases import load_table

WORDS = """a the of on in is are man men guy woman lady child children kid dog dogs run runs running ran sofa couch big
    large small little car automobile photo picture . , U.S. Mr. it's t-shirt a-b-c x,y,z (red) 1,000 No. 5
    café ... 90's""".split()
PHRASES = ["a lot of", "many", "in front of", "before", "next to", "beside", "a number of", "several", "there is"]


def meteor(prediction, *references):
    return Scorer([references], ["meteor"], "none").score([prediction]).corpus["meteor"]


@pytest.fixture(scope="module")
def java_meteor(java):
    from pycocoevalcap.meteor.meteor import Meteor

    tool = Meteor()
    yield lambda texts, references: tool.compute_score(dict(enumerate(references)), dict(enumerate([t] for t in texts)))
    tool.meteor_p.kill()


@pytest.mark.parametrize(
    ("prediction", "reference", "weight"),
    [("Dog", "dog", 1.0), ("hopeful", "hopefulness", 0.6), ("sofa", "lounge", 0.8)],
)
def test_one_matched_word_scores_its_matchers_weight(prediction, reference, weight):
    assert meteor(prediction, reference) == pytest.approx(weight)


def test_a_paraphrase_matches_several_words():
    assert meteor("cannot", "can not") == pytest.approx(0.6)


def test_the_score_by_hand():
    # Content words weigh 0.75 and "the" 0.25. Three words match, in two chunks.
    precision, recall = 1.75 / 1.75, 1.75 / 2.5
    mean = precision * recall / (0.85 * precision + 0.15 * recall)
    assert meteor("the zebra grazes", "the striped zebra grazes") == pytest.approx(mean * (1 - 0.6 * (2 / 3) ** 0.2))


def test_the_best_reference_counts():
    assert meteor("a zebra", "two kettles", "a zebra", "a striped zebra") == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Mr. Li's U.S. t-shirt.", "mr. li 's us t shirt ."),
        ("1,000, “so”... No. 5", '1,000 , " so " ... no. 5'),
    ],
)
def test_normalisation(text, words):
    assert normalize(text, language.english()) == words.split()


def test_synthetic_texts_score_as_in_java(java_meteor):
    rng = random.Random(0)

    def text(longest):
        return " ".join(rng.choices(WORDS + PHRASES, k=rng.randint(1, longest)))

    sizes = [10] * 400 + [50] * 30 + [300] * 4  # the long ones overflow the beam, and most of their choices are pruned
    predictions, references = (
        [text(size) for size in sizes],
        [[text(n) for _ in range(rng.randint(1, 3))] for n in sizes],
    )
    corpus, rows = java_meteor(predictions, references)
    scores = Scorer(references, ["meteor"], "none").score(predictions)
    assert scores.rows["meteor"] == pytest.approx(rows, abs=1e-9)
    assert scores.corpus["meteor"] == pytest.approx(corpus, abs=1e-9)


def test_real_captions_score_as_in_java(java_meteor, expert_ratings):
    chosen = expert_ratings[::5]
    predictions, references = [row["text"] for row in chosen], [row["references"] for row in chosen]
    _, rows = java_meteor(map(tokenize, predictions), [list(map(tokenize, texts)) for texts in references])
    assert Scorer(references, ["meteor"]).score(predictions).rows["meteor"] == pytest.approx(rows, abs=1e-9)


def test_without_its_data_meteor_is_refused_and_not_replaced(monkeypatch):
    monkeypatch.setattr(language.importlib.util, "find_spec", lambda _: None)
    with pytest.raises(InputError, match="pip install pycocoevalcap"):
        language.English()


class TestIndex:
    @pytest.fixture
    def source(self, tmp_path):
        (tmp_path / "table.gz").write_bytes(gzip.compress(b"0.1\na lot\nmany\n0.2\nmany\nlots\n"))
        return tmp_path / "table.gz"

    @staticmethod
    def check(table):
        first, second = table.phrases_in([["not", "a", "lot"], ["many"]])
        assert list(first.values()) == [[(1, 2)]]
        assert table.between(first, second) == {next(iter(first)): {next(iter(second)): 0}}
        assert table.between(second, first) == {}

    def test_it_is_built_once(self, source, tmp_path):
        built = load_table(source, tmp_path / "cache")
        (path,) = (tmp_path / "cache").iterdir()
        inode = path.stat().st_ino
        again = load_table(source, tmp_path / "cache")
        self.check(again)
        assert path.stat().st_ino == inode
        assert np.array_equal(built.hashes, again.hashes)

    @pytest.mark.parametrize("kept", [0, 100])
    def test_a_damaged_one_is_built_again(self, source, tmp_path, kept):
        load_table(source, tmp_path / "cache")
        (path,) = (tmp_path / "cache").iterdir()
        path.write_bytes(path.read_bytes()[:kept])
        self.check(load_table(source, tmp_path / "cache"))

    def test_two_at_once_build_it_once_and_clear_up_after_a_killed_one(self, source, tmp_path, monkeypatch):
        load_table(source, tmp_path / "cache")
        (path,) = (tmp_path / "cache").iterdir()
        path.rename(path.with_name(f".{path.name}.0123abcd.tmp"))
        both_missed, build = threading.Barrier(2, timeout=30), Mock(wraps=paraphrases._build)
        monkeypatch.setattr(paraphrases._log, "info", lambda _: both_missed.wait())
        monkeypatch.setattr(paraphrases, "_build", build)
        with ThreadPoolExecutor(2) as threads:
            for table in threads.map(load_table, [source] * 2, [path.parent] * 2):
                self.check(table)
        assert (build.call_count, list(path.parent.iterdir())) == (1, [path])

    def test_it_works_where_no_cache_can_be_written(self, source):
        self.check(load_table(source, source / "beneath a file"))

    def test_a_damaged_source_is_named(self, source, tmp_path):
        source.write_bytes(source.read_bytes()[:-12])
        with pytest.raises(InputError, match=r"table\.gz.*damaged"):
            load_table(source, tmp_path / "cache")
