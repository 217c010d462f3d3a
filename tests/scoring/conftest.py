import csv
import json
import shutil

import pytest


@pytest.fixture(scope="session")
def java():
    if shutil.which("java") is None:
        pytest.skip("the reference tool needs Java")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", "-Dfile.encoding=UTF-8")
        yield


@pytest.fixture(scope="session")
def java_tokenize(java):
    """Another caption follows each text, because the Java tokenizer looks across the end of a line."""
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    def tokenize(texts):
        captions = {row: [{"caption": text}, {"caption": "A dog"}] for row, text in enumerate(texts)}
        return [lines[0] for lines in PTBTokenizer().tokenize(captions).values()]

    return tokenize


@pytest.fixture(scope="session")
def concadia_run(real_data):
    """Predictions and references of one published run."""
    path = real_data("concadia/runs/description_caption_none_resnet-lstm_bert.csv")
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["label_generated"] for row in rows], [[row["label_true"]] for row in rows]


@pytest.fixture(scope="session")
def expert_ratings(real_data):
    return [json.loads(line) for line in real_data("ratings/flickr8k_expert.jsonl").read_text("utf-8").splitlines()]
