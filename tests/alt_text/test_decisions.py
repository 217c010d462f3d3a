"""A review's decisions, from the app's routes to the pages and to other files."""

import csv
import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx2
import pytest

from tellmore.alt_text import apply_drafts, check_alt_text, export_decisions, import_decisions, undo_drafts
from tellmore.pages import find_pages, read_page
from tellmore.records import read_examples
from tellmore.runtime.errors import InputError
from tests.alt_text.conftest import DRAFTS, Client

FIGURE = "<figure><img src=a.png{}><figcaption>{}</figcaption></figure>\n"
TWICE = FIGURE.format("{}", "Spring") + FIGURE.format("{}", "Winter")


@pytest.fixture
def pages(site, png):
    files = {"a.html": TWICE.format("", ""), "b/c.md": "![](copy.png)\n\n![photo](../b.png)\n"}
    return site(files | {"a.png": png(), "b/copy.png": png(), "b.png": png(1)})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_an_image_is_decided_once_with_exceptions_and_that_can_be_undone(review, pages, out):
    client, before = review(pages), (pages / "a.html").read_bytes()
    assert [len(client.image(name)["places"]) for name in client.images()] == [3, 1]
    assert client.decide("a.png", "accepted", DRAFTS[0])["status"] == "accepted"
    client.decide("a.png", "accepted", "Ice\n on the quay", line=2)
    assert not apply_drafts(pages, out).left
    assert (pages / "a.html").read_text() == TWICE.format("", "").replace("<img", '<img alt="%s"') % (
        DRAFTS[0],
        "Ice on the quay",
    )
    assert (pages / "b/c.md").read_text() == f"![{DRAFTS[0]}](copy.png)\n\n![photo](../b.png)\n"
    assert not apply_drafts(pages, out).changed
    undo_drafts(pages, out)
    assert (pages / "a.html").read_bytes() == before
    assert len(apply_drafts(pages, out).changed) == 2


def test_an_applied_decision_can_be_changed_after_a_restart_and_reaches_a_new_page(review, pages, site, out):
    review(pages).decide("b.png", "edited", "A mast")
    apply_drafts(pages, out)
    site({"new.html": "<img src=b.png>"})
    review(pages).decide("b.png", "edited", "Two masts")
    assert not apply_drafts(pages, out).left
    assert all("Two masts" in (pages / name).read_text() for name in ("new.html", "b/c.md"))
    site({"new.html": "<img src=b.png alt='Better still'>"})
    assert apply_drafts(pages, out).to_json() == {"format": 1, "changed": [], "left": []}


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        ("<h1>New</h1>" + FIGURE.format("", "Winter") + FIGURE.format("", "Spring"), ["Ice", "Boat"]),
        (FIGURE.format("", "Winter"), ["Ice"]),
        (FIGURE.format("", "Summer") + FIGURE.format("", "Autumn"), [None, None]),
        (TWICE.format(" alt=Mine", ""), ["Mine", "Ice"]),
    ],
)
def test_an_edited_page_is_patched_where_that_is_certain(review, pages, site, out, edited, expected, restart):
    client = review(pages)
    client.decide("a.png", "edited", "Boat")
    client.decide("a.png", "edited", "Ice", line=2)
    site({"a.html": edited})
    if restart:
        review(pages)
    left = apply_drafts(pages, out).left
    assert [image.alt for image in read_page(find_pages(pages)[0]).images] == expected
    if None in expected or not restart:
        assert (pages / "a.html" in left) == (expected != ["Ice", "Boat"])


def test_what_cannot_be_applied_is_named(review, site, png, out, cli):
    files = {"a.html": "<a href=/><img src=a.png></a>", "b.html": "<img src=b.png>", "c.rst": ".. image:: c.png"}
    pages = site(files | {f"{name}.png": png(name) for name in "abc"})
    client = review(pages)
    client.decide("a.png", "decorative")
    client.decide("b.png", "edited", "A boat")
    client.decide("c.png", "edited", "A quay")
    site({"b.png": png(9, (30, 30))})
    done = cli("alt-text", pages, "--apply", out)
    causes = ("cannot be decorative", "no longer shows that image", "add it yourself")
    assert (done.returncode, [cause in done.stdout for cause in causes]) == (1, [True] * 3)
    assert {name: (pages / name).read_text() for name in files} == files


def test_only_the_changes_that_were_shown_are_applied(review, pages):
    client = review(pages)
    client.decide("b.png", "edited", "A mast")
    shown = client.get("changes").json()
    assert [(row["page"], row["old"], row["new"]) for row in shown["changes"]] == [("b/c.md", "photo", "A mast")]
    client.decide("b.png", "edited", "Two masts")
    assert client.post("apply", json={"plan": shown["plan"]}).status_code == 409
    assert "photo" in (pages / "b/c.md").read_text()


@pytest.mark.parametrize("text", ["", " \n", "a" * 2001, "A boat (automatic draft, needs review)", "A \0 boat"])
def test_a_text_that_cannot_be_meant_is_refused(review, pages, text):
    review(pages).decide("b.png", "accepted", text, status=422)


def test_no_other_page_reads_or_writes_and_no_file_is_served(review, pages):
    client = review(pages)
    key, root = client.images()["b.png"]["key"], str(client.base_url.copy_with(path="/"))
    assert client.get(f"images/{key}/picture").headers["content-type"] == "image/jpeg"
    for headers in ({"Host": "other.example"}, {"Origin": "http://other.example"}, {"Sec-Fetch-Site": "same-site"}):
        assert client.get("images", headers=headers).status_code == 403
        body = {"action": "declined", "seen": 0}
        assert client.post(f"images/{key}/decision", json=body, headers=headers).status_code == 403
    assert {client.get(root + path).status_code for path in ("", "images", "guess/images", "a.html")} == {403}
    assert not any(client.get(path).is_success for path in ("a.html", "images/a.png/picture", "images/..%2Fa.html"))
    assert client.images()["b.png"]["status"] == "open"


def test_a_model_that_fails_stops_only_the_drafts(review, pages, models):
    models.failure = InputError("the model is absent")
    client = review(pages)
    while not client.get("images").json()["failure"]:
        pass
    client.decide("b.png", "edited", "A mast")
    models.failure = None
    client.post(f"images/{client.images()['a.png']['key']}/draft", json={})
    assert len(client.image("a.png")["candidates"]) == 3


def test_a_killed_server_loses_no_decision(pages, out, tmp_path):
    command = [sys.executable, "-m", "tellmore", "alt-text", pages, "--review", "--no-browser", "--out", out]
    with subprocess.Popen([*command, "--model", tmp_path / "absent"], stdout=subprocess.PIPE, text=True) as server:
        try:
            with Client(base_url=server.stdout.readline().split()[-1], trust_env=False, timeout=120) as client:
                assert "another command" in subprocess.run(command, capture_output=True, text=True, timeout=120).stderr
                client.decide("b.png", "edited", "A mast")
                server.send_signal(signal.SIGKILL)
                server.wait()
                with pytest.raises(httpx2.TransportError):
                    client.images()
        finally:
            server.kill()
    assert apply_drafts(pages, out).changed == (pages / "b/c.md",)


def test_a_newer_format_is_refused(pages, out, tmp_path):
    export_decisions(pages, tmp_path / "a.csv", out)
    with closing(sqlite3.connect(out / "decisions.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="Update tellmore"):
        apply_drafts(pages, out)


def edit(path, *changes, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | change for row, change in zip(csv.DictReader(file), changes, strict=True)]
    with path.with_stem("edited").open("w", encoding="cp1252", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows[::-1])
    return path.with_stem("edited")


def test_decisions_go_through_a_spreadsheet(review, pages, out, tmp_path, cli):
    client, table = review(pages), tmp_path / "a.csv"
    client.image("a.png"), client.image("b.png")
    client.decide("a.png", "edited", "=1+1; @boats", line=2)
    assert cli("alt-text", pages, "--export", table, "--out", out).returncode == 0
    assert "'=1+1;' @boats" in table.read_text()
    assert cli("alt-text", pages, "--export", table, "--out", out).returncode == 2
    assert import_decisions(table, out) == 0
    edited = edit(table, {"decision": "Accept"}, {}, {"alt_text": 'The "Fram", a café\'s sign'}, delimiter=";")
    assert "2 decisions" in cli("alt-text", pages, "--import", edited, "--out", out).stdout
    assert import_decisions(edited, out) == 0
    changes = [row["new"] for row in client.get("changes").json()["changes"]]
    assert changes == [DRAFTS[0], "=1+1; @boats", DRAFTS[0], 'The "Fram", a café\'s sign']
    assert import_decisions(table, out) == 0  # the old file overrules nothing


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"decision": "maybe"}, "line 2: the decision 'maybe'"),
        ({"decision": "decorative", "alt_text": "A boat"}, "Remove one of the two"),
        ({"draft": "My own words"}, "Put the text into alt_text"),
        ({"image": "i0"}, "no image 'i0'"),
        ({"revision": ""}, "must stay"),
        ({"alt_text": "A sail"}, "since the export, this was declined"),
    ],
)
def test_a_doubtful_row_takes_nothing_from_the_file(review, pages, out, tmp_path, change, cause):
    client = review(pages)
    export_decisions(pages, tmp_path / "a.csv", out)
    client.decide("b.png", "declined")
    with pytest.raises(InputError, match=cause):
        import_decisions(edit(tmp_path / "a.csv", {"alt_text": "A boat"}, change), out)
    assert client.images()["a.png"]["status"] == "open"


def test_accepted_texts_are_training_data(review, pages, out, tmp_path):
    client, data = review(pages), tmp_path / "data" / "alt.jsonl"
    client.decide("a.png", "edited", "A boat")
    client.decide("b.png", "decorative")
    apply_drafts(pages, out)
    assert export_decisions(pages, data, out) == 1
    (example,) = read_examples(data)
    assert (example.references[0].string, example.context, example.image.is_file()) == ("A boat", "Spring", True)
    assert json.loads(data.read_text())["image"].startswith("alt-images/")
    assert [finding.image.src for finding in check_alt_text(pages).findings] == ["../b.png"]  # Markdown's `![](...)`


def test_a_decision_follows_an_address_that_code_fills_in(review, site, out):
    pages = site({"a.vue": '<img :src="cat"><img :src="dog">'})
    review(pages).decide("{cat}", "edited", "A cat")
    site({"a.vue": '<img :src="dog"><img :src="owl"><img :src="cat">'})
    apply_drafts(pages, out)
    assert (pages / "a.vue").read_text() == '<img :src="dog"><img :src="owl"><img alt="A cat" :src="cat">'


def test_reviewing_one_page_keeps_the_others_decisions_and_an_export_finds_new_images(review, pages, site, out):
    review(pages).decide("b.png", "edited", "A mast")
    review(pages / "a.html")
    assert apply_drafts(pages, out).changed == (pages / "b/c.md",)
    site({"new.html": "<img src=new.png>"})
    assert export_decisions(pages, out / "a.csv", out) == 3
