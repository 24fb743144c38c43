import pytest

from tests.page.browser import Chromium, Site
from tests.support.process import program


@pytest.fixture(scope="package")
def chromium():
    chromium = Chromium(program("chromium"))
    yield chromium
    chromium.close()


@pytest.fixture
def settings():
    """The daemon's settings. Parametrize it to give a test others."""
    return {}


@pytest.fixture
def site(chromium, serve, settings):
    return Site(chromium, serve(**settings))
