"""The review in Chromium."""

import pytest
from playwright.sync_api import expect

from tellmore.alt_text import check_alt_text
from tellmore.pages import find_pages, read_page
from tests.alt_text.conftest import DRAFTS
from tests.ratings.browsing import DESKTOP, PHONE, check

FIRST, SECOND = 'The water\'s edge, the "Fram" & a 12" oar <b>', "A quay [left], *a* (net) ]( {x}"
MARKUP = "<img src=x onerror=document.title=1>"


@pytest.fixture
def pages(site, png):
    caption = MARKUP.replace("<", "&lt;")
    html = f"<figure><img src='1.png' alt='IMG_2041'><figcaption>{caption}</figcaption></figure>\r\n"
    files = {"a.html": html + "<img src=2.png>\r\n<img src=3.png>", "b.md": "![](4.png)\n\n![photo](5.png)"}
    return site(files | {f"{number}.png": png(number, (300, 200)) for number in range(1, 6)})


@pytest.fixture
def open_tab(browser):
    with browser.new_context(viewport=DESKTOP, bypass_csp=False) as context:

        def tab(client, size=DESKTOP):
            page = context.new_page()
            page.set_viewport_size(size)
            page.goto(str(client.base_url))
            return page

        yield tab


def at(page, name, text=DRAFTS[0]):
    expect(page.locator("#name")).to_have_text(name)
    expect(page.get_by_label("Alt text", exact=True)).to_have_value(text)


def alt_texts(pages):
    return [image.alt for file in find_pages(pages) for image in read_page(file).images]


def test_five_decisions_by_keyboard_alone_reach_the_pages_and_are_undone(review, pages, open_tab):
    page, before = open_tab(review(pages)), (pages / "a.html").read_bytes()
    keys = page.keyboard

    def correct(text):
        keys.press("e")
        keys.press("ControlOrMeta+a")
        keys.type(text)
        keys.press("Enter")

    at(page, "1.png")
    expect(page.locator("#context")).to_contain_text(MARKUP)
    expect(page.locator("#picture")).to_be_visible()
    check(page)
    correct(FIRST)
    at(page, "2.png")
    keys.press("t")
    at(page, "3.png")
    keys.press("a")  # a slip
    at(page, "4.png")
    keys.press("u")
    at(page, "3.png")
    keys.press("d")
    at(page, "4.png")
    correct(SECOND)
    at(page, "5.png")
    keys.press("3")
    keys.press("a")
    expect(page.locator(":focus")).to_have_text("Every image is decided")
    check(page)
    page.get_by_role("button", name="Apply").press("Enter")
    expect(page.locator(":focus")).to_have_text("4 alt texts will change, on 2 pages")
    check(page)
    keys.press("Tab")
    keys.press("Enter")
    expect(page.locator("#applied")).to_have_text("2 pages changed.")
    assert alt_texts(pages) == [FIRST, None, "", SECOND, DRAFTS[2]]
    assert [finding.image.src for finding in check_alt_text(pages).findings] == ["2.png"]
    keys.press("Tab")
    keys.press("Enter")
    expect(page.locator("#applied")).to_have_text("2 pages restored.")
    assert ((pages / "a.html").read_bytes(), page.title()) == (before, "Review alt text")


def test_on_a_phone_a_doubted_word_points_at_its_place(review, pages, open_tab):
    page = open_tab(review(pages), PHONE)
    page.get_by_role("button", name="red", exact=True).click()
    expect(page.locator("#claim")).to_contain_text("does not bear this out: “The boat is red.”")
    box, picture = (page.locator(name).bounding_box() for name in ("#boxes div", "#picture"))
    assert box["width"] == pytest.approx(picture["width"] / 2, abs=1)
    check(page)
    page.get_by_role("button", name="Another draft").click()
    expect(page.get_by_role("radio")).to_have_count(4)
    page.get_by_role("button", name="Accept").dblclick()
    at(page, "2.png")
    expect(page.locator("#tally")).to_contain_text("1 of 5")


def test_work_begins_before_the_drafts_and_they_replace_nothing_typed(review, pages, open_tab, models):
    models.gate.clear()
    page = open_tab(review(pages))
    at(page, "1.png", "")
    page.get_by_role("button", name="Accept").click()
    expect(page.locator("#refusal")).to_contain_text("is empty")
    page.locator("#text").fill("My own")
    models.gate.set()
    expect(page.get_by_role("radio")).to_have_count(3)
    page.get_by_role("button", name="Next").click()
    at(page, "2.png")
    page.get_by_role("button", name="Previous").click()
    at(page, "1.png", "My own")


def test_a_second_tab_overrules_nothing_unseen_and_a_stopped_server_is_announced(review, pages, open_tab):
    client = review(pages)
    first, second = open_tab(client), open_tab(client)
    at(first, "1.png"), at(second, "1.png")
    first.get_by_role("button", name="Decorative").click()
    expect(second.locator("#tally")).to_contain_text("1 of 5")
    second.locator("#text").fill("A mast")
    second.keyboard.press("Enter")
    expect(second.locator("#refusal")).to_contain_text("It is now decorative")
    assert client.images()["1.png"]["status"] == "decorative"
    second.keyboard.press("Enter")
    at(second, "2.png")
    assert client.images()["1.png"]["text"] == "A mast"
    review.stop()
    second.get_by_role("button", name="Turn down").click()
    expect(second.locator("#refusal")).to_contain_text("Not saved")


def test_filters_and_an_exception(review, site, png, open_tab):
    files = {f"p{number}.html": f"<img src=logo.png><img src={number}.png>" for number in range(20)}
    pages = site(files | {"logo.png": png()})
    page = open_tab(client := review(pages))
    at(page, "logo.png")
    page.get_by_label("Decide for").select_option(label="Only p1.html, line 1")
    page.get_by_role("button", name="Decorative").click()
    expect(page.get_by_role("button", name="End the exception")).to_be_visible()
    page.get_by_label("Decide for").select_option(index=0)
    page.get_by_role("button", name="Accept").click()
    expect(page.locator("#no-picture")).to_be_visible()
    assert [row["new"] for row in client.get("changes").json()["changes"]][:3] == [DRAFTS[0], "", DRAFTS[0]]
    page.get_by_label("Page, file or text").fill("p17")
    expect(page.locator("#list li")).to_have_count(1)
    at(page, "17.png", "")
