from playwright.sync_api import expect

from tellmore.ratings import analyze, write_analysis
from tests.ratings.browsing import DESKTOP, PHONE, check, press
from tests.ratings.simulated import slider_ratings

MARKUP = '<img src=x onerror="document.title=1"></textarea><script>document.title=1</script> {{ 7*7 }}'


def test_a_whole_run_of_the_first_design_by_keyboard(browser, site, stored):
    with browser.new_page(viewport=DESKTOP) as page:
        page.goto(site(images=3) + "?PROLIFIC_PID=simulated&SESSION_ID=1")
        check(page)
        press(page, "Tab", "Enter")
        check(page)
        press(page, "Tab", "Space", "Enter")
        expect(page.locator(":focus")).to_contain_text("not saved yet")
        check(page)
        page.goto(page.url)
        for trial in range(1, 16):
            expect(page).to_have_title(f"Text {trial} of 15 – Rate descriptions of pictures")
            press(page, "Tab", "Space", "Tab", "ArrowRight", "Tab", "ArrowRight", "ArrowRight", "Enter")
            if trial == 7:
                page.reload()
        check(page)
        assert [row["ratings"] for row in stored()] == [{"relevance": 1, "correctness": 2, "composition": 3}] * 15
        expect(page.locator("#code")).to_have_text(stored()[0]["completion_code"])


def test_a_whole_run_of_concadias_design_on_a_phone(browser, site, stored, database):
    with browser.new_page(viewport=PHONE, has_touch=True, is_mobile=True) as page:
        page.goto(site("concadia") + "?workerId=simulated&assignmentId=1&turkSubmitTo=https://www.mturk.com")
        check(page)
        with page.expect_navigation():
            page.get_by_role("button").tap()
        check(page)
        first = page.get_by_role("slider").first.get_attribute("name").removeprefix("q-")
        page.get_by_role("button").dispatch_event("click", {"detail": 2})  # the rest of a double click
        for _ in range(32):
            if page.locator("blockquote").inner_text().startswith(("Two penguins", "A plate")):
                page.get_by_label("seem to be unrelated").tap()
                expect(page.get_by_role("slider").first).to_be_disabled()
                press(page, "Enter")
            else:
                press(page, "Tab", "End", "ArrowLeft", "Tab", "Home", "Tab", "Tab", "Enter")
        check(page)
        page.get_by_label("native language").fill("Welsh, English")
        page.get_by_label("Yes").tap()
        press(page, "Enter")
        check(page)
        expect(page.get_by_role("button")).to_have_text("Submit to Mechanical Turk")
    assert [row["unrelated"] for row in stored()] == [row["attention_check"] for row in stored()]
    means = {(one.criterion == first, round(one.mean, 6)) for one in analyze(database, regression=False).means}
    assert means == {(True, 0.99), (False, 0)}


def test_a_design_of_ones_own_runs_without_scripts_and_its_text_stays_text(
    browser, site, stored, pictures, jsonl, tmp_path
):
    (tmp_path / "own.yaml").write_text(
        f"title: &markup '{MARKUP}'\nconsent: *markup\neven_out: no\nhuman: none\nquestions:\n"
        "- {name: fit, text: *markup, min: 0, max: 10, low: *markup}\n"
        "- {name: kind, text: Kind, type: choice, choices: [*markup, Other]}\n"
        "- {name: why, text: Why, type: text, optional: yes}\n"
    )
    source = jsonl([{"id": 1, "text": MARKUP, "image": str(pictures / "resized/photo1.jpg")}])
    address = site(tmp_path / "own.yaml", source)
    with browser.new_page(viewport=PHONE, java_script_enabled=False) as page:
        page.goto(address)
        expect(page.locator("h1")).to_have_text(MARKUP)
        page.get_by_label("participant id").fill("simulated")
        press(page, "Enter")
        page.get_by_label("Why").fill(MARKUP)
        press(page, "Tab", "Enter")
        expect(page.locator("blockquote")).to_have_text(MARKUP)
        expect(page.get_by_label("Why")).to_have_value(MARKUP)
        assert page.locator("[onerror]").count() == 0
        with browser.new_page(viewport=PHONE) as scripted:
            for url in (page.url, address, f"{address}absent"):
                scripted.goto(url)
                check(scripted)
        for name in ("q-fit", "q-kind"):
            page.locator(f"#{name}").check()
        press(page, "Enter")
    assert [(row["ratings"], row["answer_kind"], row["answer_why"]) for row in stored()] == [
        ({"fit": 0}, MARKUP, MARKUP)
    ]


def test_the_analysis_page_is_accessible_and_its_text_stays_text(browser, jsonl, tmp_path):
    rows = [
        row | {"system": "$\\frac{$" + MARKUP + row["system"], "unrelated": row["image"] == 0}
        for row in slider_ratings(0, 0.2)
    ]
    with browser.new_page(viewport=PHONE) as page:
        page.goto(write_analysis(analyze(jsonl(rows), regression=False), tmp_path).as_uri())
        check(page)
        assert (page.locator("img").count(), page.locator("script").count()) == (3, 1)
        assert page.get_by_role("cell", name=MARKUP + "caption").count() == 2
