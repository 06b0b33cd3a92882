"""A real browser, and the `--review` command behind them."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.running import start

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    if not (path := shutil.which("chromium")):
        pytest.skip("Chromium is absent")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@contextmanager
def tabs(browser, **settings):
    """Gives a function that opens an address. A script error fails the test."""
    settings = {"viewport": {"width": 1280, "height": 800}} | settings
    context, errors = browser.new_context(**settings), []

    def opened(address):
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.goto(address)
        expect(page.locator("#left")).to_have_text(re.compile(r"^\d+ left$"))
        expect(page.locator("#place")).not_to_be_empty()
        return page

    yield opened
    context.close()
    assert errors == []


@contextmanager
def reviewing(state, *arguments):
    """Gives the address, and kills the command at the end."""
    environment = os.environ | {
        "XDG_CONFIG_HOME": str(state),
        "SSH_CONNECTION": "so that no browser opens",
    }
    with start(
        "--review", *arguments, stderr=subprocess.PIPE, text=True, env=environment
    ) as process:
        try:
            yield process.stderr.readline().removeprefix("Review at ").strip()
        finally:
            process.kill()


def press(page, *keys):
    """Each once the photo is on screen."""
    for key in keys:
        expect(page.locator("#picture img, [data-view=overview] #overview").first).to_be_attached()
        page.keyboard.press(key)


def by_name(page):
    page.select_option("#sort", "name")
    page.locator("#sort").blur()


def apply(page):
    """Returns the dialog's last words."""
    page.click("#apply-button")
    with page.expect_response("**/apply"):
        page.click("#confirm-button")
    with page.expect_response("**/sync"):
        pass
    expect(page.locator("#outcome")).to_contain_text("Done")
    expect(page.locator("#confirm-button")).to_be_enabled()
    words = page.inner_text("#applying")
    page.keyboard.press("Escape")
    return words
