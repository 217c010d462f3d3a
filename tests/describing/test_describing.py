import json
import shutil

import pytest
from PIL import Image
from transformers.models.idefics3.modeling_idefics3 import Idefics3VisionTransformer

from tellmore import InputError
from tellmore.backends import Completion
from tellmore.backends.local import LocalBackend
from tellmore.corpus import ImageInContext, describe
from tellmore.records import ImageObject, read_examples
from tellmore.scoring.copying import is_near_copy

QUICK = {"max_new_tokens": 4, "precision": "fp32"}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("tellmore.features.cache.cache_root", lambda: tmp_path / "cache")


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos" / "more").mkdir(parents=True)
    for name, colour in (("a.png", "red"), ("b.JPG", "blue"), ("more/c.webp", "green")):
        Image.new("RGB", (48, 32), colour).save(tmp_path / "photos" / name)
    return tmp_path / "photos"


@pytest.fixture
def scripted(monkeypatch):
    """Makes the writer answer with these texts, one list for each call."""

    def script(*answers):
        left = list(answers)

        def answer(backend, requests, runs):
            return [(run, [[Completion(text, False, -2.0)] for text in left.pop(0)]) for run in runs]

        monkeypatch.setattr(LocalBackend, "generate_all", answer)

    return script


def test_smolvlm_uses_a_captions_words_without_repeating_it(rooms):
    caption = "A drawing of a playroom in Bergen"
    (found,) = describe(read_examples(rooms)[0].image, context=caption)
    assert found.candidates[0].used_context
    assert {"drawing", "playroom", "bergen"} & set(found.text.lower().replace(",", " ").replace(".", " ").split())
    assert not is_near_copy(found.text, caption)
    assert found.text[0].isupper()
    assert not found.text.startswith("The image shows")


def test_a_folder_is_described_in_order_and_a_bad_file_in_it_is_named(cli, chat, photos):
    (photos / "broken.jpg").write_text("no image")
    (photos / "notes.txt").write_text("no image either")
    done = cli("describe", photos, "--model", chat, "--candidates", 3, "--max-new-tokens", 4, "--json")
    images = json.loads(done.stdout)["images"]
    assert [image["image"] for image in images] == [str(photos / name) for name in ("a.png", "b.JPG", "more/c.webp")]
    for image in images:
        chances = [one["log_probability"] for one in image["candidates"]]
        assert chances == sorted(chances, reverse=True)
        assert [one["decoder"] for one in image["candidates"]] == ["db3"] * 3
    assert "broken.jpg" in done.stderr
    assert "notes.txt" not in done.stderr


def test_each_image_has_its_own_context_whatever_shares_its_batch(chat, photos):
    images = [
        ImageInContext(photos / "a.png", "Red <image> <end_of_utterance>", "Not this"),
        ImageInContext(photos / "a.png", None, "word " * 500),
        photos / "b.JPG",
    ]
    options = {"model": chat, "decoders": ["g", "n90"], "prompt": "Say.", **QUICK}
    together = describe(images, **options)
    prompts = ["Caption: Red <image> <end_of_utterance>\nSay.", f"Article: {'word ' * 39}word\nSay.", "Say."]
    assert [image.candidates[0].prompt for image in together] == prompts
    shutil.rmtree(photos.parent / "cache")
    for one, other in zip(together, describe(images, batch_size=1, **options), strict=True):
        assert [text.text for text in one.candidates] == [text.text for text in other.candidates]


def test_a_second_run_encodes_only_new_images_and_writes_only_new_texts(chat, photos, monkeypatch):
    encoded, forward = [], Idefics3VisionTransformer.forward
    monkeypatch.setattr(
        Idefics3VisionTransformer,
        "forward",
        lambda self, **given: encoded.append(len(given["pixel_values"])) or forward(self, **given),
    )
    options = {"model": chat, "purpose": "paragraph", **QUICK}
    describe(photos / "b.JPG", context="Blue", **options)
    partly_kept = describe(photos, **options)
    assert encoded == [1, 2]
    with monkeypatch.context() as patch:
        patch.delattr(LocalBackend, "decode")
        assert describe(photos, **options) == partly_kept
    shutil.rmtree(photos.parent / "cache")
    chances = [image.candidates[0].log_probability for image in describe(photos, **options)]
    assert chances == pytest.approx([image.candidates[0].log_probability for image in partly_kept], abs=1e-4)


def test_a_draft_that_repeats_its_caption_is_written_again_without_it(chat, photos, scripted):
    scripted(["the Forth Bridge, 1890.", 'a bridge with a sign "U.'], ["a red bridge."])
    images = [ImageInContext(photos / name, "The Forth Bridge in 1890") for name in ("a.png", "b.JPG")]
    drafts = [image.candidates[0] for image in describe(images, model=chat, **QUICK)]
    assert [(one.text, one.used_context) for one in drafts] == [
        ("A red bridge.", False),
        ('A bridge with a sign "U."', True),
    ]


def test_the_report_shows_each_phrases_box_and_keeps_text_as_text(cli, chat, photos, scripted, monkeypatch):
    dog = ImageObject("dog", (0.1, 0.2, 0.5, 0.9), 0.99)
    monkeypatch.setattr(
        "tellmore.features.detections.detect_objects", lambda pictures, *_, **__: [(dog,)] * len(pictures)
    )
    scripted(["A puppy looks at a cat."])
    report, context = photos / "links.html", "<script>alert(1)</script>"
    (left_by_a_kill := photos / ".links.html.0123abcd.tmp").write_text("<!doctype")
    done = cli(
        "describe", photos / "a.png", "--model", chat, "--prompt", "Say.", "--context", context, "--report", report
    )
    assert "A puppy -> dog" in done.stdout
    assert "a cat -> unsupported" in done.stdout
    page = report.read_text(encoding="utf-8")
    assert not left_by_a_kill.exists()
    assert 'data-objects="0"' in page
    assert 'data-object="0"' in page
    assert context not in page
    assert "&lt;script&gt;alert(1)" in page


def test_our_checkpoint_runs_every_kind_of_decoder_and_says_that_it_takes_no_context(cli, trained, rooms, monkeypatch):
    example = read_examples(rooms)[0]
    monkeypatch.setattr("tellmore.features.detections.detect_objects", lambda *_, **__: [example.objects])
    arguments = ["--decoders", "g,b2,n90,tb,gr", "--candidates", 2, "--context", "A room", "--json"]
    done = cli("describe", example.image, "--model", trained.checkpoint, *arguments)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)["images"][0]["candidates"]
    assert [one["decoder"] for one in found] == ["g", "b2", "b2", "n90", "n90", "tb", "gr"]
    assert all(one["text"] and one["log_probability"] < 0 and not one["used_context"] for one in found)
    assert "ignores the context" in done.stderr
    assert "g gives only 1 of the 2" in done.stderr


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        ("absent.png", {}, "absent.png: no such file"),
        ("mine.html", {}, "mine.html: not an image"),
        ("empty", {}, "no image in this folder"),
        ("a.png", {"purpose": "poem"}, "unknown purpose 'poem'"),
        ("a.png", {"decoders": ["x1"]}, "unknown decoder 'x1'"),
        ("a.png", {"candidates": 0}, "candidates must"),
        ("a.png", {"batch_size": 0}, "batch_size must"),
        ("a.png", {"report": "mine.html"}, "mine.html was not written by this command"),
    ],
)
def test_bad_input_is_named_before_a_model_is_loaded(image, options, message, photos, monkeypatch):
    monkeypatch.chdir(photos)
    (photos / "empty").mkdir()
    (photos / "mine.html").write_text("my page")
    with pytest.raises(InputError, match=message):
        describe(image, model="./no-model", **options)
