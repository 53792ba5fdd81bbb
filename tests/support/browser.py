"""Debian's Chromium under Playwright, and the web view on a real socket."""

import asyncio
import threading
from contextlib import contextmanager

from aiohttp import web
from playwright.sync_api import sync_playwright

from agentdiff.app.web import Source, application
from agentdiff_collector.access import Access
from tests.support.places import program


@contextmanager
def chromium():
    """Playwright holds this thread's event loop while it runs, so a fixture keeps it for one module only."""
    executable = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@contextmanager
def watched_page(browser, **options):
    """A page that fails the test if it shows a dialog, or logs a script error or a blocked request."""
    faults = []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == []


def open_everything(page):
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")


def sticks_out(page):
    """The elements that make the page scroll sideways."""
    return page.evaluate(
        """() => document.documentElement.scrollWidth <= innerWidth ? [] : [...document.querySelectorAll('*')]
            .filter(each => !each.closest('.scroll, svg') && each.scrollWidth > each.clientWidth)
            .map(element => element.outerHTML.slice(0, 100)).slice(-5)"""
    )


def injected(page):
    """Elements that no template makes, and that the hostile texts would."""
    return page.locator("script, img, #injected, [onerror], a[href^=http]").count()


@contextmanager
def serving(store, *, access=None, patience=60):
    """The address of the web view over `store`."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def call(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    runner = web.AppRunner(application(Source(store=str(store)), access or Access(), patience=patience))
    try:
        call(runner.setup())
        call(web.TCPSite(runner, "127.0.0.1", 0).start())
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        call(runner.cleanup())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
