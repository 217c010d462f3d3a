"""The decoder `vf`, with scripted writers and a judge that knows the pictures."""

import pytest

from tellmore import InputError
from tellmore.backends import Backend, Capability, Completion, Request, Run, register_backend
from tellmore.backends.models import BACKENDS
from tellmore.decoding import Decoder, load_model
from tellmore.describing import describe
from tellmore.features.images import picture_at
from tellmore.records import read_predictions
from tellmore.study import Decoding, study
from tellmore.verification import Verifier
from tests.chat_server import ChatServer, answer

FIRST = ["There is a dog.", "There is a towel.", "There is a cat and a towel.", ""]
NEXT = ["There is a towel.", "There is a horse.", "There is a sink.", "There is a sink and a dog."]


class Scripted(Backend):
    """Proposes the sentences of `FIRST`, and after an opening those of `NEXT`. Greedy search writes the first."""

    capabilities = Capability.SAMPLING | Capability.CONTINUING

    def __init__(self, name, options):
        pass

    def generate(self, requests, run):
        number = int(run.decoder.name[-1]) + 1 if run.decoder.samples else 0
        if run.sentences is None:
            return [[Completion(f"{FIRST[number]} {NEXT[number]}")] for _ in requests]
        return [[Completion((NEXT if request.opening else FIRST)[number])] for request in requests]


@pytest.fixture
def rows(oracle, tmp_path, jsonl):
    register_backend("script", "writes from a script", Scripted)
    yield jsonl([{"id": colour, "image": f"{colour}.png", "references": ["A towel."]} for colour in ("red", "blue")])
    del BACKENDS["script"]


def written(rows, oracle, out, decoding, **options):
    done = study(rows, out=out, decoding=decoding, verify=True, metrics=["cider"], **oracle, **options)
    return done, {(row.system, row.id): row for row in read_predictions(out / "predictions.jsonl")}


def test_each_sentence_is_the_best_supported_that_says_something_new(rows, oracle, tmp_path):
    decoding = Decoding(decoders=["g", "vf", "mine=vf"], max_new_tokens=40)
    done, texts = written(rows, oracle, tmp_path / "out", decoding, model="script:one")
    assert texts["g", "red"].text.string == "There is a dog. There is a towel."
    assert texts["vf", "red"].text.string == texts["mine", "red"].text.string == "There is a towel. There is a sink."
    assert texts["vf", "blue"].text.string.startswith("There is a dog.")
    assert done.results["settings"]["decoders"]["vf"]["chooses_among"] == "sentences"
    assert any("its own measures flatter" in note for note in done.results["notes"])


def test_the_limit_on_tokens_holds_for_the_whole_text(rows, oracle, tmp_path):
    decoding = Decoding(decoders=["vf"], max_new_tokens=6)
    row = written(rows, oracle, tmp_path / "out", decoding, model="script:one")[1]["vf", "red"]
    assert (row.text.string, row.cut_off) == ("There is a towel. There is", True)


def test_a_server_proposes_whole_texts_and_is_asked_once(rows, oracle, tmp_path, not_offline):
    with ChatServer() as server:
        server.reply = lambda body: answer("There is a sink." if body["temperature"] else "There is a dog.")
        for _ in range(2):
            _, texts = written(rows, oracle, tmp_path / "out", Decoding(decoders=["vf"]), endpoint=server.url)
    assert [texts["vf", key].text.string for key in ("red", "blue")] == ["There is a sink.", "There is a dog."]
    assert len(server.bodies) == 2 * 4
    assert len({body.get("seed") for body in server.bodies}) == 1 + 2 * 3
    assert texts["vf", "red"].completion_tokens == 4 * 9


def test_describe_takes_it(rows, oracle, tmp_path, monkeypatch):
    monkeypatch.setattr("tellmore.verification.choosing.Verifier", lambda device: Verifier(**oracle))
    (described,) = describe(tmp_path / "red.png", model="script:one", decoders=["vf"])
    assert described.text == "There is a towel. There is a sink."


def test_a_chat_model_goes_on_for_one_sentence_whatever_its_own_number(chat, oracle, tmp_path):
    backend = load_model(chat, sentences=3, precision="fp32").backend
    words = backend.tokenizer.encode(" A dog runs. It is red. It is big.", add_special_tokens=False)

    def saying(_):
        script = iter(words)
        return [lambda _, scores: scores.index_fill(1, scores.new_tensor([next(script, 0)]).long(), 1e4)]

    request = [Request(picture_at(tmp_path / "red.png"), opening="There is a towel.")]
    texts = [
        backend.generate(request, Run(Decoder.named("g"), None, "g", guidance=saying, sentences=n)) for n in (1, None)
    ]
    assert [text.text for ((text,),) in texts] == ["A dog runs.", "A dog runs. It is red. It is big."]


@pytest.mark.parametrize(("name", "message"), [("vf+tb", "its steering twice"), ("vf+b2", "both search and sample")])
def test_it_is_not_combined_with_a_search(name, message):
    with pytest.raises(InputError, match=message):
        Decoder.named(name)
