import json
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

from tellmore.study import study

MARKUP = '<img src=x onerror="document.title=1"></script><script>document.title=1</script> $\\frac{$ {{ 7*7 }}'
OBJECTS = [
    {"label": "couch", "box": [0.1, 0.5, 0.6, 0.9]},
    {"label": "lamp", "box": [0.7, 0.2, 0.9, 0.9]},
    {"label": MARKUP, "attribute": MARKUP, "box": [0, 0, 0.1, 0.1]},
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    Image.new("RGB", (300, 200), "blue").save(folder / "room.png")
    shared = {"image": "room.png", "objects": OBJECTS, "references": [["There is a couch.", "There is a lamp."]]}
    rows = [
        {"id": identity, "system": system, "text": text, **shared}
        for identity in ("1", MARKUP)
        for system, text in (
            ("plain", "There is a lamp. There is a giraffe and a dog."),
            (MARKUP, f"There is a couch. {MARKUP}"),
        )
    ]
    (folder / "texts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    made = study(
        predictions=folder / "texts.jsonl",
        out=folder / "out",
        metrics=["bleu", "cider"],
        vocabulary=["couch", "lamp", "dog"],
    ).report
    return shutil.copy(made, tmp_path_factory.mktemp("elsewhere") / "report.html")


@pytest.fixture
def page(browser, report):
    page = browser.new_page()
    page.goto(report.as_uri())
    yield page
    page.close()


def lit(page):
    return page.locator(".box.lit")


def test_the_page_stands_alone_and_loads_without_errors(page, report):
    events = []
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.reload()
    assert events == [report.as_uri()]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
    sections = ["Who invents what", "Findings", "Tables", "Grounding and structure", "Heatmaps and curves", "Examples"]
    assert page.locator("h2").all_inner_texts() == [*sections, "Accused texts", "Settings"]


def test_users_text_stays_text(page):
    assert page.locator("script").count() == 1
    assert page.locator("[onerror]").count() == 0
    expect(page.locator("#example-2 h3")).to_have_text(f"Image {MARKUP}")
    expect(page.locator("#example-1 dt").last).to_have_text(MARKUP)
    expect(page.locator("#example-1 dd").last).to_have_text(f"There is a couch. {MARKUP}")


def test_pointing_at_a_phrase_lights_up_its_box_in_the_right_place(page):
    expect(lit(page)).to_have_count(0)
    page.locator("#example-1 .phrase", has_text="a lamp").last.hover()
    expect(lit(page)).to_have_text("lamp")
    image, box = page.locator("#example-1 img").bounding_box(), lit(page).bounding_box()
    assert image["width"] / image["height"] == pytest.approx(1.5, abs=0.01)
    assert (box["x"] - image["x"]) / image["width"] == pytest.approx(0.7, abs=0.01)
    assert box["height"] / image["height"] == pytest.approx(0.7, abs=0.01)
    page.locator("#example-1 .unlinked", has_text="a giraffe").hover()
    expect(lit(page)).to_have_count(0)


def test_the_keyboard_alone_reaches_phrases_and_keeps_a_box_lit(page):
    for key in ["Tab"] * 6 + ["Enter", "Tab", "Tab"]:  # the link to the examples, "Next example", the first phrase
        page.keyboard.press(key)
    expect(lit(page)).to_have_text("couch")
    page.keyboard.press("Tab")
    expect(lit(page)).to_have_text("lamp")
    page.keyboard.press("Enter")
    expect(page.locator(":focus")).to_have_attribute("aria-pressed", "true")
    page.locator("summary").first.focus()
    expect(lit(page)).to_have_text("lamp")


def test_a_resting_mouse_does_not_override_the_keyboard(page):
    page.set_viewport_size({"width": 1000, "height": 500})
    phrases = page.locator("#example-1 .phrase")
    phrases.nth(1).hover()
    phrases.nth(1).focus()
    page.keyboard.press("Shift+Tab")
    box = phrases.nth(1).bounding_box()
    phrases.nth(1).dispatch_event("pointerenter", {"clientX": box["x"], "clientY": box["y"]})  # as after scrolling
    expect(lit(page)).to_have_text("couch")


def test_the_lit_box_is_on_the_screen(page):
    page.set_viewport_size({"width": 1000, "height": 500})
    page.locator("#example-1 .example-title a").evaluate("link => { link.focus(); link.scrollIntoView(false); }")
    page.evaluate("scrollBy(0, 60)")
    page.keyboard.press("Tab")
    expect(lit(page)).to_be_in_viewport(ratio=0.99)
    expect(page.locator(":focus")).to_be_in_viewport()


def test_on_a_phone_no_phrase_floats_over_the_pinned_picture(page):
    page.set_viewport_size({"width": 380, "height": 500})
    on_top = page.locator("#accused .listed .unsupported").first.evaluate(
        """phrase => {
            phrase.closest("dl").style.paddingBottom = "900px";
            scrollBy(0, phrase.getBoundingClientRect().top - 40);
            const place = phrase.getClientRects()[0];
            return Boolean(document.elementFromPoint(place.x + 3, place.y + 5).closest("figure"));
        }"""
    )
    assert on_top


def test_every_accused_text_is_listed(page):
    expect(page.locator("#accused .texts dd")).to_have_count(2)
    expect(page.locator("#who tbody tr", has_text="plain")).to_contain_text("dog (2)")


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    first_numbers = page.locator(".numbers tbody tr:first-child td:first-of-type").all()
    assert max(box["x"] + box["width"] for cell in first_numbers for box in [cell.bounding_box()]) < 250
