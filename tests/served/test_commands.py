import json
from math import log

import pytest
from PIL import Image

from tellmore.backends import Endpoint, Question, Served
from tellmore.backends.endpoint import judge_on_server
from tellmore.features.images import picture_at
from tellmore.runtime.storage import cache_root
from tellmore.verification.judge import Judge
from tests.chat_server import ChatServer, answer, image_of, prompt_of

KEY = "sk-test-0123456789abcdef"
DOG = Question("Is there a dog?")


def test_a_study_reports_what_the_server_did_and_keeps_the_key_out(cli, server, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    server.reply = lambda body: answer(None, refusal=f"No, {KEY}") if image_of(body).width == 40 else answer("A cup.")
    out = tmp_path / "out"
    done = cli("study", "--data", photos, "--endpoint", server.url, "--detector", "none", "--out", out)
    assert done.returncode == 0, done.stderr
    results = json.loads((out / "results.json").read_text())
    assert (results["systems"]["g"]["refused"], results["systems"]["g"]["prompt_tokens"]) == (1, 280)
    assert results["settings"]["decoders"]["s25"]["may_be_ignored"] == ["top_k", "seed"]
    for said in (
        "were refused",
        "may ignore top_k and seed",
        "2,520 prompt tokens",
        "wrote the same text",
        "b2 (beams)",
    ):
        assert said in done.stdout
    assert server.keys == {f"Bearer {KEY}"}
    stored = [path for path in out.rglob("*") if path.is_file()]
    assert [path for path in stored if KEY.encode() in path.read_bytes()] == []
    assert KEY not in done.stdout + done.stderr


def test_describe_samples_several_candidates_and_shows_a_refusal(cli, server, photos):
    done = cli("describe", photos / "40.png", "--endpoint", server.url, "--candidates", 3, "--context", "Tea", "--json")
    candidates = json.loads(done.stdout)["images"][0]["candidates"]
    assert len({candidate["text"] for candidate in candidates}) == 3
    assert prompt_of(server.bodies[0]).startswith("Caption: Tea\n")
    server.reply = lambda _: answer(None, refusal="I cannot.")
    assert "[refused: I cannot.]" in cli("describe", photos / "41.png", "--endpoint", server.url).stdout


def test_a_refusal_never_becomes_alt_text(cli, server, photos, tmp_path):
    (photos / "page.html").write_text('<img src="40.png"><img src="41.png">')
    server.reply = lambda body: answer("A red card.") if image_of(body).width == 40 else answer("No.", refusal="No.")
    done = cli("alt-text", photos, "--endpoint", server.url, "--out", tmp_path / "drafts", "--no-mark")
    assert "the model refused" in done.stdout
    page = (tmp_path / "drafts" / "page.html").read_text()
    assert ('alt="A red card."' in page, page.count("alt=")) == (True, 1)


def test_a_grids_prompted_column_may_be_served(cli, server, photos, jsonl, tmp_path):
    Image.new("RGB", (44, 30)).save(photos / "44.png")
    texts = {"description": "A chair stands here.", "caption": "A chair in Oslo.", "context": "Chairs are old."}
    rows = [
        {"image": str(path), "split": split, **texts}
        for path, split in zip(sorted(photos.iterdir()), ["train", *["validation", "test"] * 2], strict=True)
    ]
    (recipe := tmp_path / "grid.yaml").write_text("models: {Mock: {prompted: mock}}\ncontexts: [none, other]\n")
    command = ["grid", "--recipe", recipe, "--data", jsonl(rows), "--out", tmp_path / "grid", "--endpoint", server.url]
    assert "cannot run the decoder b5" in cli(*command).stderr
    done = cli(*command, "test_decoder=g")
    assert done.returncode == 0, done.stderr
    assert len(server.bodies) == 4 * 4
    assert any(prompt_of(body).startswith("Caption: A chair in Oslo.") for body in server.bodies)


def ask(server, photos, question=DOG):
    return Judge(Served(Endpoint(server.url), "mock")).ask(picture_at(photos / "40.png"), [question])[question]


def test_a_judge_sums_the_spellings_of_each_answer(server, photos):
    rivals = [
        {"token": token, "logprob": log(p)} for token, p in {"Yes": 0.5, " yes": 0.2, "No": 0.1, "It": 0.1}.items()
    ]
    tokens = [{"token": "**", "logprob": 0}, rivals[0] | {"top_logprobs": rivals}]
    server.reply = lambda _: answer("**Yes**", logprobs=tokens)
    assert ask(server, photos) == pytest.approx({"yes": log(0.7), "no": log(0.1)}, abs=1e-3)
    ask(server, photos)
    assert len(server.bodies) == 1


def test_a_judge_that_rejects_log_probabilities_and_reasons_first_still_judges(server, photos):
    def reply(body):
        if "logprobs" in body or "top_logprobs" in body:
            return 400, {"error": {"message": "logprobs is not supported"}}
        if body["max_tokens"] < 100:
            return answer("<think>Yes or no", "length")
        return answer("<think>Yes or no?</think>No." if "dog?" in prompt_of(body) else "There are 2 cats.")

    server.reply = reply
    assert ask(server, photos) == {"yes": -7, "no": 0}
    counted = ask(server, photos, Question("How many cats are there?", ("one", "two", "three"), "There are"))
    assert max(counted, key=counted.get) == "two"


def test_verify_takes_a_served_judge_and_fails_if_it_never_answers(cli, server, photos, tiny_owl, tmp_path):
    command = [
        "verify",
        photos / "40.png",
        "--text",
        "A dog.",
        "--endpoint",
        server.url,
        "--detector",
        tiny_owl,
        "--json",
    ]
    server.reply = lambda _: answer("There is no way to tell.")
    done = cli(*command)
    assert done.returncode == 2
    assert "said neither yes nor no" in done.stderr
    found = {}
    for word in ("Yes", "No"):
        server.reply = lambda _, word=word: answer(word)
        found[word] = json.loads(cli(*command, "--judge", word, "--out", tmp_path / word).stdout)["faithfulness"]
    assert found["Yes"] > found["No"]
    assert json.loads((tmp_path / "No" / "results.json").read_text())["judge_tokens"]["prompt"] > 0
    assert list(cache_root().glob("judge-answers/*"))


def test_a_judges_own_server_gets_its_own_key_only(cli, server, photos, tiny_owl, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert judge_on_server("m", server.url, server.url).endpoint.key() == KEY
    with ChatServer() as judging:
        judging.reply = lambda _: answer("Yes")
        servers = ["--endpoint", server.url, "--judge-endpoint", judging.url, "--detector", tiny_owl]
        done = cli("study", "--data", photos, "--decoders", "g", "--verify", *servers, "--out", tmp_path / "out")
        assert done.returncode == 0, done.stderr
        assert "Judging them took" in done.stdout
        assert (len(server.bodies), judging.keys) == (4, {"Bearer none"})
