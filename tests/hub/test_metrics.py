import evaluate
import pytest
from huggingface_hub import SpaceCard

import tellmore
from tellmore.hub import publish
from tellmore.registration.metric_modules import metric_scripts

TEXTS = {"predictions": ["a dog runs", "two cats"], "references": [["a dog runs on grass"], ["two cats sleep"]]}


@pytest.mark.parametrize("name", metric_scripts())
def test_every_metric_loads_from_the_hub(name, hub):
    publish(name, f"you/{name}")
    assert evaluate.load(f"you/{name}").features == tellmore.load_metric(name).features
    card = SpaceCard(hub.files(f"you/{name}", "space")["README.md"].decode())
    assert (card.data.sdk, card.data.tags[:2]) == ("static", ["evaluate", "metric"])
    assert f'>>> metric = evaluate.load("you/{name}"' in card.text


def test_a_metric_gives_the_same_scores_under_another_name(hub):
    publish("coco_rouge", "our-lab/rouge-l")
    assert evaluate.load("our-lab/rouge-l").compute(**TEXTS) == tellmore.load_metric("coco_rouge").compute(**TEXTS)


def test_discourse_dice_computes_from_the_hub(hub, cli):
    assert cli("publish", "discourse_dice", "you/discourse_dice").stdout == f"{hub.url}/spaces/you/discourse_dice\n"
    texts = {"predictions": [["A sofa and a lamp.", "A rug."]], "references": [["A sofa and a table.", "A rug."]]}
    assert evaluate.load("you/discourse_dice").compute(**texts)["per_sentence"][:2] == [0.5, 1]


def test_the_users_own_metric_goes_up_with_the_modules_it_imports_and_nothing_else(hub, tmp_path):
    (folder := tmp_path / "letters").mkdir()
    (folder / ".env").write_text("SECRET=1")
    (folder / "counting.py").write_text("def count(texts):\n    return sum(map(len, texts))\n")
    (folder / "letters.py").write_text(
        "import datasets\nimport evaluate\n\nfrom .counting import count\n\n"
        "class Letters(evaluate.Metric):\n"
        "    def _info(self):\n"
        "        return evaluate.MetricInfo('', '', datasets.Features({'predictions': datasets.Value('string')}))\n"
        "    def _compute(self, predictions):\n"
        "        return {'letters': count(predictions)}\n"
    )
    assert publish(folder, "you/letters").files == ("README.md", "counting.py", "index.html", "letters.py")
    assert evaluate.load("you/letters").compute(predictions=["ab", "cde"]) == {"letters": 5}
