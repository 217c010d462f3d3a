"""The site stores only what a rater gave: in Chromium, on a desktop and a phone, with and without scripts."""

import pytest
from playwright.sync_api import expect

from tellmore.ratings import analyze
from tests.ratings.browsing import DESKTOP, PHONE, check, press, save

MOOD = {"name": "mood", "text": "Mood", "type": "slider", "min": -3, "max": 3, "low": "Sad", "high": "Glad"}
FIT = {"name": "fit", "text": "Fit", "type": "slider", "low": "Poor", "high": "Good"}
WHY = {"name": "why", "text": "Why", "type": "text", "optional": True}
OPTIONAL = {"optional": True}
EITHER = pytest.mark.parametrize("scripts", [True, False], ids=["scripts", "no scripts"])


@pytest.fixture
def begin(browser, site):
    """Opens the first trial of a study with these questions."""
    pages = []

    def start(*questions, scripts=True, phone=False, **changes):
        address = site(questions=questions, images=1, unrelated="Unrelated", **changes)
        device = {"viewport": PHONE, "has_touch": True, "is_mobile": True} if phone else {"viewport": DESKTOP}
        pages.append(page := browser.new_page(java_script_enabled=scripts, **device))
        page.goto(f"{address}?participant=simulated")
        press(page, "Tab", "Enter")
        return page

    yield start
    for page in pages:
        page.close()


@pytest.fixture
def ratings(stored):
    return lambda: [tuple(row["ratings"].values()) for row in stored()]


@EITHER
def test_an_untouched_slider_is_refused_or_skipped_and_its_minimum_can_be_chosen(begin, ratings, database, scripts):
    page = begin(FIT, MOOD | OPTIONAL, scripts=scripts)
    save(page)
    expect(page.get_by_role("alert")).to_contain_text("Fit Choose a value from 0 to 1.")
    assert ratings() == []
    for mood in ("", "-3", "3", ""):
        page.locator("#q-fit").fill("0")
        if mood:
            page.locator("#q-mood").fill(mood)
        save(page)
    assert ratings() == [(0, None), (0, -3), (0, 3), (0, None)]
    means = [mean for mean in analyze(database).means if mean.criterion == "mood"]
    assert (sum(mean.n for mean in means), sum(mean.mean for mean in means)) == (2, 0)


def test_the_keyboard_reaches_every_state_and_a_screen_reader_is_told_of_it(begin, ratings):
    page = begin(FIT, MOOD | OPTIONAL)
    fit, mood = page.get_by_role("slider").all()
    for key, shown in [("Tab", "Not answered"), ("Tab", "Not answered"), ("Home", "-3"), ("Delete", "Not answered")]:
        page.keyboard.press(key)
        expect(page.locator(".slider:focus-within output")).to_have_text(shown)
        expect(page.locator(":focus")).to_have_attribute("aria-valuetext", shown)
    expect(mood).to_have_accessible_name("Mood (optional) A number from -3 (Sad) to 3 (Glad).")
    check(page)
    press(page, "Space", "Enter")
    assert ratings() == []
    expect(page.locator("output")).to_have_text(["Not answered", "0"])
    check(page)
    fit.focus()
    press(page, "Space", "Enter")
    press(page, "Tab", "Home", "Tab", "ArrowRight", "Tab", "Enter", "Enter")  # the first Enter is on Clear
    assert ratings() == [(0.5, 0), (0, None)]


@pytest.mark.parametrize("phone", [False, True], ids=["mouse", "touch"])
def test_a_pointer_chooses_the_middle_or_an_end_and_a_click_on_the_question_chooses_nothing(begin, ratings, phone):
    page = begin(FIT, MOOD | OPTIONAL, phone=phone)
    fit, mood = page.get_by_role("slider").all()

    def point(target, **where):
        (target.tap if phone else target.click)(**where)

    point(page.locator("[for=q-fit]").first)
    expect(page.locator("output")).to_have_text(["Not answered"] * 2)
    point(fit)
    point(mood, position={"x": 2, "y": 20})
    expect(page.locator("output")).to_have_text(["0.5", "-3"])
    check(page)
    save(page)
    point(fit, position={"x": 2, "y": 20})
    point(mood)
    point(page.get_by_role("button", name="Clear: Mood"))
    save(page)
    assert ratings() == [(0.5, -3), (0, None)]


@EITHER
def test_a_reload_back_or_a_slow_second_click_stores_nothing(begin, ratings, scripts):
    page = begin(FIT, MOOD, scripts=scripts)
    for _ in range(2):
        for name in ("fit", "mood"):
            page.locator(f"#q-{name}").fill("1")
        save(page)
    for accident in (page.go_back, lambda: page.locator("#q-fit").fill("1") or page.reload(), lambda: None):
        accident()
        save(page)
        expect(page.get_by_role("alert").get_by_role("link")).to_have_text(["Fit", "Mood"])
        page.goto(page.url)
    assert ratings() == [(1, 1)] * 2


@EITHER
def test_a_second_click_does_not_skip_a_page_whose_questions_are_all_optional(begin, ratings, scripts):
    page = begin(MOOD | OPTIONAL, scripts=scripts)
    page.locator("#q-mood").fill("3")
    save(page)
    save(page)
    expect(page.get_by_role("alert")).to_contain_text("To skip this page, save it again")
    assert ratings() == [(3,)]
    save(page)
    assert ratings() == [(3,), (None,)]


@EITHER
def test_enter_on_the_box_never_saves_it_empty_and_a_typed_answer_stays(begin, stored, scripts):
    page = begin(FIT, WHY, scripts=scripts)
    page.locator("#q-fit").fill("1")
    page.get_by_label("Why").fill("Another animal")
    box = page.get_by_label("Unrelated")
    box.press("Enter")
    expect(box).to_be_checked(checked=scripts)
    box.check()
    expect(page.get_by_label("Why")).to_be_editable()
    save(page)
    assert [(row["unrelated"], row["ratings"], row["answer_why"]) for row in stored()] == [
        (True, {"fit": None}, "Another animal")
    ]


@EITHER
def test_the_trial_after_an_errors_link_opens_at_its_picture(begin, scripts):
    page = begin(FIT, MOOD, WHY, scripts=scripts, phone=True)
    page.locator("#q-fit").fill("1")
    save(page)
    page.get_by_role("link", name="Mood").click()
    assert page.url.endswith("#q-mood")
    page.locator("#q-mood").fill("3")
    save(page)
    assert "#" not in page.url
    expect(page.get_by_role("heading", name="Text 2 of 7")).to_be_in_viewport()


def test_eleven_points_stay_in_one_row_on_a_phone_and_an_optional_one_can_be_taken_back(begin, ratings):
    scale = {"name": "fit", "text": "Fit", "min": 0, "max": 10, "low": "Not at all", "high": "Fully"}
    page = begin(scale, scale | OPTIONAL | {"name": "tone", "min": -5, "max": 5}, phone=True)
    boxes = [label.bounding_box() for label in page.locator(".scale").first.locator("label").all()]
    assert len({box["y"] for box in boxes}) == 1
    assert min(box["width"] for box in boxes) >= 24
    assert page.locator(".ends span").first.bounding_box()["x"] == boxes[0]["x"]
    check(page)
    for control in (page.locator("#q-fit"), page.locator("#q-tone"), page.get_by_label("No answer")):
        control.tap()
    save(page)
    assert ratings() == [(0, None)]
