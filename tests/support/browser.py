"""Headless Chromium, with pages that report any console error and any request to another host."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright
from support.servers import missing

WIDE, NARROW = {"width": 1200, "height": 800}, {"width": 360, "height": 740}
_OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("Chromium is not on PATH. Install it with `apt-get install chromium`.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_OFFLINE)


@contextmanager
def watched_page(browser, viewport=WIDE):
    """Fails when the block ends, if the page logged an error, raised a dialog or asked another host for anything."""
    page, problems = browser.new_page(viewport=viewport), []
    page.set_default_timeout(10_000)
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: urlsplit(sent.url).hostname in (None, "127.0.0.1") or problems.append(sent.url))
    try:
        yield page
    finally:
        page.close()
    assert problems == []


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
