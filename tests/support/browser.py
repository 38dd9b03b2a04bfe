import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def offline_page():
    """Fails if the page has an error, opens a dialog or fetches anything."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True, viewport={"width": 1280, "height": 800}).new_page()
        problems = []
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
        yield page
        browser.close()
    assert problems == []


def next_frame(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
