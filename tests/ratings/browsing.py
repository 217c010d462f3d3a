"""What the tests in Chromium do on every page."""

from axe_playwright_python.sync_playwright import Axe

PHONE, DESKTOP = {"width": 320, "height": 640}, {"width": 1280, "height": 800}


def check(page):
    """No fault that axe-core knows, no sideways scrolling, and every picture there."""
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def press(page, *keys):
    """The last key leaves the page."""
    for key in keys[:-1]:
        page.keyboard.press(key)
    with page.expect_navigation():
        page.keyboard.press(keys[-1])


def save(page, button="Save"):
    with page.expect_navigation():
        page.get_by_role("button", name=button).click()
