import os

import pytest

from tcchat.chat.page import routes as chat_page
from tcchat.feed.page import routes as feed_page
from tests.page.browser import Browser, Site
from tests.support.process import program


@pytest.fixture(scope="package")
def browser():
    """TCCHAT_TEST_BROWSER=firefox-esr selects Firefox, which needs Playwright 1.62.

    Tests that need WebMCP, phone emulation, request bodies or download events fail there.
    """
    browser = Browser(program(os.environ.get("TCCHAT_TEST_BROWSER", "chromium")))
    yield browser
    browser.close()


@pytest.fixture
def settings():
    """The daemon's settings. Parametrize it to give a test others."""
    return {}


@pytest.fixture
def beat():
    """Seconds between the page's looks at the server. None leaves the real ones."""
    return 0.2


@pytest.fixture
def site(browser, serve, settings, beat, monkeypatch):
    for page in (chat_page, feed_page) if beat else ():
        monkeypatch.setattr(page, "BEAT_SECONDS", beat)
    return Site(browser, serve(**settings))
