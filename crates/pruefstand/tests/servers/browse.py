"""Opens reports in Chromium as a reader would, and prints what happened as JSON."""

import json
import shutil
import sys

from playwright.sync_api import sync_playwright

BACKGROUND = "getComputedStyle(document.body).backgroundColor"
FOREIGN = "img, iframe, object, form, [onerror], [onload], [style], a:not([href^='#'])"


def play(page):
    """Only by keyboard: picks the last run of the page, and takes one step back."""
    page.focus("#search")
    for _ in range(1 + page.locator("#list button").count()):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    before = page.inner_text("#position")
    page.keyboard.press("ArrowLeft")
    positions = [before, page.inner_text("#position")]
    page.click("#all")
    return {"positions": positions, "steps": page.inner_text("#steps"), "page": page.inner_text("#page")}


def visit(browser, path):
    seen = {"requests": [], "complaints": []}
    # Without its content security policy, the page has only its escaping to protect it.
    for bypass_csp in (False, True):
        page = browser.new_page(bypass_csp=bypass_csp)
        page.route("http*://**", lambda route: (seen["requests"].append(route.request.url), route.abort()))
        for event in ("dialog", "pageerror", "console"):
            page.on(event, lambda what: seen["complaints"].append(str(what)))
        page.goto(f"file://{path}")
    seen["player"] = play(page) if page.locator("#list button").count() else None
    light = page.evaluate(BACKGROUND)
    page.emulate_media(color_scheme="dark")
    seen["has_dark"] = page.evaluate(BACKGROUND) != light
    seen["pdf_bytes"] = len(page.pdf())
    seen["closed_in_print"] = page.locator("details:not([open])").count()
    page.set_viewport_size({"width": 360, "height": 700})
    seen["width"] = page.evaluate("document.documentElement.scrollWidth")
    seen["foreign"] = page.locator(FOREIGN).count() + page.evaluate("Number('ran' in window)")
    seen["dead_links"] = page.evaluate(
        "[...document.links].filter(a => !document.getElementById(a.hash.slice(1))).length"
    )
    seen["text"] = page.inner_text("body")
    return seen


with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("google-chrome"))
    print(json.dumps([visit(chromium, path) for path in sys.argv[1:]]))
