"""Raters who come back, and studies that go on after a change."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from unicodedata import normalize

import pytest
from playwright.sync_api import expect

from tellmore.ratings import load_design, prepare
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest
from tests.ratings.browsing import PHONE, check, press, save
from tests.ratings.simulated import answer, fetch, finish, join


def test_a_new_completion_code_reaches_those_who_have_begun(site, database, stored):
    address = site(images=3, trials=2)
    done = finish(join(address, "", PROLIFIC_PID="simulated-done"))[-1]
    begun = answer(join(address, "", PROLIFIC_PID="simulated-begun"))
    again = site(images=3, trials=2, completion_code="N3W&")
    for page in (done, begun):
        last = finish(fetch(page.url.replace(address, again)))[-1]
        assert (last.code, last.find(r'href="https://app.prolific.com/.*?cc=(.*?)"')) == ("N3W&amp;", "N3W%26")
    assert [row["completion_code"] for row in stored()[::2]] == [done.code, "N3W&"]


def test_a_new_session_continues_in_the_same_browser_and_elsewhere_by_a_personal_link(browser, site, database, cli):
    address = site(images=1)
    link = f"{address}?PROLIFIC_PID=simulated&SESSION_ID="
    with browser.new_page() as own, browser.new_page(viewport=PHONE) as other:
        own.goto(f"{link}first")
        press(own, "Tab", "Enter")
        answer(fetch(own.url))
        own.goto(f"{link}second")
        expect(own.locator("h1")).to_have_text("Text 2 of 7")
        assert other.goto(f"{link}second").status == 403
        expect(other.locator("main")).to_contain_text("ask for your personal link")
        check(other)
        other.goto(cli("ratings", "link", database, "simulated", "--site", address).stdout.strip())
        expect(other.locator("h1")).to_have_text("Text 2 of 7")
    unknown = cli("ratings", "link", database, "nobody")
    assert (unknown.returncode, "no participant has the id 'nobody'" in unknown.stderr) == (2, True)


def test_a_worker_who_returns_submits_the_new_assignment(browser, site):
    link = site(images=1, trials=1) + "?workerId=simulated&turkSubmitTo=https://www.mturk.com&assignmentId="
    with browser.new_page() as page:
        page.goto(f"{link}first")
        press(page, "Tab", "Enter")
        answer(fetch(page.url))
        page.goto(f"{link}second")
        expect(page.locator("[name=assignmentId]")).to_have_value("second")


def test_an_id_that_is_typed_again_opens_no_run_without_a_notice(browser, site, stored):
    address = site(images=3)
    answer(join(address, "Zoë"))
    with browser.new_page(viewport=PHONE) as page:
        for button, other_id, heading in (("That was me", "", "Text 2 of 15"), ("other id", "Zoe", "Text 1 of 15")):
            page.goto(address)
            page.get_by_label("participant id").fill(normalize("NFD", "Zoë"))
            press(page, "Enter")
            expect(page.locator("main")).to_contain_text("already begun with the id Zoë, and has answered 1 of 15")
            check(page)
            page.get_by_label("participant id").fill(other_id)
            save(page, button)
            expect(page.locator("h1")).to_have_text(heading)


def test_typing_an_id_and_claiming_its_run_does_not_replace_the_session(site):
    address = site(images=1)
    join(address, "", PROLIFIC_PID="simulated", SESSION_ID="key")
    assert fetch(address, {"consent": "yes", "participant": "simulated", "resume": "yes"}).status == 403


def test_a_stored_study_does_not_tell_raters_to_leave_the_sliders(site, database):
    join(site("concadia"), "simulated")
    design = load_design("concadia").model_dump()
    outdated = "sliders. They start at\nthe lowest answer, and you may leave them there."
    design["instructions"] = design["instructions"].replace("sliders.", outdated, 1)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE study SET design = ?", [json.dumps(design)])
    page = fetch(site("concadia")).html
    assert ("moving the sliders." in page, "lowest answer" in page) == (True, False)


def test_names_in_two_unicode_forms_are_one_and_a_study_that_stored_them_apart_goes_on(
    site, pictures, jsonl, database, stored
):
    def rows(text):
        return [
            {
                "id": f"é{n}",
                "system": normalize(form, "naïve"),
                "text": text,
                "image": f"{pictures}/resized/photo{n}.jpg",
            }
            for n, form in enumerate(["NFC", "NFD"])
        ]

    options = {"systems": [normalize("NFD", "naïve")], "human": "none"}
    answer(join(site(source=jsonl(rows("A wall")), **options), "Zoë"))
    assert [row["system"] for row in stored()] == ["naïve"]
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.create_function("nfd", 1, lambda name: normalize("NFD", name))
        for table, column in (("images", "id"), ("items", "image"), ("trials", "image"), ("participants", "id")):
            connection.execute(f"UPDATE {table} SET {column} = nfd({column})")
        connection.execute("UPDATE study SET texts_digest = ?", [digest("of the decomposed names")])
    assert join(site(source=jsonl(rows("A wall")), **options), "Zoë").step == "2"
    with pytest.raises(InputError, match="other texts"):
        prepare(jsonl(rows("A door")), database=database, **options)


def test_the_site_imports_neither_the_analysis_nor_its_libraries():
    script = "import sys, tellmore.ratings.site.app; from tellmore.ratings import serve; print(*sys.modules)"
    modules = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())
    assert "fastapi" in modules
    assert not modules & {"tellmore.ratings.analysis", "scipy", "matplotlib", "torch", "datasets", "transformers"}
