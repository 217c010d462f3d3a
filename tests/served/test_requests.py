import json
import threading
import time

import pytest
from PIL import Image

from tellmore import InputError
from tellmore.backends import Endpoint
from tellmore.backends.served import _first_of
from tellmore.study import Decoding, generate
from tests.chat_server import ChatServer, answer, image_of

KEY = "sk-test-0123456789abcdef"


def rows_of(folder):
    return [json.loads(line) for line in (folder / "predictions.jsonl").read_text().splitlines()]


@pytest.fixture
def run(cli, server, photos, tmp_path):
    def call(*more, decoders="g"):
        chosen = ["--decoders", decoders] if decoders else []
        return cli("generate", "--data", photos, "--out", tmp_path / "out", "--endpoint", server.url, *chosen, *more)

    return call


def test_decoders_become_the_servers_settings_and_its_own_defaults_are_switched_off(run, server):
    done = run("--limit", 1, "--concurrency", 1, "--max-new-tokens", 50, decoders="g,s25,warm=st70+n90+mp5+rp110")
    assert "mock used 210 prompt tokens and 27 completion tokens in 3 requests" in done.stderr
    greedy, top_k, warm = ({k: v for k, v in body.items() if k not in ("messages", "seed")} for body in server.bodies)
    usual = {"model": "mock", "max_tokens": 50}
    assert greedy == usual | {"temperature": 0, "repetition_penalty": 1}
    assert top_k == usual | {"temperature": 1, "top_p": 1, "top_k": 25, "min_p": 0, "repetition_penalty": 1}
    assert warm == usual | {"temperature": 0.7, "top_p": 0.9, "top_k": -1, "min_p": 0.05, "repetition_penalty": 1.1}
    assert server.bodies[1]["seed"] != server.bodies[2]["seed"]


@pytest.mark.parametrize("decoder", ["b2", "db2", "gr", "tb"])
def test_a_decoder_that_a_server_cannot_run_is_refused_before_any_request(run, server, decoder):
    done = run(decoders=f"g,{decoder}")
    assert (done.returncode, server.bodies) == (2, [])
    assert f"cannot run the decoder {decoder}" in done.stderr


def test_the_default_decoders_are_those_that_the_server_takes(run, server, tmp_path):
    def strict(body):
        unknown = next((name for name in ("top_k", "min_p", "repetition_penalty", "max_tokens") if name in body), None)
        return (400, {"error": {"message": f"Unknown parameter: '{unknown}'."}}) if unknown else answer("A cup.")

    server.reply = strict
    done = run(decoders=None)
    assert "are left out: b2 (beams), s25 (top_k)" in done.stderr
    assert {row["system"] for row in rows_of(tmp_path / "out")} == {"g", "st50", "n25", "n50", "n95"}
    assert sum(not isinstance(strict(body), tuple) for body in server.bodies) == 5 * 4
    done = run(decoders="s25")
    assert done.returncode == 2
    assert "cannot run the decoder s25: its server rejects top_k" in done.stderr


def test_requests_run_side_by_side_up_to_the_limit(run, server):
    together, lock, open_now, most = threading.Barrier(3), threading.Lock(), [], []

    def reply(body):
        with lock:
            open_now.append(1)
            most.append(len(open_now))
        together.wait(20)
        open_now.pop()
        return answer("A cup.")

    server.reply = reply
    assert run("--concurrency", 3, decoders="g,n50,n90").returncode == 0
    assert (max(most), len(most)) == (3, 12)


def test_after_a_failure_no_finished_text_is_asked_for_again(run, server, tmp_path):
    def reply(body):
        if image_of(body).width == 41:
            return 500, {"error": {"message": "out of memory"}}
        time.sleep(0.3)  # still under way when the other fails
        return answer(f"It is {image_of(body).width} wide.")

    server.reply = reply
    done = run()
    assert done.returncode == 2
    assert "answered 500: out of memory" in done.stderr
    server.reply, server.bodies = lambda body: answer("Now it works."), []
    assert run().returncode == 0
    assert [image_of(body).width for body in server.bodies] == [41]
    texts = [row["text"] for row in rows_of(tmp_path / "out")]
    assert texts == ["It is 40 wide.", "Now it works.", "It is 42 wide.", "It is 43 wide."]


def test_retry_after_is_obeyed(run, server):
    times = []

    def reply(body):
        times.append(time.monotonic())
        return answer("A cup.") if times[1:] else (429, {}, {"Retry-After": 1})

    server.reply = reply
    assert run("--limit", 1).returncode == 0
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (lambda _: (401, {"error": {"message": f"{KEY} is wrong"}}), "401: [the key] is wrong. Check OPENAI_API_KEY"),
        (lambda _: (429, {}), "Try a lower --concurrency"),
        (lambda _: (404, b"Not found"), "Check the model's name"),
        (lambda _: time.sleep(1) or answer("Late."), "gave no answer within 0.2 seconds, in 5 tries"),
        (lambda _: (200, b'{"choices": [', {"Content-Length": 500}), "broke off its answer"),
        (lambda _: (200, b'{"choices": ['), "an answer that is broken"),
        (lambda _: (200, b"<html>Log in</html>"), "not that of an OpenAI-compatible server"),
        (lambda _: {"choices": []}, "an answer that is broken"),
    ],
)
def test_a_failing_server_is_named_and_leaves_no_predictions(run, server, reply, message, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.reply = reply
    done = run("--request-timeout", 0.2)
    assert done.returncode == 2
    assert message in done.stderr
    assert KEY not in done.stderr
    assert not (tmp_path / "out" / "predictions.jsonl").exists()


def test_each_kind_of_answer_is_recorded_as_what_it_is(run, server, photos, tmp_path):
    replies = [
        answer(None, refusal="I cannot."),
        answer(""),
        answer("A cup and", "length"),
        answer("A cup.", reasoning_content="It is round."),
        answer("<think>It is flat.</think>\nA plate."),
        answer("A", "content_filter"),
    ]
    for width in (44, 45):
        Image.new("RGB", (width, 30)).save(photos / f"{width}.png")
    server.reply = lambda body: replies[image_of(body).width - 40]
    for _ in range(2):  # the second reads what the first stored
        run()
        kept = ("text", "refusal", "cut_off", "reasoning")
        assert [{key: row[key] for key in kept if key in row} for row in rows_of(tmp_path / "out")] == [
            {"text": "", "refusal": "I cannot."},
            {"text": ""},
            {"text": "A cup and", "cut_off": True},
            {"text": "A cup.", "reasoning": "It is round."},
            {"text": "A plate.", "reasoning": "It is flat."},
            {"text": "", "refusal": "The server's filter stopped it"},
        ]
    assert len(server.bodies) == 6


def test_an_image_is_sent_upright_shrunk_and_without_metadata(run, server, photos):
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "At home"
    Image.new("RGB", (3000, 1500)).save(photos / "0.jpg", exif=exif, comment="At home")
    run("--limit", 1)
    run("--limit", 1, "--max-image-size", 200)
    sent = [image_of(body) for body in server.bodies]
    assert [(image.size, image.info, len(image.getexif())) for image in sent] == [
        ((512, 1024), {}, 0),
        ((100, 200), {}, 0),
    ]


def test_images_follow_no_redirect_and_no_proxy(run, server, monkeypatch):
    with ChatServer() as other:
        for name in ("HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        server.reply = lambda _: (307, b"", {"Location": f"{other.url}/chat/completions"})
        assert "A redirect is not followed" in run().stderr
        assert other.bodies == []


@pytest.mark.parametrize(
    "url", ["localhost:8000", "ftp://host/v1", "http://me:secret@host/v1", "http://h/v1?key=secret"]
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError) as error:
        Endpoint(url)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
def test_a_url_may_be_written_in_the_usual_ways(ending):
    assert Endpoint(f"http://localhost:8000{ending}").url == "http://localhost:8000/v1"


def test_a_server_with_several_models_lists_them(server, photos, tmp_path):
    server.models = ["small", "large"]
    with pytest.raises(InputError, match="has 'small', 'large'"):
        generate(photos, tmp_path / "out", endpoint=server.url, decoding=Decoding(decoders=["g"]))


def test_a_refused_value_is_not_a_refused_field(run, server):
    refusal = (400, {"error": {"message": "top_k must be at least 0"}})
    server.reply = lambda body: refusal if body.get("top_k") == -1 else answer("A cup.")
    assert run("--concurrency", 1, decoders="n50,s25").returncode == 0
    assert [body.get("top_k") for body in server.bodies].count(25) == 4
    server.reply = lambda _: (400, {"error": {"message": "max_tokens is too large"}})
    assert "too large. The request was for mock, about " in run().stderr
    assert not [body for body in server.bodies if "max_completion_tokens" in body]


@pytest.mark.parametrize(
    ("key", "content", "text"),
    [
        ("anything", "Not anything else.", "Not anything else."),
        ("abcd/efgh+0123456789", "It is abcd/efgh+0123456789.", "It is [the key]."),
        ("", "Maybe a cat.\n</think>\n\nA dog.", "A dog."),
        ("", "A dog \ud83d", "A dog ?"),
    ],
)
def test_what_is_kept_of_an_answer(run, server, monkeypatch, tmp_path, key, content, text):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    server.reply = lambda _: (200, json.dumps(answer(content)).replace("/", "\\/").encode())
    run("--limit", 1)
    assert rows_of(tmp_path / "out")[0]["text"] == text


@pytest.mark.parametrize(
    ("said", "read"), [("**Answer:** Yes", "yes"), ("No one can tell.", None), ("No, I can't help.", None)]
)
def test_a_judges_evasion_is_no_answer(said, read):
    assert _first_of(("yes", "no"), said) == read
